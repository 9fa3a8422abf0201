"""Training data: each answered question's passage in every epoch, and hard negatives that no other epoch has."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from linkdesc_assets.qa.examples import Example
from linkdesc_assets.qa.passages import Passage, Passages

FLOOR = 0.02  # added to each similarity, so that any candidate can be drawn
SHARPNESS = 2  # the power of that sum to which a candidate's probability is proportional


class TrainingPassage(NamedTuple):
    """Labels a passage with whether it answers its question, and with its short answer."""

    passage: Passage
    answers: bool
    short: tuple[int, int] | None = None  # its first and last piece


def draw_epochs(
    examples: Iterable[Example], passages: Passages, epochs: int, negatives: float, seed: int
) -> list[list[TrainingPassage]]:
    """Return each epoch's passages, shuffled. A page gives each epoch so many `negatives`, on average."""
    rng = np.random.default_rng(seed)
    drawn: list[list[TrainingPassage]] = [[] for _ in range(epochs)]
    for example in examples:
        if answering := positive(example, passages):
            for epoch in drawn:
                epoch.append(answering)
        count = int(epochs * negatives + rng.random())
        for turn, candidate in enumerate(hard_negatives(example, rng)[:count], int(rng.integers(epochs))):
            if parts := passages.of(example.question, example.page, [example.candidates[candidate]]):
                drawn[turn % epochs].append(TrainingPassage(parts[rng.integers(len(parts))], False))
    return [[epoch[index] for index in rng.permutation(len(epoch))] for epoch in drawn]


def positive(example: Example, passages: Passages) -> TrainingPassage | None:
    """Return the passage that answers, or None: the candidate's part with the short answer, or else its first."""
    if not (target := example.target()):
        return None
    candidate, short = target
    parts = passages.of(example.question, example.page, [example.candidates[candidate]])
    labelled = [TrainingPassage(part, True, short and part.pieces_of(short)) for part in parts]
    return max(labelled, key=lambda part: bool(part.short), default=None)


def hard_negatives(example: Example, rng: np.random.Generator) -> list[int]:
    """Return the candidates that no annotator chose, in a random order that favours those most like the question."""
    chosen = {example.holding(annotation.long) for annotation in example.annotations if annotation.long}
    draw = SHARPNESS * np.log(np.add(example.similarity, FLOOR)) + rng.gumbel(size=len(example.candidates))
    return [candidate for candidate in np.argsort(-draw).tolist() if candidate not in chosen]
