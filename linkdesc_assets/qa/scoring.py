"""Natural Questions' two scorers, the two thresholds, and Kaggle's submission file."""

import csv
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from linkdesc_assets.qa.examples import Example
from linkdesc_assets.qa.pages import Span

LONG_THRESHOLDS = 200  # that are tried, each with its best short one


class Guess(NamedTuple):
    long: Span | None = None
    long_score: float = 0
    short: Span | None = None
    short_score: float = 0


class Thresholds(NamedTuple):
    long: float
    short: float

    def apply(self, guess: Guess) -> Guess:
        """The candidate if it passes one, and then its span if that passes the other."""
        if guess.long_score < self.long:
            return Guess()
        return guess if guess.short_score >= self.short else Guess(guess.long, guess.long_score)


class Marks(NamedTuple):
    """For each answer: whether there is a right one, whether one was given, whether that is right, its score."""

    gold: np.ndarray
    given: np.ndarray
    right: np.ndarray
    scores: np.ndarray

    def above(self, threshold: float) -> "Marks":
        return self.only(self.scores >= threshold)

    def only(self, kept: np.ndarray) -> "Marks":
        return self._replace(given=self.given & kept, right=self.right & kept)

    @property
    def f1(self) -> float:
        """Precision is over the answers given, and recall over the examples that have a right one."""
        return float(2 * self.right.sum() / max(self.given.sum() + self.gold.sum(), 1))

    def best_threshold(self, right: int = 0, others: int = 0) -> float:
        """For the highest F1, half way between two scores. Pooled answers add `right`, and `others` given or gold."""
        scores, ranks = np.unique(-self.scores[self.given], return_inverse=True)
        if not len(scores):
            return 0
        hits, given = np.bincount(ranks, self.right[self.given]).cumsum(), np.bincount(ranks).cumsum()
        best = ((hits + right) / (given + self.gold.sum() + others)).argmax()
        return float(-scores[best : best + 2].mean() if best + 1 < len(scores) else min(-scores[best], 0))

    @property
    def best(self) -> "Marks":
        """The official scorer reports the F1 at the best threshold."""
        return self.above(self.best_threshold())


def mark(answered: Iterable[tuple[Example, Guess]]) -> tuple[Marks, Marks]:
    """Long and short. An answer is right if it equals any one annotator's; a short one, that one's whole set."""
    rows = [
        [
            (bool(example.longs), bool(guess.long), guess.long in example.longs, guess.long_score),
            (bool(example.shorts), bool(guess.short), {guess.short} in example.shorts, guess.short_score),
        ]
        for example, guess in answered
    ]
    kinds = np.array(rows, float).reshape(-1, 2, 4).transpose(1, 2, 0)
    long, short = (Marks(gold > 0, given > 0, right > 0, scores) for gold, given, right, scores in kinds)
    return long, short


def passing(long: Marks, short: Marks, thresholds: Thresholds) -> tuple[Marks, Marks]:
    return long.above(thresholds.long), short.only(long.scores >= thresholds.long).above(thresholds.short)


def pooled(long: Marks, short: Marks) -> Marks:
    """Kaggle scores the long and the short rows together, and searches for no threshold."""
    return Marks(*map(np.concatenate, zip(long, short, strict=True)))


def tune(long: Marks, short: Marks) -> Thresholds:
    """The pair with the highest pooled F1."""
    scores, pairs = np.unique(long.scores), []
    edges = np.append(0, (scores[:-1] + scores[1:]) / 2)
    for edge in edges[:: -(-len(edges) // LONG_THRESHOLDS)].tolist():
        own, rest = passing(long, short, Thresholds(edge, 0))
        pairs.append(Thresholds(edge, rest.best_threshold(own.right.sum(), own.given.sum() + own.gold.sum())))
    return max(pairs, key=lambda pair: pooled(*passing(long, short, pair)).f1)


def write_submission(ids: Sequence[str], guesses: Sequence[Guess], file: Path) -> None:
    with file.open("w", encoding="utf-8", newline="") as stream:
        rows = csv.writer(stream, lineterminator="\n")
        rows.writerow(["example_id", "PredictionString"])
        for own, guess in zip(ids, guesses, strict=True):
            # An id of the user's own must not open as a formula. Natural Questions' are numbers, some negative.
            name = f"'{own}" if own.startswith(tuple("=+-@\t\r")) and not own[1:].isdigit() else own
            for kind, span in (("long", guess.long), ("short", guess.short)):
                rows.writerow([f"{name}_{kind}", "{}:{}".format(*span) if span else ""])
