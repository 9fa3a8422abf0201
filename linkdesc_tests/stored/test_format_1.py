"""A project that commit 747a359 wrote, in format 1, with the answers that its models gave then.

It is the sample wiki with a tiny random teacher: built, built again with `drop_common = 1`, rolled back, and given
one concept. The archive is never made anew.
"""

import json
import shutil
import subprocess
from pathlib import Path

import pytest
from datasets import Dataset

from linkdesc_assets import Describer, LinkdescError
from linkdesc_assets.stages import models, publishing
from linkdesc_assets.stages.layout import need
from linkdesc_assets.stages.pruning import prune
from linkdesc_tests.conftest import Project


@pytest.fixture
def old(tmp_path):
    shutil.unpack_archive(Path(__file__).with_name("format-1.tar.xz"), tmp_path / "old", filter="tar")
    return Project(tmp_path / "old")


def assert_same(found, stored, tolerance=2e-3):
    """Later releases may add fields. Numbers may differ by rounding."""
    if isinstance(stored, dict):
        for key in stored:
            assert_same(found[key], stored[key], tolerance)
    elif isinstance(stored, list):
        for pair in zip(found, stored, strict=True):
            assert_same(*pair, tolerance)
    else:
        assert found == (pytest.approx(stored, abs=tolerance) if isinstance(stored, float) else stored)


def answers_as(project, folder, stored, concept_added_again=False):
    answers = json.loads((project.folder / "answers.json").read_bytes())
    model = Describer.load(project.folder / "data" / folder, precision="fp32")
    tolerance = 0.02 if concept_added_again else 2e-3  # its sentences were first read in bf16, and now in fp32
    assert_same(model.describe(answers["texts"], words=5), answers[stored]["described"], tolerance)
    assert_same(model.compare(*answers["pair"]), answers[stored]["compared"])


def test_its_models_and_datasets_open_as_they_are(old, tmp_path):
    for name in ("model", "model.previous"):
        answers_as(old, name, name)
    found = old.status()
    assert (found["published"]["model"][:8], found["published"]["added_concepts"]) == ("8e1f7de8", ["Zqxwvk"])
    assert found["previous"]["model"] in found["published"]["rejected"]
    dataset = need(old.settings, "train_dataset", "es")
    rows = Dataset.from_parquet(list(map(str, dataset.files())), cache_dir=tmp_path / "cache")
    assert (len(rows), rows[0]["language"]) == (dataset.info["rows"], "es")


def test_a_damaged_model_is_refused(old):
    file = old.folder / "data" / "model" / "heads.safetensors"
    file.write_bytes(file.read_bytes()[:-8] + bytes(8))
    with pytest.raises(LinkdescError, match="is damaged"):
        Describer.load(file.parent)


@pytest.mark.parametrize("before", ["", "rm data/model", "mv data/model data/model-v1", "cp -rL . ../copy"])
def test_its_record_of_publications_is_taken_over(old, before):
    rejected = old.status()["published"]["rejected"]
    subprocess.run(before, shell=True, check=True, cwd=old.folder)
    project = Project(old.folder.with_name("copy")) if "copy" in before else old
    prune(project.settings, ["unused"], dry_run=False)
    publishing.publications(project.settings).restore()
    for name in ("model", "model.previous"):
        answers_as(project, name, name)
    assert publishing.published(project.settings).info["rejected"] == rejected
    assert not (project.folder / "data" / "model").is_symlink()
    assert publishing.rollback(project.settings).info["added_concepts"] == ["Zqxwvk"]
    publishing.rollback(project.settings)
    answers_as(project, "model", "model", concept_added_again=True)
    prune(project.settings, ["published_model"], dry_run=False)
    assert len(list(project.folder.glob("data/.model@*"))) == ("model-v1" in before)
    if "model-v1" in before:
        answers_as(project, "model-v1", "model")


def test_a_build_goes_on_with_its_cache(old):
    shards = set(old.folder.glob("data/teacher_cache/*/*.parquet"))
    shutil.rmtree((old.folder / "data" / "teacher_features").resolve())
    old.edit("drop_common = 1", "drop_common = 2\n[evaluation]\ntolerance = 1")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("linkdesc_assets.training.collapse.LEAST_GAIN", -1)  # this teacher is random
        old.make()
    features = need(old.settings, "teacher_features").info
    assert (features["computed"], set(old.folder.glob("data/teacher_cache/*/*.parquet"))) == (0, shards)
    assert need(old.settings, "published_model").info["added_concepts"] == ["Zqxwvk"]
    assert {row["state"] for row in old.status()["assets"]} == {"up to date"}
    assert publishing.rollback(old.settings).info["model"][:8] == "8e1f7de8"
    answers_as(old, "model", "model", concept_added_again=True)
    assert [path for path in (old.folder / "data").rglob("*") if path.is_symlink() and not path.exists()] == []


def test_an_edited_card_is_kept(old):
    (old.folder / "data" / "model" / "README.md").write_text("Ours.")
    for _ in range(2):
        publishing.rollback(old.settings)
    assert [file.read_text() for file in old.folder.glob("data/*set-aside*/*")] == ["Ours."]


def test_its_rejected_model_stays_rejected_when_it_is_calibrated_anew(old):
    rejected, student = need(old.settings, "trained_model", "default"), need(old.settings, "students", "default")
    student = student.put_copy(old.folder / "student")
    recipe = old.settings.experiments["default"].model_dump()
    assert models._earlier_identity(rejected.path, student, recipe) in old.status()["published"]["rejected"]
    assert models._earlier_identity(rejected.path, student, recipe | {"drop_common": 2}) is None
