"""What training minimizes: from a batch to the states that it needs, and from those states to its loss."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, Protocol

import numpy as np
from torch import Tensor

from linkdesc_assets.descriptions.distributions import Distributions
from linkdesc_assets.model.encoder.base import Request
from linkdesc_assets.model.hardware import send
from linkdesc_assets.model.sense_heads import SenseHeads
from linkdesc_assets.model.student import Student
from linkdesc_assets.training import contrast, losses
from linkdesc_assets.training.batches import Batch
from linkdesc_assets.training.metrics import MOST_ALIKE, description_scores, share_alike
from linkdesc_assets.training.second_head import SecondHead
from linkdesc_assets.training.trainer.learner import Learner
from linkdesc_assets.training.trainer.objective import Objective, Schedule
from linkdesc_assets.training.trainer.ranks import Rank

if TYPE_CHECKING:
    from linkdesc_assets.settings.sections import TrainingSettings

SECOND_HEAD_TEMPERATURE = 2
HEAD_RATE, LINEAR_HEAD_RATE = 8, 32  # times the encoder's: a head has far more to learn, and a linear one no norm
QUERY_RATE = 4  # of a head that starts out knowing the words
CANDIDATE_WEIGHT = 0.67
BASE_RATE, BASE_SIZE = 1e-4, 768 * 12
DECAY_SHARE = 0.5  # of the steps, at the end, over which the rate falls to 0
GRACE = 100  # steps in which a new head may still give every span the same answer


class Source(Protocol):
    """A source gives batches by step. Targets are rows of `distributions`, the first `concept_count` for concepts."""

    distributions: Distributions
    concept_count: int
    candidate_groups: Sequence[range]  # the last rows, if they list candidates. Each group has a loss of its own
    held_out: Batch

    def __getitem__(self, step: int) -> Batch: ...


class Plan(NamedTuple):
    """A plan says what the encoder is to read for a batch, and what the rows that it returns stand for."""

    batch: Batch
    requests: list[Request]
    spans: np.ndarray  # the row of each span
    described: np.ndarray  # rows that have a description to learn...
    targets: np.ndarray  # ...and which
    hidden: np.ndarray  # rows of masked tokens...
    tokens: np.ndarray  # ...and what they were

    @property
    def size(self) -> int:
        """Return the number of spans."""
        return len(self.spans)


class Outcome(NamedTuple):
    terms: dict[str, Tensor]  # "loss", and the measures beside it
    logits: Tensor
    vectors: Tensor


def rate_of(settings: TrainingSettings, student: Student) -> float:
    """Return the rate. Unless set, it falls as the encoder's width times depth grows: large ones collapse at 1e-4."""
    size = student.encoder.width * len(student.encoder.layers)
    return settings.rate or BASE_RATE * min(BASE_SIZE / size, 1)


class DescriptionObjective(Objective):
    def __init__(self, student: Student, second: SecondHead | None, source: Source, settings: TrainingSettings) -> None:
        super().__init__()
        self.heads = student.heads
        self.second = second
        self.source = source
        self.settings = settings
        self.student = student
        self.head_rate = LINEAR_HEAD_RATE if student.heads.linear else HEAD_RATE
        if isinstance(student.heads, SenseHeads):
            self.head_rate = QUERY_RATE
        self.memory = contrast.Memory(source.concept_count, student.heads.width)
        temperature = settings.temperature or (SECOND_HEAD_TEMPERATURE if second else 1)
        self.loss = losses.weighted_loss(settings.loss, temperature)

    def learner(self, rank: Rank, precision: str) -> Learner:
        """Return the learner that minimizes this objective on a rank."""
        settings = self.settings
        rate = rate_of(settings, self.student)
        schedule = Schedule(settings.steps, rate, settings.frozen, settings.seed, settings.validations, DECAY_SHARE)
        return Learner(self.student.encoder, self, schedule, rank, precision)

    def plan(self, step: int) -> Plan:
        """Return the plan of a step's batch."""
        return self._plan(self.source[step], step)

    def held_out(self) -> Plan:
        """Return the plan of the validation batch."""
        return self._plan(self.source.held_out, 0)

    def _plan(self, batch: Batch, step: int) -> Plan:
        rng = np.random.default_rng([self.settings.seed, step])
        by_token = self.settings.pooling == "tokens"
        requests = []
        spans = np.zeros(len(batch.items), int)
        done = 0
        described = list[tuple[int, int]]()
        hidden = list[tuple[int, int]]()
        for window in self.student.tokens.windows(batch.texts):
            ids, masked = self.second.hide(window, rng) if self.second else (window.ids, [])
            runs = [range(token, token + 1) for token in masked]
            hidden += [(done + row, window.ids[token]) for row, token in enumerate(masked)]
            for span in window.spans:
                spans[span.number] = done + len(runs)
                runs.append(self.student.run_of(span))
                if (target := batch.targets[span.number]) >= 0:
                    token_runs = [range(token, token + 1) for token in runs[-1]] if by_token else []
                    rows = range(done + len(runs), done + len(runs) + len(token_runs)) or [spans[span.number]]
                    described += [(row, target) for row in rows]
                    runs += token_runs
            requests.append(Request(ids, runs))
            done += len(runs)
        return Plan(batch, requests, spans, *_columns(described), *_columns(hidden))

    def forward(self, plan: Plan, states: Tensor) -> Outcome:
        """Return the loss and its terms, with the spans' logits and vectors."""
        known, alpha = self.source.distributions, self.settings.alpha
        mean = self._tensor(known.probabilities[plan.targets])
        deviation = mean * 0 if known.deviations is None else self._tensor(known.deviations[plan.targets])
        target = losses.Target(self._tensor(known.indices[plan.targets]).long(), mean, deviation)
        logits = self.heads.logits(self._rows(states, plan.described))
        groups = self.source.candidate_groups
        described = self._part(logits, target, plan.targets < groups[0].start) if groups else (logits, target)
        count = max(len(described[0]), 1)
        loss = self.loss(*described) / count
        terms = {"kl": losses.kl(described[0].detach(), described[1]).sum() / count}
        for group in groups:
            if (wanted := (group.start <= plan.targets) & (plan.targets < group.stop)).any():
                loss = loss + CANDIDATE_WEIGHT * losses.any_candidate(*self._part(logits, target, wanted)).mean()
        if self.second:
            terms["mlm"] = self.second(self._rows(states, plan.hidden), self._tensor(plan.tokens))
            loss = alpha * terms["mlm"] + (1 - alpha) * loss
        vectors = self.heads.vectors(self._rows(states, plan.spans))
        items = np.array(plan.batch.items)
        if self.settings.contrastive:
            linked = np.flatnonzero(items >= 0)
            pull = contrast.contrastive(self._rows(vectors, linked), self._tensor(items[linked]))
            if self.training:  # the memory gets harder as it fills, which would favour early checkpoints
                pull = pull + self.memory.loss(*self._of_concepts(plan.batch, vectors, True))
            loss = loss + self.settings.contrastive * pull / 2
        return Outcome({"loss": loss} | terms, logits, vectors)

    def save(self, folder: Path) -> None:
        """Write the student."""
        self.student.save(folder)

    def remember(self, plan: Plan, outcome: Outcome) -> None:
        """Update the concepts' running vectors from the spans with genuine anchors."""
        self.memory.update(*self._of_concepts(plan.batch, outcome.vectors, np.array(plan.batch.genuine)))

    def measures(self, plan: Plan, outcome: Outcome) -> dict[str, float]:
        """Return the top-10 overlap, and the share of spans that get the same answer."""
        overlap, _, tops = description_scores(
            lambda rows: outcome.logits[rows].softmax(1).cpu().numpy(), self.source.distributions, plan.targets
        )
        return {"overlap": float(overlap.mean()), "alike": share_alike(tops)}

    def fault(self, history: Sequence[Mapping[str, float]]) -> str:
        """Return the reason to stop a run that has collapsed, or else ""."""
        alike = [point["valid_alike"] for point in history[-2:] if point["step"] >= GRACE]
        if len(alike) < 2 or min(alike) <= MOST_ALIKE:
            return ""
        return f"it had collapsed by step {history[-1]['step']:,}, and gave {alike[-1]:.0%} of spans the same answer"

    def _part(self, logits: Tensor, target: losses.Target, wanted: np.ndarray) -> tuple[Tensor, losses.Target]:
        rows = np.flatnonzero(wanted)
        return self._rows(logits, rows), losses.Target(*(self._rows(column, rows) for column in target))

    def _of_concepts(self, batch: Batch, vectors: Tensor, wanted: np.ndarray | bool) -> tuple[Tensor, Tensor]:
        targets = np.array(batch.targets)
        spans = np.flatnonzero(wanted & (targets >= 0) & (targets < self.source.concept_count))
        return self._rows(vectors, spans), self._tensor(targets[spans])

    def _tensor(self, values: np.ndarray) -> Tensor:
        return send(values, self.memory.vectors.device)

    def _rows(self, matrix: Tensor, rows: np.ndarray) -> Tensor:
        return matrix.index_select(0, self._tensor(rows))


def _columns(pairs: list[tuple[int, int]]) -> tuple[np.ndarray, np.ndarray]:
    first, second = np.array(pairs, np.int64).reshape(-1, 2).T.copy()
    return first, second
