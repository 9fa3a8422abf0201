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
LONG_WEIGHT = 2  # of the loss on whether a passage answers, beside 1 for each of the other two


class Plan(NamedTuple):
    """Holds a batch's passages, and the tokens of each whose states the heads need."""

    items: Sequence[TrainingPassage]
    requests: list[Request]

    @property
    def size(self) -> int:
        """Return the number of passages."""
        return len(self.items)

    @classmethod
    def of(cls, items: Sequence[TrainingPassage]) -> Plan:
        """Return the plan of a batch of these passages."""
        requests = [
            Request(item.passage.ids.tolist(), [range(position, position + 1) for position in indices_of(item.passage)])
            for item in items
        ]
        return cls(items, requests)


class Outcome(NamedTuple):
    """Holds the loss and its terms."""

    terms: dict[str, Tensor]


class Answering(Objective):
    """Teaches whether a passage answers, whether it has a short answer, and where that starts and ends."""

    head_rate = 20

    def __init__(
        self, member: Member, passages: Passages, batches: list[list[TrainingPassage]], held_out: list[TrainingPassage]
    ) -> None:
        super().__init__()
        self.member = member
        self.heads = member.heads
        self.passages = passages
        self.batches = batches
        self.validation = held_out

    def plan(self, step: int) -> Plan:
        """Return the batch of a step, counted from 1."""
        return Plan.of(self.batches[step - 1])

    def held_out(self) -> Plan:
        """Return the validation passages as one batch."""
        return Plan.of(self.validation)

    def forward(self, plan: Plan, states: Tensor) -> Outcome:
        """Return the loss and its terms, from the states that the plan asked for."""
        items = plan.items
        device = states.device
        grid = Grid.of([item.passage for item in items], device)
        answers, has_short, starts = self.heads(states, grid)
        labels = np.array([(item.answers, bool(item.short)) for item in items], np.float32)
        is_answer, with_short = send(labels, device).T
        entropy = functional.binary_cross_entropy_with_logits
        terms = {"long": entropy(answers, is_answer), "has_short": entropy(has_short, with_short, weight=is_answer)}
        # The grid's column 0 is the opening token.
        spans = [(row, item.short[0] + 1, item.short[1] + 1) for row, item in enumerate(items) if item.short]
        terms["span"] = starts[:0].sum()  # a zero that has a gradient
        if spans:
            rows, first, last = send(np.array(spans), device).T
            ends = self.heads.ends(states, grid.take(rows), first[:, None])[:, 0]
            logits = torch.cat([starts.index_select(0, rows), ends])
            terms["span"] = functional.cross_entropy(logits, torch.cat([first, last]), reduction="sum") / len(items)
        return Outcome({"loss": LONG_WEIGHT * terms["long"] + terms["has_short"] + terms["span"]} | terms)

    def save(self, folder: Path) -> None:
        """Write the model and its tokenizer into a folder."""
        self.member.save(self.passages.tokens.tokenizer, folder)


@dataclass(frozen=True)
class QaTrainingSetup:
    """Holds all that one model of an ensemble learns from. The models differ in their `seed`."""

    examples: Artifact
    backbone: Pretrained
    settings: QaSettings
    seed: int

    def learner(self, rank: Rank) -> Learner:
        """Return an untrained model with its batches and schedule, on the rank's device."""
        settings = self.settings
        torch.manual_seed(self.seed)
        member, tokenizer = Member.start(self.backbone, settings.short_classifier)
        passages = Passages(tokenizer, min(settings.tokens, member.encoder.limit))
        member.encoder.read_pairs(passages.between[-1])
        info = self.examples.info
        negatives = settings.negatives * info["answered"]["train"] / info["questions"]["train"]
        training = progress(stored(self.examples.path / "train.parquet"), desc="passages", unit=" questions")
        epochs = draw_epochs(training, passages, settings.epochs, negatives, self.seed)
        items = [item for epoch in epochs for item in epoch]
        size = min(settings.batch, len(items))
        batches = [items[first : first + size] for first in range(0, len(items) - size + 1, size)]
        validation = islice(stored(self.examples.path / "valid.parquet"), HELD_OUT)
        [held_out] = draw_epochs(validation, passages, epochs=1, negatives=1, seed=0)
        schedule = Schedule(len(batches), settings.rate, settings.frozen, self.seed, VALIDATIONS)
        precision = pick_precision(settings.precision, rank.device)
        return Learner(member.encoder, Answering(member, passages, batches, held_out), schedule, rank, precision)
