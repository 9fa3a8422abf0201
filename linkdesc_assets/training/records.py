"""The records of students and trained models: what their artifacts' `info` holds."""

from typing import Any, NotRequired, TypedDict, cast

from linkdesc_assets.store.artifacts import Artifact


class TrainingInfo(TypedDict):
    """A finished training run leaves this record, which is a student's `info`."""

    history: list[dict[str, float]]  # a point for each validation
    best_step: int
    spans: int
    rate: float
    wandb: NotRequired[str]  # the run's link, if it was tracked


class StoppedInfo(TypedDict):
    """A run that diverged leaves only the reason, in place of `TrainingInfo` and `CalibratedInfo`."""

    stopped: str


class CollapseInfo(TypedDict):
    overlap: float
    constant: float  # the overlap of the best constant answer
    alike: float  # the share of spans with the commonest answer
    faults: list[str]


class CalibratedInfo(TrainingInfo):
    articles: int
    collapse: CollapseInfo
    examples: list[dict[str, str]]


class RunInfo(TypedDict):
    run: str  # its id in wandb
    settings: dict[str, Any]


class ExperimentInfo(RunInfo):
    """Every `trained_model` has these fields, even one that was stopped."""

    identity: str  # stays the same when the same student is calibrated again


class ModelInfo(ExperimentInfo, CalibratedInfo):
    """This is the `info` of a `trained_model` that was not stopped."""


class TrainedRunInfo(RunInfo, TrainingInfo):
    """This is the `info` of a `qa_model`. A `trained_model` that was not stopped has these fields too."""


def stop_reason(trained: Artifact) -> str | None:
    """Return why a student's or a model's training was stopped, or None if it finished."""
    return trained.info.get("stopped")


def training_info(student: Artifact) -> TrainingInfo:
    """Return the record of a student that was not stopped."""
    return cast(TrainingInfo, student.info)


def model_info(model: Artifact) -> ModelInfo:
    """Return the record of a trained model that was not stopped."""
    return cast(ModelInfo, model.info)


def run_info(model: Artifact) -> TrainedRunInfo:
    """Return the record of the run that trained a model or one of the reader's models."""
    return cast(TrainedRunInfo, model.info)
