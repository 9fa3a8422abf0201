"""A new loss or kind of target takes one file and one entry, and training reads a stored, memory-mapped pool."""

import subprocess
import sys

import pyarrow as pa
import pytest

from linkdesc_assets.errors import LinkdescError
from linkdesc_assets.settings import parse_settings
from linkdesc_assets.settings.components import LOSSES, TARGETS, LossEntry, TargetEntry
from linkdesc_assets.stages.layout import need
from linkdesc_assets.stages.models import ExperimentArtifacts
from linkdesc_assets.training.pool import Pool, open_table, write_tables
from linkdesc_tests.conftest import SETTINGS, Project

NEW_FILE = """
import pyarrow.compute as pc

from linkdesc_assets.stages.targets.teacher import TeacherTargets


def cross_entropy(logits, target):
    return -(target.mean * logits.log_softmax(1).gather(1, target.indices)).sum(1)


class EnglishTargets(TeacherTargets):
    def pool_tables(self, inputs):
        tables = super().pool_tables(inputs)
        return tables | {"mentions": tables["mentions"].filter(pc.field("language") == "en")}
"""


def test_a_registered_loss_and_kind_of_target_train(tmp_path, tiny_model, monkeypatch):
    (tmp_path / "added_components.py").write_text(NEW_FILE)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setitem(LOSSES, "entropy", LossEntry("added_components:cross_entropy", 100))
    entry = TargetEntry("added_components:EnglishTargets", defaults={"loss": "entropy", "contrastive": 0})
    monkeypatch.setitem(TARGETS, "english", entry)
    (folder := tmp_path / "a*?[%=b").mkdir()
    project = Project(folder)
    project.config.write_text("workers = 1" + SETTINGS.format(model=tiny_model))
    project.add('[experiments.new]\ntargets = "english"\nsteps = 20\nvalidations = 2\ncalibration_rows = 60')
    project.make("trained_model")

    first, last = need(project.settings, "trained_model", "new").info["history"]
    assert 100 * last["kl"] < last["loss"] < first["loss"]  # cross-entropy is KL plus the target's entropy
    pool = ExperimentArtifacts(project.settings, "new").pool().current()
    assert pool.path == folder / "data" / "pools" / "new"
    assert set(Pool.open(pool.path).mentions[:]["language"].to_pylist()) == {"en"}


@pytest.mark.parametrize(
    ("key", "names"), [("targets", "'senses', 'teacher', 'pmi' or 'pairs'"), ("loss", "'kl', 'distance', .* or 'bce'")]
)
def test_an_unknown_name_is_refused_with_the_known_ones(tmp_path, key, names):
    with pytest.raises(LinkdescError, match=f"^experiments.x.{key}: Input should be {names}$"):
        parse_settings({"experiments": {"x": {key: "nope"}}}, tmp_path)


def test_a_pools_table_is_mapped_and_not_copied(tmp_path):
    table = pa.table({"text": [f"row {number:>100}" for number in range(100_000)]})
    write_tables({"rows": table}, tmp_path)
    before = pa.total_allocated_bytes()
    rows = open_table(tmp_path, "rows")
    assert rows[:].equals(table)
    assert rows[[99_999, 3]].equals(table.take([99_999, 3]))
    assert pa.total_allocated_bytes() - before < table.nbytes / 100
    assert [file.name for file in tmp_path.iterdir()] == ["rows.arrow"]


def test_what_only_some_steps_need_is_not_imported_beforehand():
    script = """
import pkgutil, sys
import linkdesc_assets.stages.recipes
from linkdesc_assets.settings.components import TARGETS

optional = {"textblob", "langcodes", "accelerate", "wandb", "matplotlib", "datasets"}
for entry in TARGETS.values():
    pkgutil.resolve_name(entry.code)
print(sorted(sys.modules.keys() & {"torch", *optional}))
import linkdesc_assets.descriptions.teacher, linkdesc_assets.inference.describer, linkdesc_assets.training.experiment
print(sorted(sys.modules.keys() & optional))
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.stdout.split() == ["[]", "[]"], done.stderr
