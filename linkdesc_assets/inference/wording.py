"""From a distribution over tokens to a short list of words."""

import numpy as np
import pyarrow as pa
from scipy import sparse

from linkdesc_assets.errors import LinkdescError


class Wording:
    """Merges the tokens that spell one word, and picks the words to show."""

    def __init__(self, vocabulary: pa.Table) -> None:
        words = vocabulary["word"].combine_chunks().dictionary_encode()
        self.words: list[str] = words.dictionary.to_pylist()
        shown = np.flatnonzero(words.is_valid())
        entries = (np.ones(len(shown), np.float32), (words.indices.drop_null().to_numpy(), shown))
        self._merge = sparse.csr_array(entries, shape=(len(self.words), len(vocabulary)))
        self._background = self._merge @ vocabulary["background"].to_numpy()

    def top(self, distributions: np.ndarray, count: int) -> list[list[tuple[str, float]]]:
        """Return each distribution's best words, with weights that sum to 1.

        A word's score is p·log(p / background), so that words which fit everything sink.
        """
        probabilities = np.ascontiguousarray((self._merge @ distributions.T).T)
        scores = probabilities * np.log(probabilities / self._background + 1e-30)
        best = top_indices(scores, count)
        weights = np.take_along_axis(scores, best, 1).clip(min=0).astype(float)
        weights /= weights.sum(1, keepdims=True).clip(min=1e-30)
        return [
            [(self.words[word], weight) for word, weight in zip(*row, strict=True) if weight > 0]
            for row in zip(best.tolist(), weights.round(4).tolist(), strict=True)
        ]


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
