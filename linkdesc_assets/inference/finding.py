"""Finding mentions in a text with no marks: runs of words that are a known alias, kept when they read like a link."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import regex

from linkdesc_assets.inference.aliases import Aliases
from linkdesc_assets.text.spans import UNSPACED, Marked

MOST_WORDS = 6  # in a mention
# Scripts with no spaces are taken a character at a time.
_WORD = regex.compile(rf"[{UNSPACED}]\p{{M}}*|[\w--[{UNSPACED}]]+", regex.V1)
_BREAK = regex.compile(r"[;:!?()\[\]\"«»“”\n]")


class SpanShape(NamedTuple):
    """These are the finder's features that need no model, in the order of their columns."""

    nested: bool  # in a longer possible mention
    capitalized: bool
    starts_text: bool
    numeric: bool
    several_words: bool


def possible_mentions(texts: Sequence[str], aliases: Aliases) -> list[Marked]:
    """Return each text with a span for every run of words that has named an article. The spans can overlap."""
    found = []
    for text in texts:
        words = [word.span() for word in _WORD.finditer(text)]
        spans = [
            (start, end)
            for first, (start, _) in enumerate(words)
            for _, end in words[first : first + MOST_WORDS]
            if end - start > 1 and not _BREAK.search(text, start, end)
        ]
        known = aliases.known([text[start:end] for start, end in spans])
        found.append(Marked(text, [span for span, kept in zip(spans, known, strict=True) if kept]))
    return found


def finder_features(
    texts: Sequence[Marked], vectors: np.ndarray, evidence: np.ndarray, probabilities: np.ndarray
) -> np.ndarray:
    """Return a row of features for each span. Stored finders depend on the order of the columns.

    `evidence` and `probabilities` are the features and the probability of each span's best article.
    """
    shapes = np.array([shape for text in texts for shape in _shapes(text)], np.float32)
    log_probabilities = np.log(probabilities + 1e-3)
    return np.hstack([vectors, evidence, shapes, log_probabilities[:, None], probabilities[:, None]], dtype=np.float32)


def _shapes(text: Marked) -> Iterator[SpanShape]:
    longest_end = dict(text.spans)  # they are in order, so the last from each start is the longest
    covered_to = 0  # the furthest end of the spans that start earlier
    last_start = 0
    for start, end in text.spans:
        if start != last_start:
            covered_to = max(covered_to, longest_end.get(last_start, 0))
            last_start = start
        anchor = text.text[start:end]
        yield SpanShape(
            nested=end <= covered_to or end < longest_end[start],
            capitalized=anchor[0].isupper(),
            starts_text=start == 0,
            numeric=anchor.isdigit(),
            several_words=" " in anchor,
        )


def choose(texts: Sequence[Marked], scores: np.ndarray, threshold: float) -> np.ndarray:
    """Return the indices, among all the texts' spans, of those that pass the threshold and overlap no better one."""
    chosen = []
    first = 0
    for text in texts:
        taken = np.zeros(len(text.text), bool)
        for index in np.argsort(-scores[first : first + len(text.spans)], kind="stable"):
            start, end = text.spans[index]
            if scores[first + index] >= threshold and not taken[start:end].any():
                taken[start:end] = True
                chosen.append(first + index)
        first += len(text.spans)
    return np.array(sorted(chosen), int)
