"""Every kind of experiment, in one build through Dagster."""

import itertools
import json
import shutil

import dagster as dg
import numpy as np
import pyarrow.parquet as pq
import pytest

from linkdesc_assets import Describer
from linkdesc_assets.stages.layout import need, path_of
from linkdesc_tests.builds import computed, figures
from linkdesc_tests.conftest import Project
from linkdesc_tests.wandb_runs import read_run

pytestmark = pytest.mark.slow
PMI = 'targets = "pmi", backbone = "{bart}"'
EXPERIMENTS = {
    "diverging": "rate = 1e30",
    "distance": 'loss = "distance", pooling = "first", drop_common = 5',
    "second-head": "alpha = 0.1",
    "on-bart": 'backbone = "{bart}", contrastive = 0',
    "pairs": 'targets = "pairs"',
    "pairs-second-head": 'targets = "pairs", alpha = 0.5',
    # At a higher rate these overshoot, and their loss may not fall in so few steps.
    **{loss: f'{PMI}, loss = "{loss}", rate = 5e-4' for loss in ("mse", "mse-focused", "mse-negatives")},
    "bce": f'{PMI}, loss = "bce"',
}
WORDS = ["river", "city", "guitar", "bird", "planet", "metal", "violin", "sea", "water", "country", "music"]


@pytest.fixture(scope="module")
def compared(built, tiny_bart, tmp_path_factory):
    project = Project(shutil.copytree(built.folder, tmp_path_factory.mktemp("compared") / "copy", symlinks=True))
    # Random weights cannot translate, so the nouns stay as they are.
    pairs = [f"The {a} is near the {b}.\tEl {a} está cerca del {b}.\n" for a, b in itertools.permutations(WORDS, 2)]
    (project.folder / "pairs.tsv").write_text("".join(pairs), "utf-8")
    project.add('[pairs.files]\nca = "pairs.tsv"\n[pmi]\ntokens = 20\n[experiments]\ndefault = {}')
    for name, keys in EXPERIMENTS.items():
        project.add(f"{name} = {{ steps = 30, validations = 2, {keys.format(bart=tiny_bart)} }}")
    project.make("trained_model")
    project.edit("[pmi]", '[wandb]\nprofile = "home"\nprofiles.home = { project = "mine", offline = true }\n[pmi]')
    project.add("tracked = { steps = 20, validations = 2 }")
    project.done = project.run("build", "--json")
    return project


def test_an_added_experiment_trains_alone_and_one_that_diverged_holds_up_nothing(compared):
    assert compared.done.returncode == 0, compared.done.stderr
    work = json.loads(compared.done.stdout)["assets"]
    assert computed(work) == {"trained_model": 1, "evaluation_report": 1, "published_model": 1}
    assert (work["sentence_pairs"]["cached"], work["pmi_descriptions"]["cached"]) == (1, 1)
    message = "was stopped: its loss was not a number by step 10"
    assert f"diverging: it {message}" in compared.done.stderr
    assert f"diverging {message}" in (path_of(compared.settings, "evaluation_report") / "report.html").read_text(
        "utf-8"
    )
    assert need(compared.settings, "published_model").info["experiment"] == "default"


@pytest.mark.parametrize("name", list(EXPERIMENTS)[1:])
def test_each_kind_learns_loads_and_describes(compared, name):
    model = need(compared.settings, "trained_model", name)
    first, last = model.info["history"]
    assert last["loss"] < first["loss"]
    assert ("valid_mlm" in last) == name.endswith("second-head")
    paris, guitar = Describer.load(model.path).describe("In [[Paris]] she played the [[guitar]].")["mentions"]
    assert paris["words"] != guitar["words"]
    assert sum(word["weight"] for word in paris["words"]) == pytest.approx(1, abs=0.01)


def test_the_report_sets_each_kind_beside_its_own_baselines(compared):
    scores = figures(need(compared.settings, "evaluation_report").path)
    jaccard = {system: value for (measure, _, system), value in scores.items() if measure == "top-50 Jaccard"}
    assert jaccard["commonest article"] > jaccard["one constant answer"] > 0
    assert jaccard["bce"] > jaccard["bce, head alone"] > 0
    assert "default" not in jaccard
    on_pairs = {system: value for (*where, system), value in scores.items() if where == ["KL on sentence pairs", "ca"]}
    assert on_pairs["pairs"] < on_pairs["distance"]
    assert {"one constant answer", "default", "pairs-second-head"} < on_pairs.keys()


def test_generic_words_are_dropped_from_what_is_shown(compared):
    whole, filtered = (
        pq.read_table(need(compared.settings, "trained_model", name).path / "vocabulary.parquet")
        for name in ("default", "distance")
    )
    commonest = {whole["word"][token].as_py() for token in np.argsort(whole["background"])[-5:]} - {None}
    assert set(whole["word"].to_pylist()) - set(filtered["word"].to_pylist()) == commonest != set()


def test_an_offline_wandb_run_holds_the_history_and_is_linked_from_the_assets(compared):
    with compared.instance() as instance:
        events = instance.get_latest_materialization_events(
            [dg.AssetKey("trained_model"), dg.AssetKey("evaluation_report")]
        )
    links = {key.path[0]: event.asset_materialization.metadata["tracked/wandb"].value for key, event in events.items()}
    training, scoring = read_run(links["trained_model"]), read_run(links["evaluation_report"])
    history = need(compared.settings, "trained_model", "tracked").info["history"]
    assert [(row["step"], row["loss"], row["valid_kl"]) for row in training.history] == [
        (point["step"], point["loss"], point["valid_kl"]) for point in history
    ]
    assert (training.project, training.name, training.config["steps"], training.id) == (
        "mine",
        "tracked",
        20,
        scoring.id,
    )
    scores = figures(need(compared.settings, "evaluation_report").path)
    assert scoring.summary["top-10 overlap/es"] == scores["top-10 overlap", "es", "tracked"]
    assert len(scoring.probes) > 40
