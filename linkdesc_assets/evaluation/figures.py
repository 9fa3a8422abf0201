"""A figure: one measure of one system on one subset, with its confidence interval."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TypedDict

import numpy as np

RESAMPLES = 500
ALL, OTHERS = "all", "not English"


class Figure(TypedDict):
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
    """The mean of the values that are `counted`, or their sum over that of `totals`. No figure if none is counted.

    The 95% interval is a bootstrap over `groups`: links of one page are far from independent.
    """
    kept = np.ones(len(values), bool) if counted is None else counted
    if not kept.any():
        return []
    _, owners = np.unique(np.flatnonzero(kept) if groups is None else groups[kept], return_inverse=True)
    sums, sizes = np.bincount(owners, values[kept]), np.bincount(owners, None if totals is None else totals[kept])
    rng = np.random.default_rng(0)
    draws = (rng.integers(len(sums), size=len(sums)) for _ in range(RESAMPLES))
    low, high = np.quantile([sums[draw].sum() / sizes[draw].sum() for draw in draws], [0.025, 0.975]).round(4).tolist()
    value = round(float(sums.sum() / sizes.sum()), 4)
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
