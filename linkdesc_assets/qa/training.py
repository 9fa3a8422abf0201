"""Training one reader: what it minimizes, and its set-up."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from linkdesc_assets.model.encoder.base import Request
from linkdesc_assets.model.hardware import pick_precision, send
from linkdesc_assets.model.pretrained import Pretrained
from linkdesc_assets.qa.examples import stored
from linkdesc_assets.qa.model import Grid, Member, indices_of
from linkdesc_assets.qa.passages import Passages
from linkdesc_assets.qa.training_passages import TrainingPassage, draw_epochs
from linkdesc_assets.runtime.progress import progress
from linkdesc_assets.settings.sections import QaSettings
from linkdesc_assets.store.artifacts import Artifact
from linkdesc_assets.training.trainer.learner import Learner
from linkdesc_assets.training.trainer.objective import Objective, Schedule
from linkdesc_assets.training.trainer.ranks import Rank

HELD_OUT = 200  # questions that pick the checkpoint
VALIDATIONS = 4


class Plan(NamedTuple):
    lessons: Sequence[TrainingPassage]
    requests: list[Request]

    @property
    def size(self) -> int:
        return len(self.lessons)

    @classmethod
    def of(cls, lessons: Sequence[TrainingPassage]) -> "Plan":
        requests = [
            Request(own.passage.ids.tolist(), [range(place, place + 1) for place in indices_of(own.passage)])
            for own in lessons
        ]
        return cls(lessons, requests)


class Outcome(NamedTuple):
    terms: dict[str, Tensor]


class Answering(Objective):
    head_rate = 20

    def __init__(
        self, member: Member, passages: Passages, batches: list[list[TrainingPassage]], held_out: list[TrainingPassage]
    ) -> None:
        super().__init__()
        self.member, self.heads, self.passages = member, member.heads, passages
        self.batches, self.validation = batches, held_out

    def plan(self, step: int) -> Plan:
        return Plan.of(self.batches[step - 1])

    def held_out(self) -> Plan:
        return Plan.of(self.validation)

    def forward(self, plan: Plan, states: Tensor) -> Outcome:
        lessons, device = plan.lessons, states.device
        grid = Grid.of([own.passage for own in lessons], device)
        answers, has_short, starts = self.heads(states, grid)
        right, with_short = send(np.array([(own.answers, bool(own.short)) for own in lessons], np.float32), device).T
        entropy = functional.binary_cross_entropy_with_logits
        terms = {"long": entropy(answers, right), "has_short": entropy(has_short, with_short, right)}
        spans = [(row, own.short[0] + 1, own.short[1] + 1) for row, own in enumerate(lessons) if own.short]
        terms["span"] = starts[:0].sum()
        if spans:
            rows, first, last = send(np.array(spans), device).T
            ends = self.heads.ends(states, grid.take(rows), first[:, None])[:, 0]
            logits = torch.cat([starts.index_select(0, rows), ends])
            terms["span"] = functional.cross_entropy(logits, torch.cat([first, last]), reduction="sum") / len(lessons)
        return Outcome({"loss": 2 * terms["long"] + terms["has_short"] + terms["span"]} | terms)

    def save(self, folder: Path) -> None:
        self.member.save(self.passages.tokens.tokenizer, folder)


@dataclass(frozen=True)
class QaTrainingSetup:
    """All that one model of an ensemble learns from. They differ in their `seed`."""

    examples: Artifact
    backbone: Pretrained
    settings: QaSettings
    seed: int

    def learner(self, rank: Rank) -> Learner:
        settings, info = self.settings, self.examples.info
        torch.manual_seed(self.seed)
        member, tokenizer = Member.start(self.backbone, settings.short_classifier)
        passages = Passages(tokenizer, min(settings.tokens, member.encoder.limit))
        member.encoder.read_pairs(passages.between[-1])
        negatives = settings.negatives * info["answered"]["train"] / info["questions"]["train"]
        training = progress(stored(self.examples.path / "train.parquet"), desc="passages", unit=" questions")
        epochs = draw_epochs(training, passages, settings.epochs, negatives, self.seed)
        lessons = [lesson for own in epochs for lesson in own]
        size = min(settings.batch, len(lessons))
        batches = [lessons[first : first + size] for first in range(0, len(lessons) - size + 1, size)]
        [held_out] = draw_epochs(islice(stored(self.examples.path / "valid.parquet"), HELD_OUT), passages, 1, 1, 0)
        schedule = Schedule(len(batches), settings.rate, settings.frozen, self.seed, VALIDATIONS)
        precision = pick_precision(settings.precision, rank.device, training=True)
        return Learner(member.encoder, Answering(member, passages, batches, held_out), schedule, rank, precision)
