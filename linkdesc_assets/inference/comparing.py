"""How alike the meanings of two spans are."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from rapidfuzz import fuzz, process

from linkdesc_assets.inference.aliases import spelling

COMPARE_CONTEXT = 0.4  # the weight of a span's surroundings, beside 1 for the span
SENSES_CONTEXT = 1.0  # the same weight, for grouping
SPELLING_SHARE = 0.2  # of a cosine, that an identical spelling explains


class Meanings(NamedTuple):
    """Holds a unit vector and a spelling for each span."""

    vectors: np.ndarray
    spellings: np.ndarray

    @classmethod
    def of(cls, vectors: np.ndarray, anchors: Sequence[str]) -> "Meanings":
        """Return the meanings of spans with these unit vectors and anchors."""
        return cls(vectors, np.array(list(map(spelling, anchors)), object))

    def pairs(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        """Return the similarity of each row in `first` to the one beside it in `second`."""
        ratios = process.cpdist(self.spellings[first].tolist(), self.spellings[second].tolist(), scorer=fuzz.ratio)
        return _discounted((self.vectors[first] * self.vectors[second]).sum(1), ratios)

    def matrix(self, rows: np.ndarray) -> np.ndarray:
        """Return the similarity of each of these rows to each other one."""
        spellings = self.spellings[rows].tolist()
        return _discounted(
            self.vectors[rows] @ self.vectors[rows].T, process.cdist(spellings, spellings, scorer=fuzz.ratio)
        )


def _discounted(cosines: np.ndarray, ratios: np.ndarray) -> np.ndarray:
    """Return the cosines less what shared spelling explains, so that one threshold fits homonyms and translations.

    `ratios` are the similarities of the spellings, from 0 to 100.
    """
    share = SPELLING_SHARE * ratios / 100
    return ((cosines - share) / (1 - share)).clip(-1, 1)
