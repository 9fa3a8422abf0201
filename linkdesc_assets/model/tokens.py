"""From text and character spans to tokens and token spans."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Collection, Sequence
from itertools import pairwise
from typing import NamedTuple

import regex
from tokenizers import Tokenizer

from linkdesc_assets.text.spans import Marked
from linkdesc_assets.text.windows import sentence_ends

WINDOW = 128  # tokens. The student learns on sentences, and gains nothing from more
_SHOUTED = regex.compile(r"\b(?:\p{Lu}++ ){0,3}\p{Lu}{5,}(?: \p{Lu}++)*\b|\b\p{Lu}{3,} \p{Lu}{4,}\b")  # no acronyms
_WRAP = re.compile(r"(?<=\S)( ?\r?)\n(?= ?\S)")


class TokenSpan(NamedTuple):
    """A span covers its window's tokens from `first` up to, but not including, `last`."""

    first: int
    last: int
    number: int  # among the spans of all the texts


class Window(NamedTuple):
    """Holds the tokens that are encoded together, and the spans among them."""

    ids: list[int]
    spans: list[TokenSpan]
    text: int = 0  # its number
    offsets: Sequence[tuple[int, int]] = ()  # of the tokens but the first and the last, if it is to be searched


class Tokens:
    """Tokenizes users' text as text: a literal "<mask>" or "</s>" is no special token."""

    def __init__(self, tokenizer: Tokenizer, limit: int) -> None:
        self.tokenizer = tokenizer
        self.limit = limit
        self.calms_capitals = False  # whether BAGHDAD is read as Baghdad
        tokenizer.no_padding()
        tokenizer.no_truncation()
        special = [token.content for token in tokenizer.get_added_tokens_decoder().values() if token.special]
        self._special = re.compile("|".join(map(re.escape, special)))

    def defuse(self, text: str) -> str:
        """Return the text with the first character of each special token blanked, which keeps every offset."""
        return self._special.sub(lambda match: " " + match[0][1:], text)

    def _readable(self, text: str) -> str:
        text = self.defuse(text)
        return _SHOUTED.sub(_calmed, text) if self.calms_capitals else text

    def windows(self, texts: Sequence[Marked], searched: Collection[int] = ()) -> list[Window]:
        """Return the student's input: a short text whole, and a long one in stretches of whole sentences.

        Only stretches with a span are returned, except of the texts whose numbers are in `searched`.
        """
        size = min(WINDOW, self.limit) - 2  # less the opening and closing tokens
        windows: list[Window] = []
        number = 0
        encodings = self.tokenizer.encode_batch([self._readable(text.text) for text in texts])
        for index, (text, encoding) in enumerate(zip(texts, encodings, strict=True)):
            opening, *ids, closing = encoding.ids
            offsets = encoding.offsets[1:-1]
            starts, ends = zip(*offsets or [(0, 0)], strict=True)
            cuts = _cuts(text.text, ends, size)
            covering = dict.fromkeys(pairwise(cuts) if index in searched and ids else ())
            stretches: dict[tuple[int, int], list[TokenSpan]] = {stretch: [] for stretch in covering}
            for start, end in text.spans:
                first = min(bisect_right(ends, start), len(ends) - 1)
                last = max(bisect_left(starts, end), first + 1)
                low, high = cuts[(nth := bisect_right(cuts, first)) - 1], cuts[nth]
                if last > high:  # a span across a cut gets a window of its own
                    low = max(first - size // 5, 0)
                    high = low + size
                span = TokenSpan(first - low + 1, min(last, high) - low + 1, number)
                stretches.setdefault((low, high), []).append(span)
                number += 1
            for (low, high), spans in stretches.items():
                to_search = offsets[low:high] if (low, high) in covering else ()
                windows.append(Window([opening, *ids[low:high], closing], spans, index, to_search))
        return windows


def _calmed(match: regex.Match[str]) -> str:
    return calm if len(calm := match[0].title()) == len(match[0]) else match[0]


def _cuts(text: str, ends: Sequence[int], size: int) -> list[int]:
    """Return the tokens at which windows start, and then their count. Sentence ends are best, then lines and words."""
    cuts = [0]
    if len(ends) > size:
        unwrapped = _WRAP.sub(r"\1 ", text)
        choices = sentence_ends(unwrapped), sentence_ends(text), [space.end() for space in re.finditer(r"\s", text)]
        breaks = [[bisect_right(ends, offset) for offset in offsets] for offsets in choices]
        while (limit := cuts[-1] + size) < len(ends):
            lasts = (tokens[nth - 1] for tokens in breaks if (nth := bisect_right(tokens, limit)))
            cuts.append(next((last for last in lasts if last > cuts[-1] + size // 8), limit))
    return [*cuts, len(ends)]
