"""What training minimizes: from a batch to the states that it needs, and from those states to its loss."""

from functools import partial
from typing import NamedTuple, Protocol

import numpy as np
import torch
from torch import Tensor, nn

from linkdesc_assets.sections import TrainingSettings
from linkdesc_assets.student import contrast, losses
from linkdesc_assets.student.batches import Batch
from linkdesc_assets.student.model import Request, Student
from linkdesc_assets.student.second_head import SecondHead
from linkdesc_assets.student.targets import Distributions

SECOND_HEAD_TEMPERATURE = 2


class Source(Protocol):
    """Batches by step. Their targets are rows of `distributions`, of which the first `concept_count` are concepts'."""

    distributions: Distributions
    concept_count: int
    held_out: Batch

    def __getitem__(self, step: int) -> Batch: ...


class Plan(NamedTuple):
    """What the encoder is to read for a batch, and what the rows that it returns stand for."""

    batch: Batch
    requests: list[Request]
    spans: np.ndarray  # the row of each span
    described: np.ndarray  # rows that have a description to learn...
    targets: np.ndarray  # ...and which
    hidden: np.ndarray  # rows of masked tokens...
    tokens: np.ndarray  # ...and what they were


class Outcome(NamedTuple):
    terms: dict[str, Tensor]  # "loss", and the measures beside it
    logits: Tensor
    vectors: Tensor


class Objective(nn.Module):
    """It holds all that learns beside the encoder."""

    def __init__(self, student: Student, second: SecondHead | None, source: Source, settings: TrainingSettings) -> None:
        super().__init__()
        self.heads, self.second, self.source, self.settings = student.heads, second, source, settings
        self.windows, self.run_of = student.tokens.windows, student.run_of
        self.memory = contrast.Memory(source.concept_count, student.heads.width)
        self.loss, self.weight = losses.LOSSES[settings.loss]
        if settings.loss == "kl":
            temperature = settings.temperature or (SECOND_HEAD_TEMPERATURE if second else 1)
            self.loss = partial(losses.kl, temperature=temperature)

    def plan(self, batch: Batch, step: int) -> Plan:
        rng, by_token = np.random.default_rng([self.settings.seed, step]), self.settings.pooling == "tokens"
        requests, spans, done = [], np.zeros(len(batch.items), int), 0
        described, hidden = list[tuple[int, int]](), list[tuple[int, int]]()
        for window in self.windows(batch.texts):
            ids, masked = self.second.hide(window, rng) if self.second else (window.ids, [])
            runs = [range(token, token + 1) for token in masked]
            hidden += [(done + row, window.ids[token]) for row, token in enumerate(masked)]
            for span in window.spans:
                spans[span.place] = done + len(runs)
                runs.append(self.run_of(span))
                if (target := batch.targets[span.place]) >= 0:
                    own = [range(token, token + 1) for token in runs[-1]] if by_token else []
                    rows = range(done + len(runs), done + len(runs) + len(own)) or [spans[span.place]]
                    described += [(row, target) for row in rows]
                    runs += own
            requests.append(Request(ids, runs))
            done += len(runs)
        return Plan(batch, requests, spans, *_columns(described), *_columns(hidden))

    def forward(self, plan: Plan, states: Tensor) -> Outcome:
        known, alpha = self.source.distributions, self.settings.alpha
        mean = self._tensor(known.probabilities[plan.targets])
        deviation = mean * 0 if known.deviations is None else self._tensor(known.deviations[plan.targets])
        target = losses.Target(self._tensor(known.indices[plan.targets]).long(), mean, deviation)
        logits = self.heads.logits(states[self._tensor(plan.described)])
        loss = self.weight * self.loss(logits, target).sum() / max(len(logits), 1)
        terms = {"kl": losses.kl(logits.detach(), target).sum() / max(len(logits), 1)}
        if self.second:
            terms["mlm"] = self.second(states[self._tensor(plan.hidden)], self._tensor(plan.tokens))
            loss = alpha * terms["mlm"] + (1 - alpha) * loss
        vectors, items = self.heads.vectors(states[self._tensor(plan.spans)]), np.array(plan.batch.items)
        if self.settings.contrastive:
            linked = np.flatnonzero(items >= 0)
            pull = contrast.contrastive(vectors[self._tensor(linked)], self._tensor(items[linked]))
            if self.training:  # the memory gets harder as it fills, which would favour early checkpoints
                pull = pull + self.memory.loss(*self._of_concepts(plan.batch, vectors, True))
            loss = loss + self.settings.contrastive * pull / 2
        return Outcome({"loss": loss} | terms, logits, vectors)

    def remember(self, batch: Batch, vectors: Tensor) -> None:
        self.memory.update(*self._of_concepts(batch, vectors, np.array(batch.genuine)))

    def _of_concepts(self, batch: Batch, vectors: Tensor, wanted: np.ndarray | bool) -> tuple[Tensor, Tensor]:
        targets = np.array(batch.targets)
        spans = np.flatnonzero(wanted & (targets >= 0) & (targets < self.source.concept_count))
        return vectors[self._tensor(spans)], self._tensor(targets[spans])

    def _tensor(self, values: np.ndarray) -> Tensor:
        return torch.from_numpy(values).to(self.memory.vectors.device)


def _columns(pairs: list[tuple[int, int]]) -> tuple[np.ndarray, np.ndarray]:
    first, second = np.array(pairs, np.int64).reshape(-1, 2).T.copy()
    return first, second
