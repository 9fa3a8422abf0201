"""The stages of the question-answering reader. They import torch only when there is work to do."""

from functools import partial
from pathlib import Path
from typing import Any

from linkdesc_assets.model.pretrained import locate
from linkdesc_assets.qa.splits import SPLITS, write_examples
from linkdesc_assets.sample import QUESTIONS
from linkdesc_assets.settings import Settings
from linkdesc_assets.settings.sections import QaSettings
from linkdesc_assets.stages.layout import digests, need_current, path_of
from linkdesc_assets.stages.models import CHECKPOINT, checkpoint_folder, tracker
from linkdesc_assets.store.artifacts import Artifact, Recipe
from linkdesc_assets.store.folders import delete
from linkdesc_assets.store.hashing import fingerprint, stamps
from linkdesc_assets.training.records import TrainedRunInfo, run_info

EXAMPLES_VERSION = 1
TRAINING_VERSION = 1
ANSWERING_VERSION = 1
OF_EXAMPLES = {*SPLITS, "holdout", "max_questions"}
NOT_FOR_TRAINING = {*OF_EXAMPLES, "backbone", "models", "shortlist", "seed"}


def qa_settings(settings: Settings) -> QaSettings:
    """Return the [qa] table."""
    assert settings.qa  # these stages exist only then
    return settings.qa


def members(settings: Settings) -> list[str]:
    """Return the keys of the ensemble's models."""
    return [str(number + 1) for number in range(qa_settings(settings).models)]


def qa_examples(settings: Settings) -> Recipe:
    """Return the recipe of the questions, in their splits."""
    qa = qa_settings(settings)
    files = {"train": qa.train or [QUESTIONS], "valid": qa.valid or [], "test": qa.test or []}
    inputs = [
        EXAMPLES_VERSION,
        {split: [stamps(path, settings.checksums) for path in paths] for split, paths in files.items()},
    ]
    write = partial(write_examples, files, holdout=qa.holdout, most=qa.max_questions)
    return Recipe(path_of(settings, "qa_examples"), [*inputs, qa.holdout, qa.max_questions], write)


def _examples(settings: Settings) -> Artifact:
    return need_current(qa_examples(settings), "qa_examples")


def run_name(member: str) -> str:
    """Return the name of a member's run. No experiment's name has a dot."""
    return f"qa.{member}"


def qa_model(settings: Settings, member: str) -> Recipe:
    """Return the recipe of one of the ensemble's models."""
    qa, examples = qa_settings(settings), _examples(settings)
    backbone = locate(qa.backbone)
    seed = qa.seed + int(member) - 1
    splits = examples.info["digests"]
    recipe = qa.model_dump(exclude=NOT_FOR_TRAINING) | {"seed": seed}
    inputs = [TRAINING_VERSION, splits["train"], splits["valid"], backbone.revision, recipe]
    name = run_name(member)
    run = fingerprint(name, inputs)[:16]
    described = recipe | {"backbone": qa.backbone}

    def write(out: Path) -> dict[str, Any]:
        from linkdesc_assets.qa.training import QaTrainingSetup
        from linkdesc_assets.training.plots import training_plot
        from linkdesc_assets.training.trainer.run import MIN_BATCH_PER_RANK, train_and_save

        checkpoints = checkpoint_folder(settings, name, inputs)
        track = partial(tracker, settings, name, run, described)
        start = QaTrainingSetup(examples, backbone, qa, seed).learner
        ranks = min(settings.execution.gpus, qa.batch // MIN_BATCH_PER_RANK)
        info = train_and_save(start, out, checkpoints / CHECKPOINT, ranks, track)
        (out / "training.svg").write_text(training_plot({"": info["history"]}), "utf-8")
        delete([checkpoints / CHECKPOINT], checkpoints)
        return dict(TrainedRunInfo(**info, run=run, settings=described))

    return Recipe(path_of(settings, "qa_model", member), inputs, write)


def _models(settings: Settings) -> dict[str, Artifact]:
    return {member: need_current(qa_model(settings, member), "qa_model", member) for member in members(settings)}


def qa_thresholds(settings: Settings) -> Recipe:
    """Return the recipe of the answerer: the models, with thresholds fitted on validation questions."""
    qa = qa_settings(settings)
    models = _models(settings)
    examples = _examples(settings)

    def write(out: Path) -> dict[str, Any]:
        from linkdesc_assets.evaluation.qa_report import write_answerer

        return write_answerer(models, examples.path / "valid.parquet", qa, out)

    inputs = [
        ANSWERING_VERSION,
        digests(models),
        examples.info["digests"]["valid"],
        qa.shortlist,
        qa.tokens,
        qa.precision,
    ]
    return Recipe(path_of(settings, "qa_thresholds"), inputs, write)


def qa_report(settings: Settings) -> Recipe:
    """Return the recipe of the answerer's scores on test questions."""
    qa = qa_settings(settings)
    examples = _examples(settings)
    answerer = need_current(qa_thresholds(settings), "qa_thresholds")
    facts = {
        "sample": not qa.train,
        "files": {split: [file.name for file in getattr(qa, split) or []] for split in SPLITS},
        "questions": examples.info["questions"],
        "settings": qa.model_dump(exclude=set(SPLITS)),
        "histories": {member: run_info(model)["history"] for member, model in _models(settings).items()},
    }

    def write(out: Path) -> dict[str, Any]:
        from linkdesc_assets.evaluation.qa_report import write_report
        from linkdesc_assets.qa.answerer import Answerer

        loaded = Answerer.load(answerer.path, precision=qa.precision)
        return write_report(loaded, examples.path / "test.parquet", facts, out)

    return Recipe(path_of(settings, "qa_report"), [ANSWERING_VERSION, answerer.digest, examples.digest, facts], write)
