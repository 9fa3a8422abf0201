"""How alike the meanings of two spans are."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from rapidfuzz import fuzz, process

from linkdesc_assets.inference.keys import spelling

NOT_A_NAME, UNLINKED = -1, 0


class Blend(NamedTuple):
    """A blend says what counts in comparing and grouping. Its weights stand beside 1 for a span's vector."""

    compare_context: float  # the weight of a span's surroundings
    senses_context: float  # the same, for grouping
    spelling_share: float  # of a cosine, that an identical spelling explains
    sense_cost: float  # in silhouette, that each further sense has to earn


TOKEN_BLEND = Blend(compare_context=0.4, senses_context=1.0, spelling_share=0.2, sense_cost=0)
# A student of senses is trained to tell which word a span is, so its vectors owe more to the spelling.
SENSE_BLEND = Blend(compare_context=0.5, senses_context=1.0, spelling_share=0.4, sense_cost=0.015)


class Meanings(NamedTuple):
    """Holds a unit vector and a spelling for each span."""

    vectors: np.ndarray
    spellings: np.ndarray
    blend: Blend
    names: np.ndarray  # the item of a name, or else UNLINKED or NOT_A_NAME

    @classmethod
    def of(
        cls, vectors: np.ndarray, anchors: Sequence[str], blend: Blend = TOKEN_BLEND, names: np.ndarray | None = None
    ) -> "Meanings":
        """Return the meanings of spans with these unit vectors and anchors."""
        names = np.full(len(vectors), NOT_A_NAME) if names is None else names
        return cls(vectors, np.array(list(map(spelling, anchors)), object), blend, names)

    def pairs(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        """Return the similarity of each row in `first` to the one beside it in `second`."""
        ratios = process.cpdist(self.spellings[first].tolist(), self.spellings[second].tolist(), scorer=fuzz.ratio)
        return self._discounted((self.vectors[first] * self.vectors[second]).sum(1), ratios)

    def matrix(self, rows: np.ndarray) -> np.ndarray:
        """Return the similarity of each of these rows to each other one."""
        spellings = self.spellings[rows].tolist()
        return self._discounted(
            self.vectors[rows] @ self.vectors[rows].T, process.cdist(spellings, spellings, scorer=fuzz.ratio)
        )

    def _discounted(self, cosines: np.ndarray, ratios: np.ndarray) -> np.ndarray:
        """Return the cosines less what shared spelling explains, so that one threshold fits homonyms and translations.

        `ratios` are the similarities of the spellings, from 0 to 100.
        """
        share = self.blend.spelling_share * ratios / 100
        return ((cosines - share) / (1 - share)).clip(-1, 1)
