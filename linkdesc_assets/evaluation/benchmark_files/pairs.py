"""Benchmarks of pairs: whether two mentions mean the same."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar

import numpy as np

from linkdesc_assets.evaluation.benchmark_files.subset import Embed, Outcome, Subset
from linkdesc_assets.text.spans import Mention
from linkdesc_assets.training.metrics import best_threshold

if TYPE_CHECKING:
    from linkdesc_assets.inference.describer import Describer

ACCURACY = "accuracy"


@dataclass(frozen=True)
class Pairs(Subset):
    """It holds pairs of mentions, and whether the two of each pair mean the same."""

    first: list[Mention]
    second: list[Mention]
    same: list[bool]

    notes: ClassVar = {
        ACCURACY: "How often compare is right on whether two spans mean the same. A model uses its one stored "
        "threshold, and each baseline gets its best layer and threshold for that very set."
    }

    def score(self, describer: Describer) -> Iterator[Outcome]:
        """Yield the accuracy of `compare`, at its stored threshold."""
        verdicts = [result["same"] for result in describer.compare(self.first, self.second)]
        yield Outcome(ACCURACY, np.equal(verdicts, self.same))

    def score_vectors(self, embed: Embed) -> Iterator[Outcome]:
        """Yield the accuracy of the best matrix at its best threshold, which flatters the baseline."""
        same = np.array(self.same)
        attempts = []
        for vectors in embed(self.first + self.second):
            similarities = (vectors[: len(same)] * vectors[len(same) :]).sum(1)
            attempts.append((similarities >= best_threshold(similarities, same)) == same)
        yield Outcome(ACCURACY, max(attempts, key=np.sum))
