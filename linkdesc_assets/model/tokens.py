"""From text and character spans to tokens and token spans."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from typing import NamedTuple

from tokenizers import Tokenizer

from linkdesc_assets.text.spans import Marked

WINDOW = 128  # tokens. The student learns on sentences, and gains nothing from more


class TokenSpan(NamedTuple):
    """A span covers its window's tokens from `first` up to, but not including, `last`."""

    first: int
    last: int
    number: int  # among the spans of all the texts


class Window(NamedTuple):
    """Holds the tokens that are encoded together, and the spans among them."""

    ids: list[int]
    spans: list[TokenSpan]


class Tokens:
    """Tokenizes users' text as text: a literal "<mask>" or "</s>" is no special token."""

    def __init__(self, tokenizer: Tokenizer, limit: int) -> None:
        self.tokenizer = tokenizer
        self.limit = limit
        tokenizer.no_padding()
        tokenizer.no_truncation()
        special = [token.content for token in tokenizer.get_added_tokens_decoder().values() if token.special]
        self._special = re.compile("|".join(map(re.escape, special)))

    def defuse(self, text: str) -> str:
        """Return the text with the first character of each special token blanked, which keeps every offset."""
        return self._special.sub(lambda match: " " + match[0][1:], text)

    def windows(self, texts: Sequence[Marked]) -> list[Window]:
        """Return the student's input: a short text whole, and of a long one the stretches that hold its spans."""
        size = min(WINDOW, self.limit) - 2  # less the opening and closing tokens
        margin = size // 5
        stride = size - 2 * margin
        windows: list[Window] = []
        number = 0
        encodings = self.tokenizer.encode_batch([self.defuse(text.text) for text in texts])
        for text, encoding in zip(texts, encodings, strict=True):
            opening, *ids, closing = encoding.ids
            starts, ends = zip(*encoding.offsets[1:-1] or [(0, 0)], strict=True)
            by_shift: dict[int, Window] = {}
            for start, end in text.spans:
                first = min(bisect_right(ends, start), len(ends) - 1)
                last = max(bisect_left(starts, end), first + 1)
                shift = max(min(first // stride * stride - margin, len(ids) - size), 0)
                if last > shift + size:
                    shift = max(first - margin, 0)
                if shift not in by_shift:
                    by_shift[shift] = Window([opening, *ids[shift : shift + size], closing], [])
                by_shift[shift].spans.append(TokenSpan(first - shift + 1, min(last - shift, size) + 1, number))
                number += 1
            windows += by_shift.values()
        return windows
