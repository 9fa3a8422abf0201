"""A figure: one measure of one system on one subset, with its confidence interval."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TypedDict

import numpy as np

RESAMPLES = 500
ALL, OTHERS = "all", "not English"
CONSTANT, COMMONEST, TEACHER = "one constant answer", "commonest article", "prompted teacher"


class Figure(TypedDict):
    """It holds a value, its 95% interval, and how many examples it comes from."""

    measure: str
    subset: str
    system: str
    value: float
    low: float
    high: float
    count: int


def figure(
    measure: str,
    subset: str,
    system: str,
    values: np.ndarray,
    counted: np.ndarray | None = None,
    groups: np.ndarray | None = None,
    totals: np.ndarray | None = None,
) -> list[Figure]:
    """Return the mean of the values that are `counted`, or their sum over that of `totals`; nothing if none counts.

    Values in two columns are precision and recall, and give the F1 of their means.
    The 95% interval is a bootstrap over `groups`: links of one page are far from independent.
    """
    kept = np.ones(len(values), bool) if counted is None else counted
    if not kept.any():
        return []
    _, owners = np.unique(np.flatnonzero(kept) if groups is None else groups[kept], return_inverse=True)
    sums = np.stack([np.bincount(owners, column) for column in np.atleast_2d(values[kept].T)])
    sizes = np.bincount(owners, None if totals is None else totals[kept])

    def statistic(draw: np.ndarray) -> float:
        means = sums[:, draw].sum(1) / sizes[draw].sum()
        return float(means[0] if values.ndim == 1 else 2 * means.prod() / (means.sum() or 1))

    rng = np.random.default_rng(0)
    resampled = [statistic(rng.integers(len(sizes), size=len(sizes))) for _ in range(RESAMPLES)]
    low, high = np.quantile(resampled, [0.025, 0.975]).round(4).tolist()
    value = round(statistic(np.arange(len(sizes))), 4)
    return [
        Figure(measure=measure, subset=subset, system=system, value=value, low=low, high=high, count=int(kept.sum()))
    ]


@dataclass(frozen=True)
class Origins:
    """The language and the page of each of some spans."""

    languages: np.ndarray
    pages: np.ndarray

    @classmethod
    def of(cls, origins: Sequence[tuple[str, str]]) -> "Origins":
        return cls(np.array([language for language, _ in origins]), np.array([":".join(origin) for origin in origins]))

    def take(self, rows: np.ndarray) -> "Origins":
        return Origins(self.languages[rows], self.pages[rows])

    def figures(
        self, measure: str, system: str, values: np.ndarray, counted: np.ndarray | bool = True
    ) -> Iterator[Figure]:
        """The figure for all languages, for all but English, and for each."""
        subsets = {ALL: np.ones(len(values), bool), OTHERS: self.languages != "en"}
        for subset, rows in (
            subsets | {own: self.languages == own for own in sorted(set(self.languages.tolist()))}
        ).items():
            yield from figure(measure, subset, system, values, rows & counted, self.pages)
