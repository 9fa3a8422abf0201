"""The gate's records, and its rule. Nothing here runs a model."""

from collections.abc import Iterator
from typing import Literal, TypedDict

NAMED_F1 = "F1 of named articles"
WORD_OVERLAP = "overlap of the head's 10 words"

Outcome = Literal["approved", "refused", "withdrawn"]


class Score(TypedDict):
    """It holds one measure of both models, on the same examples."""

    new: float
    published: float
    count: int


class Comparison(TypedDict):
    """It holds the gate's measurements. Publications of format 1 have only the first four fields."""

    links: int
    pages_held_out_by_both: bool
    new: float  # linking accuracy
    published: float
    scores: dict[str, Score]
    same_targets: bool


class Decision(Comparison):
    """It holds a comparison and how it was judged. A publication keeps it, as `against_previous`."""

    against: str  # the published model's experiment and the start of its digest
    tolerance: float
    shortfalls: dict[str, float]  # for each measure, how far the new model is behind the best one published


class Verdict(TypedDict):
    """It says what a build decided. It claims nothing of what is published now, which a rollback can change."""

    experiment: str
    model: str  # its digest
    outcome: Outcome
    reasons: list[str]
    decision: Decision | None


def decide(comparison: Comparison, against: str, earlier: Decision | None, tolerance: float) -> Decision:
    """Return the comparison with the new model's shortfalls. `earlier` is the decision that published the other.

    Each loss is measured between two models on the same links, and the shortfall sums those since the best model. So
    the bar stays where the best model set it, though the pages change and that model is gone.
    """
    shortfalls = {}
    for measure, score in comparison["scores"].items():
        carried = earlier.get("shortfalls", {}).get(measure, 0) if earlier else 0
        accepted = carried > tolerance  # the user let that loss through with a higher tolerance, so it is the new bar
        if accepted or (measure == WORD_OVERLAP and not comparison["same_targets"]):
            carried = 0
        shortfalls[measure] = round(max(carried + score["published"] - score["new"], 0), 6)
    return Decision(**comparison, against=against, tolerance=tolerance, shortfalls=shortfalls)


def objections(decision: Decision) -> Iterator[str]:
    """Yield a clause for each measure on which the new model is further behind than the tolerance allows."""
    for measure, score in decision["scores"].items():
        if not (shortfall := decision["shortfalls"][measure]) <= decision["tolerance"]:
            clause = "its {} is {new:.3f}, and the published model's {published:.3f} (n = {count:,})"
            with_earlier_losses = shortfall > round(score["published"] - score["new"], 6)
            yield clause.format(measure, **score) + (
                f", which is {shortfall:.3f} under the best model published" if with_earlier_losses else ""
            )
