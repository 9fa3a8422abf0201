"""Text as a person sees it: without the characters that only steer its layout, which split words for a model."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import regex

MOST_ACCENTS = 100  # on one letter. Unicode normalization takes quadratic time in their number

# Zero-width spaces and joiners, soft hyphens, direction marks and the like. The Mongolian vowel separator and the tags
# in a flag emoji are spelling.
_INVISIBLE = regex.compile(r"[[\p{Cf}&&\p{DI}]\u034f--[\u180e\U000e0020-\U000e007f]]+", regex.V1)
_JOINER = regex.compile(r"[\u200c\u200d]")
# Joiners are spelling in cursive scripts, in those of South and Southeast Asia, and in emoji.
_SHAPED = regex.compile(
    r"[\p{Joining_Type=D}\p{Joining_Type=R}\p{Joining_Type=L}\p{Extended_Pictographic}\p{Emoji_Modifier}\ufe0f"
    r"[[\p{L}\p{M}]&&[\p{scx=Arabic}\P{Indic_Syllabic_Category=Other}]]]",
    regex.V1,
)
_VIRAMA = regex.compile(r"\p{Canonical_Combining_Class=Virama}")
_ACCENT = r"[\p{M}\uff9e\uff9f]"  # the half-width voicing marks normalize to accents
_EXCESS_ACCENTS = regex.compile(rf"(?<!{_ACCENT}){_ACCENT}{{{MOST_ACCENTS}}}({_ACCENT}+)")
Span = tuple[int, int]


class Visible(NamedTuple):
    """Holds a text's visible characters, and the offset of each in the original. With all visible, that is None."""

    text: str
    offsets: np.ndarray | None = None

    def from_original(self, spans: Iterable[Span]) -> list[Span]:
        """Return the spans of the original text as spans of this one."""
        if self.offsets is None:
            return list(spans)
        return [(start, end) for start, end in np.searchsorted(self.offsets, list(spans)).tolist()]

    def to_original(self, span: Span) -> Span:
        """Return the shortest span of the original text that holds this span's characters."""
        if self.offsets is None:
            return span
        return int(self.offsets[span[0]]), int(self.offsets[span[1] - 1]) + 1

    def without(self, spans: list[Span]) -> Visible:
        """Return this text less some spans, which are in order."""
        if not spans:
            return self
        kept = np.ones(len(self.text), bool)
        for start, end in spans:
            kept[start:end] = False
        edges = [0, *(edge for span in spans for edge in span), len(self.text)]
        text = "".join(self.text[start:end] for start, end in zip(edges[::2], edges[1::2], strict=True))
        return Visible(text, np.flatnonzero(kept) if self.offsets is None else self.offsets[kept])


def visible(text: str) -> Visible:
    """Return the text without its invisible characters, and with at most `MOST_ACCENTS` accents in a row."""
    if text.isascii():
        return Visible(text)
    hidden = []
    for run in _INVISIBLE.finditer(text):
        start, end = run.span()
        if (joiner := _JOINER.search(text, start, end)) and _joins(text[start - 1 : start], text[end : end + 1]):
            hidden += [(start, joiner.start()), (joiner.end(), end)]
        else:
            hidden.append((start, end))
    shown = Visible(text).without([(start, end) for start, end in hidden if start < end])
    return shown.without([match.span(1) for match in _EXCESS_ACCENTS.finditer(shown.text)])


def _joins(before: str, after: str) -> bool:
    """Return whether a zero-width joiner or non-joiner between these characters is part of the spelling."""
    return bool(_VIRAMA.match(before) or (_SHAPED.match(before) and _SHAPED.match(after)))
