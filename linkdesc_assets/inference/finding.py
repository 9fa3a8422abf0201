"""Finding mentions in a text with no marks: runs of words that are a known alias, kept when they read like a link."""

from collections.abc import Sequence

import numpy as np
import regex

from linkdesc_assets.inference.aliases import Aliases
from linkdesc_assets.text.spans import UNSPACED, Marked

MOST_WORDS = 6
# Scripts with no spaces are taken a character at a time.
_WORD = regex.compile(rf"[{UNSPACED}]\p{{M}}*|[\w--[{UNSPACED}]]+", regex.V1)
_BREAK = regex.compile(r"[;:!?()\[\]\"«»“”\n]")


def possible_mentions(texts: Sequence[str], aliases: Aliases) -> list[Marked]:
    """Every run of words that has named one of the articles. They can overlap."""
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
    texts: Sequence[Marked], vectors: np.ndarray, evidence: np.ndarray, chances: np.ndarray
) -> np.ndarray:
    """`evidence` and `chances` are the features and the probability of each span's best article."""
    shapes = []
    for text in texts:
        longest = dict(text.spans)  # they are in order, so the last from each start is the longest
        reach, last_start = 0, 0
        for start, end in text.spans:
            reach = max(reach, longest.get(last_start, 0)) if start != last_start else reach
            anchor, last_start = text.text[start:end], start
            inside = end <= reach or end < longest[start]
            shapes.append([inside, anchor[0].isupper(), start == 0, anchor.isdigit(), " " in anchor])
    flags = np.array(shapes, np.float32)
    return np.hstack([vectors, evidence, flags, np.log(chances + 1e-3)[:, None], chances[:, None]], dtype=np.float32)


def choose(texts: Sequence[Marked], scores: np.ndarray, threshold: float) -> np.ndarray:
    """The places, among all the texts' spans, of those that pass the threshold and overlap no better one."""
    chosen, first = [], 0
    for text in texts:
        taken = np.zeros(len(text.text), bool)
        for index in np.argsort(-scores[first : first + len(text.spans)], kind="stable"):
            start, end = text.spans[index]
            if scores[first + index] >= threshold and not taken[start:end].any():
                taken[start:end] = True
                chosen.append(first + index)
        first += len(text.spans)
    return np.array(sorted(chosen), int)
