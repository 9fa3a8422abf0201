"""How alike the meanings of two spans are."""

import unicodedata
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from rapidfuzz import fuzz, process

from linkdesc_assets.inference.keys import spelling

NOT_A_NAME, UNLINKED = -1, 0
ALIKE_SPELLING = 65  # out of 100
TRANSLATED = 0.85  # a similarity that two names reach only when one translates the other
MARGIN = 0.01
LEAST_SURE = 0.7  # the score from which a name's article counts in comparing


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
    """Holds a unit vector and a spelling for each span, and what it names."""

    vectors: np.ndarray
    spellings: np.ndarray
    scripts: np.ndarray
    blend: Blend
    names: np.ndarray  # the item of a name, or else UNLINKED or NOT_A_NAME
    threshold: float = 0  # of similarity, for the same meaning

    @classmethod
    def of(cls, vectors: np.ndarray, anchors: Sequence[str], blend: Blend = TOKEN_BLEND) -> Meanings:
        """Return the meanings of spans with these unit vectors and anchors, of which none is taken for a name."""
        spellings, scripts = (np.array(list(map(form, anchors)), object) for form in (spelling, _script))
        return cls(vectors, spellings, scripts, blend, np.full(len(vectors), NOT_A_NAME))

    def pairs(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        """Return the similarity of each row in `first` to the one beside it in `second`."""
        ratios = process.cpdist(self.spellings[first].tolist(), self.spellings[second].tolist(), scorer=fuzz.ratio)
        similarities = self._discounted((self.vectors[first] * self.vectors[second]).sum(1), ratios)
        return self._by_names(similarities, ratios, first, second)

    def matrix(self, rows: np.ndarray) -> np.ndarray:
        """Return the similarity of each of these rows to each other one."""
        spellings = self.spellings[rows].tolist()
        ratios = process.cdist(spellings, spellings, scorer=fuzz.ratio)
        similarities = self._discounted(self.vectors[rows] @ self.vectors[rows].T, ratios)
        return self._by_names(similarities, ratios, rows[:, None], rows)

    def _by_names(
        self, similarities: np.ndarray, ratios: np.ndarray, first: np.ndarray, second: np.ndarray
    ) -> np.ndarray:
        """Return the similarities, held under the threshold for two names of different things, however alike those are.

        Names differ if they are linked to two articles, or, short of links, if one script spells them apart.
        """
        ones, others = self.names[first], self.names[second]
        are_names, are_linked = (np.minimum(ones, others) > least for least in (NOT_A_NAME, UNLINKED))
        are_apart = (self.scripts[first] == self.scripts[second]) & (ratios < ALIKE_SPELLING)
        differ = np.where(are_linked, ones != others, are_names & are_apart & (similarities < TRANSLATED))
        return np.where(differ, np.minimum(similarities, similarities * self.threshold - MARGIN), similarities)

    def _discounted(self, cosines: np.ndarray, ratios: np.ndarray) -> np.ndarray:
        """Return the cosines less what shared spelling explains, so that one threshold fits homonyms and translations.

        `ratios` are the similarities of the spellings, from 0 to 100.
        """
        share = self.blend.spelling_share * ratios / 100
        return ((cosines - share) / (1 - share)).clip(-1, 1)


def _script(anchor: str) -> str:
    return unicodedata.name(next(filter(str.isalpha, anchor), " "), "").partition(" ")[0]
