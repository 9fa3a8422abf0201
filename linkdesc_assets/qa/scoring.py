"""Natural Questions' two scorers, the two thresholds, and Kaggle's submission file."""

import csv
import math
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from linkdesc_assets.qa.examples import Example
from linkdesc_assets.qa.pages import Span

LONG_THRESHOLDS = 200  # that are tried, each with its best short one


class Guess(NamedTuple):
    """Holds the best long and short answer to a question, with their scores."""

    long: Span | None = None
    long_score: float = 0
    short: Span | None = None
    short_score: float = 0


class Thresholds(NamedTuple):
    """These are the lowest scores at which a long and a short answer are given."""

    long: float
    short: float

    def apply(self, guess: Guess) -> Guess:
        """Return the guess without the answers that score too low. A short answer needs its long one."""
        if guess.long_score < self.long:
            return Guess()
        return guess if guess.short_score >= self.short else Guess(guess.long, guess.long_score)


class Marks(NamedTuple):
    """Holds for each answer whether a right one exists, whether one was given, whether it is right, and its score."""

    gold: np.ndarray
    given: np.ndarray
    right: np.ndarray
    scores: np.ndarray

    def above(self, threshold: float) -> Marks:
        """Return the marks as if only answers that reach the threshold were given."""
        return self.only(self.scores >= threshold)

    def only(self, kept: np.ndarray) -> Marks:
        """Return the marks as if only the `kept` answers were given."""
        return self._replace(given=self.given & kept, right=self.right & kept)

    @property
    def f1(self) -> float:
        """Return the F1. Precision is over the answers given, and recall over the examples that have a right one."""
        return float(2 * self.right.sum() / max(self.given.sum() + self.gold.sum(), 1))

    def best_threshold(self, right: int = 0, others: int = 0) -> float:
        """Return the threshold with the highest F1, half way between two scores.

        The answers that these are pooled with add `right` right ones, and `others` that are given or gold.
        """
        scores, ranks = np.unique(-self.scores[self.given], return_inverse=True)
        if not len(scores):
            return 0
        hits, given = np.bincount(ranks, self.right[self.given]).cumsum(), np.bincount(ranks).cumsum()
        best = ((hits + right) / (given + self.gold.sum() + others)).argmax()
        return float(-scores[best : best + 2].mean() if best + 1 < len(scores) else min(-scores[best], 0))

    @property
    def best(self) -> Marks:
        """Return the marks at the best threshold, which is where the official scorer reports its F1."""
        return self.above(self.best_threshold())


def mark(answered: Iterable[tuple[Example, Guess]]) -> tuple[Marks, Marks]:
    """Return the marks of the long and of the short answers.

    An answer is right if it equals any annotator's. A short one must equal that annotator's whole set of spans.
    """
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
    """Return the long and the short marks under both thresholds."""
    return long.above(thresholds.long), short.only(long.scores >= thresholds.long).above(thresholds.short)


def pooled(long: Marks, short: Marks) -> Marks:
    """Return the long and the short marks together, as Kaggle scores them."""
    return Marks(*map(np.concatenate, zip(long, short, strict=True)))


def tune(long: Marks, short: Marks) -> Thresholds:
    """Return the thresholds with the highest pooled F1."""
    scores = np.unique(long.scores)
    edges = np.append(0, (scores[:-1] + scores[1:]) / 2)
    pairs = []
    for edge in edges[:: math.ceil(len(edges) / LONG_THRESHOLDS)].tolist():
        longs, shorts = passing(long, short, Thresholds(edge, 0))
        pairs.append(Thresholds(edge, shorts.best_threshold(longs.right.sum(), longs.given.sum() + longs.gold.sum())))
    return max(pairs, key=lambda pair: pooled(*passing(long, short, pair)).f1)


def write_submission(ids: Sequence[str], guesses: Sequence[Guess], file: Path) -> None:
    """Write Kaggle's CSV file, with a long and a short row for each example."""
    with file.open("w", encoding="utf-8", newline="") as stream:
        rows = csv.writer(stream, lineterminator="\n")
        rows.writerow(["example_id", "PredictionString"])
        for example_id, guess in zip(ids, guesses, strict=True):
            # A user's id must not open as a formula. Natural Questions' are numbers, some negative.
            is_formula = example_id.startswith(tuple("=+-@\t\r")) and not example_id[1:].isdigit()
            name = f"'{example_id}" if is_formula else example_id
            for kind, span in (("long", guess.long), ("short", guess.short)):
                rows.writerow([f"{name}_{kind}", "{}:{}".format(*span) if span else ""])
