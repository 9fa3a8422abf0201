"""The stage that trains models. It imports torch only when there is work to do."""

import shutil
from functools import partial
from pathlib import Path
from typing import Any

from linkdesc_assets.corpus.samples import Corpus, Inputs
from linkdesc_assets.errors import LinkdescError
from linkdesc_assets.model.pretrained import locate
from linkdesc_assets.settings import Settings
from linkdesc_assets.stages import teaching, text
from linkdesc_assets.stages.layout import digests, languages, need, need_current, path_of
from linkdesc_assets.store.artifacts import Artifact, Recipe
from linkdesc_assets.store.hashing import fingerprint
from linkdesc_assets.training.tracking import Profile, Tracker

TRAINING_VERSION = 1
CALIBRATION_VERSION = 1
CHECKPOINT = "checkpoint.safetensors"
AFTER_TRAINING = {"vector_mentions", "calibration_rows", "drop_common", "drop_mass"}


def corpus_of(settings: Settings, datasets: dict[str, Artifact], concepts: Artifact, scratch: Path) -> Corpus:
    files = [file for dataset in datasets.values() for file in dataset.files()]
    return Corpus(files, concepts.path / text.CONCEPTS, scratch, settings.workers)


class ExperimentArtifacts:
    """The artifacts that an experiment is trained and tested on. PMI has concepts of its own, and English only."""

    def __init__(self, settings: Settings, experiment: str) -> None:
        self.settings, self.own = settings, settings.experiments[experiment]
        if self.own.targets == "pmi":
            key = teaching.tokenizer_key(self.own.backbone)
            self.descriptions = need_current(teaching.pmi_descriptions(settings, key), "pmi_descriptions", key)
            self.concepts, self.languages = self.descriptions, ["en"]
        else:
            self.descriptions, self.concepts = need(settings, "article_descriptions"), need(settings, "concepts")
            self.languages = languages(settings)
            if self.descriptions.info["concepts"] != self.concepts.digest:
                raise LinkdescError(
                    "the concepts have changed: materialize teacher_features and article_descriptions first"
                )
        self.pairs = sentence_pairs(settings) if self.own.targets == "pairs" else {}

    def by_language(self, asset: str) -> dict[str, Artifact]:
        return {language: need(self.settings, asset, language) for language in self.languages}

    def datasets(self, split: str) -> dict[str, Artifact]:
        """Return each language's dataset, which must be up to date."""
        return {
            language: need_current(text.dataset(self.settings, language, split), f"{split}_dataset", language)
            for language in self.languages
        }

    def corpus(self, split: str, scratch: Path) -> Corpus:
        return corpus_of(self.settings, self.datasets(split), self.concepts, scratch)

    def inputs(self, scratch: Path) -> Inputs:
        return Inputs(
            self.corpus("train", scratch),
            self.corpus("valid", scratch),
            self.descriptions.path,
            {language: own.path / text.TITLES for language, own in self.by_language("title_map").items()},
            {language: own.path for language, own in self.pairs.items()},
            self.settings.descriptions,
        )

    def student_inputs(self) -> list[Any]:
        datasets = [digests(self.datasets(split)) for split in ("train", "valid")]
        data = [self.descriptions.digest, datasets, digests(self.pairs), locate(self.own.backbone).revision]
        return [TRAINING_VERSION, data, self.own.model_dump(exclude={"backbone", *AFTER_TRAINING})]


def sentence_pairs(settings: Settings) -> dict[str, Artifact]:
    return {
        language: need_current(teaching.sentence_pairs(settings, language), "sentence_pairs", language)
        for language in sorted(settings.pairs.files)
    }


def checkpoint_folder(settings: Settings, experiment: str, student_inputs: list[Any]) -> Path:
    return path_of(settings, "checkpoints", f"{experiment}@{fingerprint(student_inputs)[:16]}")


def tracker(settings: Settings, name: str, run: str, recipe: dict[str, Any]) -> Tracker:
    chosen = settings.wandb.profiles.get(settings.wandb.profile)
    profile = Profile(**chosen.model_dump()) if chosen else None
    return Tracker(profile, settings.data_dir / "tracking", run, name, recipe)


def portable(model: str) -> str:
    """Return a name for a pretrained model that stays the same when its folder moves with the project."""
    return locate(model).revision if Path(model).is_absolute() else model


def trained_model(settings: Settings, name: str) -> Recipe:
    material = ExperimentArtifacts(settings, name)
    own, student_inputs = material.own, material.student_inputs()
    run, recipe = fingerprint(name, student_inputs)[:16], own.model_dump() | {"backbone": portable(own.backbone)}

    def write(out: Path) -> dict[str, Any]:
        from linkdesc_assets.training.experiment import Experiment

        experiment = Experiment(material.inputs(out), locate(own.backbone), own)
        checkpoints = checkpoint_folder(settings, name, student_inputs)
        train = partial(
            experiment.write_student,
            checkpoint=checkpoints / CHECKPOINT,
            ranks=settings.execution.gpus,
            track=partial(tracker, settings, name, run, own.model_dump()),
        )
        # The student is kept on its own, so that indexing and calibrating it again does not train it again.
        student = Recipe(path_of(settings, "students", name), student_inputs, train).build()
        shutil.rmtree(checkpoints, ignore_errors=True)
        facts = {"settings": own.model_dump(), "run": run, "identity": fingerprint(student.digest, recipe)}
        return facts | (student.info if "stopped" in student.info else experiment.write_model(out, student))

    inputs = [CALIBRATION_VERSION, student_inputs, digests(material.by_language("title_map")), recipe]
    return Recipe(path_of(settings, "trained_model", name), inputs, write)


def faults_of(model: Artifact) -> list[str]:
    """Why a trained model may not be published."""
    return (
        [f"was stopped: {model.info['stopped']}"]
        if "stopped" in model.info
        else [f"has collapsed: {fault}" for fault in model.info["collapse"]["faults"]]
    )
