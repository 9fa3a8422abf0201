"""Training data: each answered question's passage in every epoch, and hard negatives that no other epoch has."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from linkdesc_assets.qa.examples import Example
from linkdesc_assets.qa.passages import Passage, Passages

FLOOR = 0.02  # added to each similarity, so that any candidate can be drawn
SHARPNESS = 2  # the power of that sum to which a candidate's chance is proportional


class TrainingPassage(NamedTuple):
    passage: Passage
    answers: bool
    short: tuple[int, int] | None = None  # its first and last piece


def draw_epochs(
    examples: Iterable[Example], passages: Passages, epochs: int, negatives: float, seed: int
) -> list[list[TrainingPassage]]:
    """Each epoch's lessons, shuffled. A page gives each so many `negatives`, on average."""
    rng, drawn = np.random.default_rng(seed), [list[TrainingPassage]() for _ in range(epochs)]
    for example in examples:
        if lesson := positive(example, passages):
            for lessons in drawn:
                lessons.append(lesson)
        count = int(epochs * negatives + rng.random())
        for turn, candidate in enumerate(hard_negatives(example, rng)[:count], int(rng.integers(epochs))):
            if parts := passages.of(example.question, example.page, [example.candidates[candidate]]):
                drawn[turn % epochs].append(TrainingPassage(parts[rng.integers(len(parts))], False))
    return [[lessons[place] for place in rng.permutation(len(lessons))] for lessons in drawn]


def positive(example: Example, passages: Passages) -> TrainingPassage | None:
    """Of a long candidate, the part that holds the short answer, or else the first."""
    if not (target := example.target()):
        return None
    candidate, short = target
    parts = passages.of(example.question, example.page, [example.candidates[candidate]])
    lessons = [TrainingPassage(part, True, short and part.pieces_of(short)) for part in parts]
    return max(lessons, key=lambda lesson: bool(lesson.short), default=None)


def hard_negatives(example: Example, rng: np.random.Generator) -> list[int]:
    """The candidates that no annotator chose, in the order of a draw that favours those most like the question."""
    chosen = {example.holding(own.long) for own in example.annotations if own.long}
    luck = SHARPNESS * np.log(np.add(example.similarity, FLOOR)) + rng.gumbel(size=len(example.candidates))
    return [candidate for candidate in np.argsort(-luck).tolist() if candidate not in chosen]
