"""How alike the meanings of two spans are."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from rapidfuzz import fuzz, process

from linkdesc_assets.inference.aliases import spelling

COMPARE_CONTEXT = 0.4  # the weight of a span's surroundings, beside 1 for the span
SENSES_CONTEXT = 1.0
SPELLING_SHARE = 0.2


class Meanings(NamedTuple):
    """A unit vector and a spelling for each span."""

    vectors: np.ndarray
    spellings: np.ndarray

    @classmethod
    def of(cls, vectors: np.ndarray, anchors: Sequence[str]) -> "Meanings":
        return cls(vectors, np.array(list(map(spelling, anchors)), object))

    def pairs(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        """The similarity of each row in `first` to the one beside it in `second`."""
        alike = process.cpdist(self.spellings[first].tolist(), self.spellings[second].tolist(), scorer=fuzz.ratio)
        return _discounted((self.vectors[first] * self.vectors[second]).sum(1), alike)

    def matrix(self, rows: np.ndarray) -> np.ndarray:
        spellings = self.spellings[rows].tolist()
        return _discounted(
            self.vectors[rows] @ self.vectors[rows].T, process.cdist(spellings, spellings, scorer=fuzz.ratio)
        )


def _discounted(cosines: np.ndarray, alike: np.ndarray) -> np.ndarray:
    """The cosine less the part that a shared spelling explains, so one threshold fits homonyms and translations."""
    share = SPELLING_SHARE * alike / 100
    return ((cosines - share) / (1 - share)).clip(-1, 1)
