"""Cutting text at sentence ends, so that no span is cut in two."""

import math
import re
from bisect import bisect_left, bisect_right
from collections.abc import Sequence

from linkdesc_assets.text.spans import Mention

# A stop after a lone capital or a short title ("J. Smith", "St. Louis") ends no sentence.
_SENTENCE_END = re.compile(
    r"""[.!?…؟।](?<!\b[A-ZА-Я]\.)(?<!\b[DMS][rt]\.)["'»”’)]*\s+(?![a-zà-ÿа-я\d])|[。！？]\s*|\n\s*"""
)


def sentence_ends(text: str) -> list[int]:
    """Return the offsets at which a new sentence starts, and then the text's length."""
    return [*(end for match in _SENTENCE_END.finditer(text) if (end := match.end()) < len(text)), len(text)]


def cut(text: str, spans: Sequence[Sequence[int]], most_characters: int, most_spans: int) -> list[tuple[int, int]]:
    """Return pieces that cover the text: its sentences, with long or crowded ones cut again between words.

    `spans` are in order and do not overlap.
    """
    starts = [span[0] for span in spans]

    def span_around(offset: int) -> Sequence[int] | None:
        index = bisect_left(starts, offset) - 1
        return spans[index] if index >= 0 and offset < spans[index][1] else None

    pieces = []
    start = 0
    for sentence_end in sentence_ends(text):
        if span_around(sentence_end):
            continue
        while start < sentence_end:
            end = sentence_end
            if (length := end - start) > most_characters:
                even_end = start + length // math.ceil(length / most_characters)
                end = text.rfind(" ", (start + even_end) // 2 + 1, even_end) + 1 or even_end
            if (first_excess := bisect_left(starts, start) + most_spans) < len(starts):
                end = min(end, starts[first_excess])
            if span := span_around(end):
                end = span[0] if span[0] > start else span[1]
            pieces.append((start, end))
            start = end
    return pieces


def around(mention: Mention, reach: int, ends: Sequence[int] = ()) -> Mention:
    """Return the mention with at most `reach` characters on each side, cut between words, and at any of `ends`."""
    text, start, end = mention
    left, right = max(start - reach, 0), min(end + reach, len(text))
    if left > 0:
        left = text.find(" ", left - 1, (left + start) // 2) + 1 or left
    if right < len(text) and (space := text.rfind(" ", (end + right) // 2, right + 1)) > 0:
        right = space
    if index := bisect_right(ends, start):
        left = max(left, ends[index - 1])
    if (index := bisect_left(ends, end)) < len(ends):
        right = min(right, ends[index])
    return Mention(text[left:end] + text[end:right].rstrip(), start - left, end - left)
