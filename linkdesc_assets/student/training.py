"""The training loop: validation, checkpoints, and stopping a run that has gone wrong."""

import math
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch

from linkdesc_assets.errors import LinkdescError
from linkdesc_assets.evaluation.collapse import MOST_ALIKE, share_alike
from linkdesc_assets.evaluation.metrics import description_scores
from linkdesc_assets.progress import progress
from linkdesc_assets.student.checkpoints import Progress, load_checkpoint, save_checkpoint
from linkdesc_assets.student.learner import Learner

STEPS_A_LOOK = 10  # reading the loss makes the host wait for the GPU
SECONDS_A_CHECKPOINT = 300  # and at each validation
GRACE = 100  # steps in which a new head may still give every span the same answer


class Diverged(LinkdescError):
    """The recipe cannot work, so running it again is no use."""


def train(learner: Learner, checkpoint: Path, log: Callable[[int, Mapping[str, float]], None]) -> dict[str, Any]:
    """Train, from the checkpoint if there is one, and leave the student where its validation loss was lowest."""
    settings, source, first = learner.settings, learner.objective.source, learner.rank.index == 0
    run, best = _resume(learner, checkpoint)
    checks = set(np.linspace(0, settings.steps, settings.validations + 1).round().astype(int)[1:].tolist())
    unread, saved = [], time.monotonic()
    steps = range(run.step + 1, settings.steps + 1)
    for run.step in progress(steps, desc="training", unit=" steps", disable=not first):
        unread.append(learner.learn(batch := source[run.step], run.step))
        run.spans += len(batch.items)
        if run.step % STEPS_A_LOOK and run.step not in checks:
            continue
        read, unread = [{name: value.item() for name, value in terms.items()} for terms in unread], []
        run.recent += read
        validation = _validate(learner) if run.step in checks else {}
        log(run.step, point := _mean(read) | validation)
        if not all(map(math.isfinite, point.values())):
            raise Diverged(f"its loss was not a number by step {run.step}: set a rate under {learner.rate:g}")
        if validation:
            if all(validation["valid_loss"] < earlier["valid_loss"] for earlier in run.history):
                run.best_step, best = (
                    run.step,
                    {name: own.to("cpu", copy=True) for name, own in learner.weights().items()},
                )
            run.history.append({"step": run.step} | _mean(run.recent) | validation)
            run.recent = []
            _stop_if_collapsed(run, learner)
        if first and (validation or time.monotonic() - saved > SECONDS_A_CHECKPOINT):
            save_checkpoint(checkpoint, run, {"now": learner.weights(), "moments": learner.moments(), "best": best})
            saved = time.monotonic()
    learner.set_weights(best)
    learner.student.requires_grad_(False).eval()
    return {"history": run.history, "best_step": run.best_step, "spans": run.spans, "rate": learner.rate}


def _resume(learner: Learner, checkpoint: Path) -> tuple[Progress, dict[str, torch.Tensor]]:
    if not (saved := load_checkpoint(checkpoint)):
        return Progress(), {}
    run, groups = saved
    learner.set_weights(groups["now"])
    learner.set_moments(groups["moments"])
    if learner.rank.index == 0:
        print(f"Training goes on from step {run.step:,}.", file=sys.stderr)
    return run, groups["best"]


def _mean(points: Sequence[Mapping[str, float]]) -> dict[str, float]:
    return {name: sum(point[name] for point in points) / len(points) for name in points[0]}


def _validate(learner: Learner) -> dict[str, float]:
    source = learner.objective.source
    plan, outcome = learner.assess(source.held_out)
    overlap, _, tops = description_scores(
        lambda rows: outcome.logits[rows].softmax(1).cpu().numpy(), source.distributions, plan.targets
    )
    terms = {name: value.item() for name, value in outcome.terms.items()}
    terms |= {"overlap": float(overlap.mean()), "alike": share_alike(tops)}
    return {f"valid_{name}": value for name, value in terms.items()}


def _stop_if_collapsed(run: Progress, learner: Learner) -> None:
    alike = [point["valid_alike"] for point in run.history[-2:] if point["step"] >= GRACE]
    if len(alike) == 2 and min(alike) > MOST_ALIKE:
        raise Diverged(
            f"it had collapsed by step {run.step}, and gave {alike[-1]:.0%} of spans the same answer: "
            f"set a rate under {learner.rate:g}"
        )
