"""A whole training run: on one process for each GPU, tracked and saved by the first."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from linkdesc_assets.training.records import TrainingInfo
from linkdesc_assets.training.tracking import Tracker
from linkdesc_assets.training.trainer.learner import Learner
from linkdesc_assets.training.trainer.loop import train
from linkdesc_assets.training.trainer.ranks import Rank, on_ranks

MIN_BATCH_PER_RANK = 4


def train_and_save(
    start: Callable[[Rank], Learner], out: Path, checkpoint: Path, ranks: int, track: Callable[[], Tracker]
) -> TrainingInfo:
    """Train the learner that `start` makes on each rank, save its model to `out`, and return the run's record."""
    return on_ranks(partial(_run, start, out, checkpoint, track), ranks)


def _run(
    start: Callable[[Rank], Learner], out: Path, checkpoint: Path, track: Callable[[], Tracker], rank: Rank
) -> TrainingInfo:
    learner = start(rank)
    if rank.index:
        return train(learner, checkpoint, lambda step, values: None)
    with track() as tracker:
        info = train(learner, checkpoint, tracker.log)
        learner.objective.save(out)
    if tracker.link:
        info["wandb"] = tracker.link
    return info
