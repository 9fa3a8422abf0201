"""The stage that trains models. It imports torch only when there is work to do."""

from functools import partial
from pathlib import Path
from typing import Any

from linkdesc_assets.corpus.samples import Corpus
from linkdesc_assets.model.pretrained import locate
from linkdesc_assets.settings import Settings
from linkdesc_assets.stages import text
from linkdesc_assets.stages.layout import digests, need, need_current, path_of
from linkdesc_assets.stages.targets.base import target_kind
from linkdesc_assets.store.artifacts import Artifact, Recipe, find
from linkdesc_assets.store.folders import delete
from linkdesc_assets.store.hashing import fingerprint
from linkdesc_assets.store.manifest import with_hashes
from linkdesc_assets.training import pool
from linkdesc_assets.training.inputs import Inputs
from linkdesc_assets.training.records import ExperimentInfo, model_info, stop_reason
from linkdesc_assets.training.tracking import Profile, Tracker

TRAINING_VERSION = 1
CALIBRATION_VERSION = 3
CHECKPOINT = "checkpoint.safetensors"
WORDING = {"drop_common", "drop_mass"}
AFTER_TRAINING = {"vector_mentions", "calibration_rows", *WORDING}


def corpus_of(settings: Settings, datasets: dict[str, Artifact], concepts: Artifact, scratch: Path) -> Corpus:
    """Return the corpus of these datasets. Its queries spill under `scratch`."""
    files = [file for dataset in datasets.values() for file in dataset.files()]
    return Corpus(files, concepts.path / text.CONCEPTS, scratch, settings.workers)


class ExperimentArtifacts:
    """This gathers the artifacts that an experiment is trained and tested on, as its kind of target names them."""

    def __init__(self, settings: Settings, experiment: str) -> None:
        self.settings = settings
        self.name = experiment
        self.training = settings.experiments[experiment]
        self.kind = target_kind(settings, self.training)
        self.descriptions, self.concepts, self.languages, self.extras = self.kind.artifacts()

    def by_language(self, asset: str) -> dict[str, Artifact]:
        """Return an asset's artifact for each of the experiment's languages."""
        return {language: need(self.settings, asset, language) for language in self.languages}

    def datasets(self, split: str) -> dict[str, Artifact]:
        """Return each language's dataset, which must be up to date."""
        return {
            language: need_current(text.dataset(self.settings, language, split), f"{split}_dataset", language)
            for language in self.languages
        }

    def corpus(self, split: str, scratch: Path) -> Corpus:
        """Return the corpus of a split."""
        return corpus_of(self.settings, self.datasets(split), self.concepts, scratch)

    def inputs(self, scratch: Path) -> Inputs:
        """Return all that the experiment learns from. Training also needs `pool()` to be built."""
        return Inputs(
            self.corpus("train", scratch),
            self.corpus("valid", scratch),
            self.descriptions.path,
            {language: titles.path / text.TITLES for language, titles in self.by_language("title_map").items()},
            {key: extra.path for key, extra in self.extras.items()},
            path_of(self.settings, "pools", self.name),
            self.kind.batches,
        )

    def pool(self) -> Recipe:
        """Return the recipe of the tables that training draws its batches from."""

        def write(out: Path) -> dict[str, Any]:
            return {"tables": pool.write_tables(self.kind.pool_tables(self.inputs(out)), out)}

        return Recipe(path_of(self.settings, "pools", self.name), [pool.VERSION, self.student_inputs()], write)

    def student_inputs(self) -> list[Any]:
        """Return all that the student's weights depend on."""
        datasets = [digests(self.datasets(split)) for split in ("train", "valid")]
        data = [self.descriptions.digest, datasets, digests(dict(self.extras)), locate(self.training.backbone).revision]
        return [TRAINING_VERSION, data, self.training.model_dump(exclude={"backbone", *AFTER_TRAINING})]


def checkpoint_folder(settings: Settings, experiment: str, student_inputs: list[Any]) -> Path:
    """Return the folder for the checkpoint of a run with these inputs."""
    return path_of(settings, "checkpoints", f"{experiment}@{fingerprint(student_inputs)[:16]}")


def tracker(settings: Settings, name: str, run: str, recipe: dict[str, Any]) -> Tracker:
    """Return a run's tracker, for the chosen wandb profile."""
    chosen = settings.wandb.profiles.get(settings.wandb.profile)
    profile = Profile(**chosen.model_dump()) if chosen else None
    return Tracker(profile, settings.data_dir / "tracking", run, name, recipe)


def portable(model: str) -> str:
    """Return a name for a pretrained model that stays the same when its folder moves with the project."""
    return locate(model).revision if Path(model).is_absolute() else model


def trained_model(settings: Settings, name: str) -> Recipe:
    """Return the recipe of an experiment's model: its student, with an index of articles and a calibration."""
    artifacts = ExperimentArtifacts(settings, name)
    training = artifacts.training
    student_inputs = artifacts.student_inputs()
    run = fingerprint(name, student_inputs)[:16]
    recipe = training.model_dump() | {"backbone": portable(training.backbone)}

    def write(out: Path) -> dict[str, Any]:
        from linkdesc_assets.training.experiment import Experiment

        experiment = Experiment(artifacts.inputs(out), locate(training.backbone), training)
        checkpoints = checkpoint_folder(settings, name, student_inputs)

        def train(folder: Path) -> dict[str, Any]:
            artifacts.pool().build()
            track = partial(tracker, settings, name, run, training.model_dump())
            return dict(experiment.write_student(folder, checkpoints / CHECKPOINT, settings.execution.gpus, track))

        # The student is a separate artifact, so that indexing and calibrating it again does not train it again.
        student = Recipe(path_of(settings, "students", name), student_inputs, train).build()
        delete([checkpoints / CHECKPOINT], checkpoints)
        identity = _earlier_identity(path_of(settings, "trained_model", name), student, recipe)
        info = ExperimentInfo(
            settings=training.model_dump(), run=run, identity=identity or fingerprint(student.digest, recipe)
        )
        return {**info, **(student.info if stop_reason(student) else experiment.write_model(out, student))}

    inputs = [CALIBRATION_VERSION, student_inputs, digests(artifacts.by_language("title_map")), recipe]
    return Recipe(path_of(settings, "trained_model", name), inputs, write)


def _earlier_identity(path: Path, student: Artifact, recipe: dict[str, Any]) -> str | None:
    """Return the identity of the model that is replaced if it has this student, so that a rollback still holds.

    A new release or a moved backbone can change the identity's hash without changing the model.
    """
    if not (earlier := find(path, even_damaged=True)):
        return None
    hashes = with_hashes(path, earlier.manifest).hashes
    same_weights = all(hashes.get(name) == expected for name, expected in student.manifest.hashes.items())
    same_settings = all(earlier.info["settings"].get(key, recipe[key]) == recipe[key] for key in WORDING)
    return earlier.info["identity"] if same_weights and same_settings else None


def faults_of(model: Artifact) -> list[str]:
    """Return the reasons why a trained model may not be published."""
    if reason := stop_reason(model):
        return [f"was stopped: {reason}"]
    return [f"has collapsed: {fault}" for fault in model_info(model)["collapse"]["faults"]]
