"""A figure: one measure of one system on one subset, with its confidence interval."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TypedDict

import numpy as np

RESAMPLES = 500
LEAST_COUNT = 20  # the report and the model card withhold a figure from fewer examples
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


def experiment_of(figure: Figure) -> str:
    """Return the system's name without its variant: "default" for "default, head alone"."""
    return figure["system"].partition(",")[0]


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
    _, group_of = np.unique(np.flatnonzero(kept) if groups is None else groups[kept], return_inverse=True)
    sums = [np.bincount(group_of, column) for column in np.atleast_2d(values[kept].T)]
    sizes = np.bincount(group_of, None if totals is None else totals[kept])

    def statistic(draws: np.ndarray) -> np.ndarray:
        means = np.stack([column[draws].sum(-1) for column in sums]) / sizes[draws].sum(-1)
        return means[0] if values.ndim == 1 else 2 * means.prod(0) / means.sum(0).clip(min=1e-9)

    value = float(statistic(np.arange(len(sizes))))
    draws = np.random.default_rng(0).integers(len(sizes), size=(RESAMPLES, len(sizes)))
    low, high = np.quantile(statistic(draws), [0.025, 0.975]).tolist()
    if values.dtype == bool and value in (0, 1):  # a bootstrap sees no doubt here, so the rule of three stands in
        low, high = max(value - 3 / len(sizes), 0), min(value + 3 / len(sizes), 1)
    value, low, high = (round(float(number), 4) for number in (value, low, high))
    return [
        Figure(measure=measure, subset=subset, system=system, value=value, low=low, high=high, count=int(kept.sum()))
    ]


@dataclass(frozen=True)
class Origins:
    """It holds the language and the page of each of some spans."""

    languages: np.ndarray
    pages: np.ndarray

    @classmethod
    def of(cls, origins: Sequence[tuple[str, str]]) -> Origins:
        """Return the origins of spans that are given as (language, page)."""
        return cls(np.array([language for language, _ in origins]), np.array([":".join(origin) for origin in origins]))

    def take(self, rows: np.ndarray) -> Origins:
        """Return the origins of some of the spans."""
        return Origins(self.languages[rows], self.pages[rows])

    def figures(
        self, measure: str, system: str, values: np.ndarray, counted: np.ndarray | bool = True
    ) -> Iterator[Figure]:
        """Yield the figure for all languages, for all but English, and for each."""
        subsets = {ALL: np.ones(len(values), bool), OTHERS: self.languages != "en"}
        subsets |= {language: self.languages == language for language in sorted(set(self.languages.tolist()))}
        for subset, rows in subsets.items():
            yield from figure(measure, subset, system, values, rows & counted, self.pages)
