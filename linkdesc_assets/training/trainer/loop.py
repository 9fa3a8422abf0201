"""The training loop: validation, checkpoints, and stopping a run that has gone wrong."""

import math
import sys
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch.utils.data import DataLoader

from linkdesc_assets.errors import LinkdescError
from linkdesc_assets.runtime.cores import cores
from linkdesc_assets.runtime.progress import progress
from linkdesc_assets.training.records import TrainingInfo
from linkdesc_assets.training.trainer.checkpoints import Progress, load_checkpoint, save_checkpoint
from linkdesc_assets.training.trainer.learner import Learner

STEPS_PER_READ = 10  # reading the loss makes the host wait for the GPU
SECONDS_A_CHECKPOINT = 300  # and at each validation
PLANNERS = 6  # processes that draw and tokenize batches beside a GPU


class Diverged(LinkdescError):
    """The recipe cannot work, so running it again is no use."""


def train(learner: Learner, checkpoint: Path, log: Callable[[int, Mapping[str, float]], None]) -> TrainingInfo:
    """Train, from any checkpoint, leave the model where its validation loss was lowest, and return the record."""
    schedule, first = learner.schedule, learner.rank.index == 0
    run, best = _resume(learner, checkpoint)
    checks = set(np.linspace(0, schedule.steps, schedule.validations + 1).round().astype(int)[1:].tolist())
    unread, saved = [], time.monotonic()
    steps = range(run.step + 1, schedule.steps + 1)
    planned = zip(steps, plans(learner, steps), strict=True)
    for run.step, plan in progress(planned, desc="training", total=len(steps), unit=" steps", disable=not first):
        unread.append(learner.learn(plan, run.step))
        run.spans += plan.size
        if run.step % STEPS_PER_READ and run.step not in checks:
            continue
        read = [{name: value.item() for name, value in terms.items()} for terms in unread]
        unread = []
        run.recent += read
        validation = {f"valid_{name}": value for name, value in learner.assess().items()} if run.step in checks else {}
        log(run.step, point := _mean(read) | validation)
        if not all(map(math.isfinite, point.values())):
            raise Diverged(f"its loss was not a number by step {run.step}: set a rate under {schedule.rate:g}")
        if validation:
            if all(validation["valid_loss"] < earlier["valid_loss"] for earlier in run.history):
                run.best_step = run.step
                best = {name: weight.to("cpu", copy=True) for name, weight in learner.weights().items()}
            run.history.append({"step": run.step} | _mean(run.recent) | validation)
            run.recent = []
            if fault := learner.objective.fault(run.history):
                raise Diverged(f"{fault}: set a rate under {schedule.rate:g}")
        if first and (validation or time.monotonic() - saved > SECONDS_A_CHECKPOINT):
            save_checkpoint(checkpoint, run, {"now": learner.weights(), "moments": learner.moments(), "best": best})
            saved = time.monotonic()
    learner.set_weights(best)
    learner.encoder.requires_grad_(False)
    learner.objective.requires_grad_(False).eval()
    return {"history": run.history, "best_step": run.best_step, "spans": run.spans, "rate": schedule.rate}


def plans(learner: Learner, steps: range) -> Iterable[Any]:
    """Return the steps' plans. On a CPU they are made as needed: there they cost next to nothing beside a step."""
    if learner.rank.device.type == "cpu":
        return map(learner.objective.plan, steps)
    return DataLoader(
        steps,  # type: ignore[arg-type]
        batch_size=None,
        collate_fn=learner.objective.plan,  # type: ignore[arg-type]
        num_workers=max(min(cores() // learner.rank.count - 1, PLANNERS), 1),
        multiprocessing_context="fork",  # they share the training rows, which can be gigabytes
    )


def _resume(learner: Learner, checkpoint: Path) -> tuple[Progress, dict[str, torch.Tensor]]:
    if not (saved := load_checkpoint(checkpoint)):
        return Progress(), {}
    run, groups = saved
    weights = [groups["now"], groups["best"]] if run.history else [groups["now"]]
    if run.step > learner.schedule.steps or not all(learner.fits(group, groups["moments"]) for group in weights):
        return Progress(), {}
    learner.set_weights(groups["now"])
    learner.set_moments(groups["moments"])
    if learner.rank.index == 0:
        print(f"Training goes on from step {run.step:,}.", file=sys.stderr)
    return run, groups["best"]


def _mean(points: Sequence[Mapping[str, float]]) -> dict[str, float]:
    return {name: sum(point[name] for point in points) / len(points) for name in points[0]}
