"""The few figures that lead the report and the model card."""

from collections.abc import Sequence
from typing import NamedTuple

from linkdesc_assets.evaluation.figures import COMMONEST, CONSTANT, LEAST_COUNT, TEACHER, Figure
from linkdesc_assets.evaluation.measures import HEADLINES, JACCARD


class Headline(NamedTuple):
    """It holds a model's figure, and those of the baselines on the same examples."""

    figure: Figure
    baselines: list[Figure]

    @property
    def is_no_better_than_constant(self) -> bool:
        """Return whether the figure's interval, from enough examples, reaches down to the constant answer's value."""
        constants = [baseline["value"] for baseline in self.baselines if baseline["system"] == CONSTANT]
        return self.figure["count"] >= LEAST_COUNT and any(self.figure["low"] <= value for value in constants)


def headlines(figures: Sequence[Figure], experiment: str, outside: Sequence[Sequence[str]]) -> list[Headline]:
    """Return an experiment's headlines: first the `outside` ones, each a benchmark's measure and subset."""
    indexed = {(figure["measure"], figure["subset"], figure["system"]): figure for figure in figures}
    # An experiment's first figure of a measure is the one for all of its links.
    overall = {figure["measure"]: figure["subset"] for figure in reversed(figures) if figure["system"] == experiment}
    found = []
    for measure, subset in [*outside, *((measure, overall.get(measure, "")) for measure in (*HEADLINES, JACCARD))]:
        if figure := indexed.get((measure, subset, experiment)):
            baselines = (indexed.get((measure, subset, system)) for system in (TEACHER, COMMONEST, CONSTANT))
            found.append(Headline(figure, list(filter(None, baselines))))
    return found
