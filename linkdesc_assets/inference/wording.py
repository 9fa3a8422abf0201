"""From a distribution over tokens to a short list of words."""

import numpy as np
import pyarrow as pa
from scipy import sparse

from linkdesc_assets.descriptions.distributions import Distributions, codes, has_senses
from linkdesc_assets.errors import LinkdescError

Described = np.ndarray | Distributions  # those over senses may be sparse
SENSES = 48  # of a distribution, that its words come from
SOFTENING = 0.85  # the power of a sense's probability that is its weight
# The weight of the senses that hold a word, beside the likeliest sense's, for it to be shown. A noun's runners-up are
# mostly rivals (violin, guitar), and those of a verb or an adjective mostly synonyms.
NOUN_SUPPORT, OTHER_SUPPORT = 0.7, 0.3
FAINTEST = 0.05  # of the first word's score
OTHER_KIND = 0.4  # "other" is many unrelated kinds in one, so its sum counts for less


class Wording:
    """Merges the tokens that spell one word, and picks the words to show."""

    def __init__(self, vocabulary: pa.Table) -> None:
        words = vocabulary["word"].combine_chunks().dictionary_encode()
        self.words: list[str] = words.dictionary.to_pylist()
        shown = np.flatnonzero(words.is_valid())
        entries = (np.ones(len(shown), np.float32), (words.indices.drop_null().to_numpy(), shown))
        self._merge = sparse.csr_array(entries, shape=(len(self.words), len(vocabulary)))
        self._background = self._merge @ vocabulary["background"].to_numpy()

    def top(self, distributions: Described, count: int) -> list[list[tuple[str, float]]]:
        """Return each distribution's best words, with weights that sum to 1.

        A word's score is p·log(p / background), so that words which fit everything sink.
        """
        assert isinstance(distributions, np.ndarray)
        probabilities = np.ascontiguousarray((self._merge @ distributions.T).T)
        return self._best(probabilities * np.log(probabilities / self._background + 1e-30), count)

    def kinds(self, distributions: Described) -> list[str | None]:
        """Return each distribution's kind. Tokens have none."""
        assert isinstance(distributions, np.ndarray)
        return [None] * len(distributions)

    def _best(self, scores: np.ndarray, count: int, words: np.ndarray | None = None) -> list[list[tuple[str, float]]]:
        """Return each row's best words. `words` numbers the word of each score, unless its column does."""
        best = top_indices(scores, count)
        weights = np.take_along_axis(scores, best, 1).clip(min=0).astype(float)
        weights /= weights.sum(1, keepdims=True).clip(min=1e-30)
        best = best if words is None else np.take_along_axis(words, best, 1)
        return [
            [(self.words[word], weight) for word, weight in zip(*row, strict=True) if weight > 0]
            for row in zip(best.tolist(), weights.round(4).tolist(), strict=True)
        ]


class SenseWording(Wording):
    """Gives a word the sum of its weights in the likeliest senses, so that what is true of several comes first."""

    def __init__(self, vocabulary: pa.Table) -> None:
        lists = vocabulary["words"].combine_chunks()
        words = lists.flatten().dictionary_encode()
        self.words = words.dictionary.to_pylist()
        weights = vocabulary["weights"].combine_chunks().flatten().to_numpy()
        self._merge = sparse.csr_array((weights, words.indices.to_numpy(), lists.offsets.to_numpy()), copy=True)
        self._holds = (self._merge > 0).astype(np.float32)
        self._shown = np.isin(self.words, vocabulary["word"].drop_null().unique().to_pylist())
        self._parts_of_speech = codes(vocabulary["pos"])
        self._is_noun = np.equal(vocabulary["pos"].to_numpy(), "n")
        kinds = vocabulary["kind"].combine_chunks().dictionary_encode()
        self._kinds, self._kind_names = kinds.indices.to_numpy(), kinds.dictionary.to_pylist()

    def top(self, distributions: Described, count: int) -> list[list[tuple[str, float]]]:
        """Return each distribution's best words, with weights that sum to 1. Faint ones are left out."""
        senses, weights = self._likeliest(distributions)
        offsets = np.arange(len(senses) + 1) * senses.shape[1]
        chosen = sparse.csr_array((weights.ravel(), senses.ravel(), offsets), (len(senses), len(self._kinds)))
        leaders = senses[np.arange(len(senses)), weights.argmax(1)]
        least = np.where(self._is_noun[leaders], NOUN_SUPPORT, OTHER_SUPPORT) * weights.max(1)
        support = chosen @ self._holds
        support.data = (support.data >= least.repeat(np.diff(support.indptr))) & self._shown[support.indices]
        scores = (chosen @ self._merge).multiply(support).tocsr()
        scores.sort_indices()
        lengths = np.diff(scores.indptr)
        is_filled = np.arange(lengths.max(initial=1)) < lengths[:, None]
        values, words = np.zeros(is_filled.shape), np.zeros(is_filled.shape, int)
        values[is_filled], words[is_filled] = scores.data, scores.indices
        return self._best(values * (values >= FAINTEST * values.max(1, keepdims=True)), count, words)

    def kinds(self, distributions: Described) -> list[str | None]:
        """Return each distribution's likeliest kind."""
        senses, weights = self._likeliest(distributions)
        totals = [
            (weights * (self._kinds[senses] == code)).sum(1) * (OTHER_KIND if name == "other" else 1)
            for code, name in enumerate(self._kind_names)
        ]
        return [self._kind_names[code] for code in np.argmax(totals, 0)]

    def _likeliest(self, distributions: Described) -> tuple[np.ndarray, np.ndarray]:
        """Return the likeliest senses and their weights. Those of the likeliest part of speech gain on the others."""
        weights, senses = likeliest_senses(distributions)
        parts = self._parts_of_speech[senses]
        support = (parts[:, :, None] == parts[:, None]) @ weights[:, :, None]
        return senses, weights**SOFTENING * support[:, :, 0]


def likeliest_senses(distributions: Described) -> tuple[np.ndarray, np.ndarray]:
    """Return the probabilities and the numbers of the senses that count in each distribution."""
    if isinstance(distributions, Distributions):
        best = top_indices(distributions.probabilities, SENSES)
        return np.take_along_axis(distributions.probabilities, best, 1), np.take_along_axis(
            distributions.indices, best, 1
        )
    senses = top_indices(distributions, SENSES)
    return np.take_along_axis(distributions, senses, 1), senses


def wording_of(vocabulary: pa.Table) -> Wording:
    """Return the wording of a vocabulary of senses, or of tokens."""
    return SenseWording(vocabulary) if has_senses(vocabulary) else Wording(vocabulary)


def top_indices(scores: np.ndarray, count: int) -> np.ndarray:
    """Return the columns of each row's highest scores, highest first."""
    count = min(count, scores.shape[1])
    best = np.argpartition(-scores, count - 1)[:, :count]
    return np.take_along_axis(best, np.argsort(-np.take_along_axis(scores, best, 1), kind="stable"), 1)


def without_generic(vocabulary: pa.Table, count: int, mass: float) -> pa.Table:
    """Return the vocabulary with no word for its commonest tokens: `count` of them, or the share `mass` if more."""
    background = vocabulary["background"].to_numpy()
    words = vocabulary["word"].to_pylist()
    order = np.argsort(-background, kind="stable")
    mass_before = np.cumsum(background[order]) - background[order]
    generic = {words[token] for token in order[: max(count, np.count_nonzero(mass_before < mass))]}
    if (count or mass) and not set(words) - generic - {None}:
        raise LinkdescError(f"drop_common and drop_mass leave no word of the {len(words):,} tokens: lower them")
    shown = pa.array([None if word in generic else word for word in words], pa.string())
    return vocabulary.set_column(vocabulary.column_names.index("word"), "word", shown)
