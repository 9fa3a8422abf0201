"""A model's answers as words, by which models of different vocabularies can be compared."""

from collections.abc import Callable

import numpy as np

from linkdesc_assets.inference.link_model import SPANS_AT_ONCE, EncodedSpans, LinkModel, head_words
from linkdesc_assets.inference.wording import Described


def shown_words(model: LinkModel, encoded: EncodedSpans, count: int) -> list[set[str]]:
    """Return the first words that `describe` shows for each span."""
    return _words(model, lambda rows: model.descriptions(encoded.take(rows)), len(encoded.states), count)


def head_alone_words(model: LinkModel, encoded: EncodedSpans, count: int) -> list[set[str]]:
    """Return each span's first words as the description head gives them, with no article's description blended in."""
    return _words(model, lambda rows: head_words(model.student, encoded.states[rows]), len(encoded.states), count)


def article_words(model: LinkModel, items: np.ndarray, count: int) -> dict[int, set[str]]:
    """Return the first words of the model's stored description of each of these items that it knows."""
    known = np.intersect1d(items, model.articles.items)
    indices = model.articles.indices_of(known)

    def descriptions(rows: slice) -> np.ndarray:
        return model.articles.described(indices[rows]).matrix(len(model.vocabulary)).toarray()

    return dict(zip(known.tolist(), _words(model, descriptions, len(known), count), strict=True))


def _words(model: LinkModel, distributions: Callable[[slice], Described], total: int, count: int) -> list[set[str]]:
    return [
        {word.lower() for word, _ in words}
        for start in range(0, total, SPANS_AT_ONCE)
        for words in model.wording.top(distributions(slice(start, start + SPANS_AT_ONCE)), count)
    ]
