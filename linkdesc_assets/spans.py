"""A span of a text, and the [[marks]] that users write for one."""

import re
from typing import NamedTuple

from linkdesc_assets.errors import LinkdescError

_MARK = re.compile(r"\[\[(?!\[)|\]\]")


class Mention(NamedTuple):
    """The characters `start` to `end` of `text`."""

    text: str
    start: int
    end: int

    @property
    def anchor(self) -> str:
        return self.text[self.start : self.end]

    def marked(self) -> str:
        return f"{self.text[: self.start]}[[{self.anchor}]]{self.text[self.end :]}"


def parse_marks(marked: str) -> tuple[str, list[tuple[int, int]]]:
    """The text without its brackets, and the offsets of each marked span in that text."""
    spans, start = [], None
    for count, mark in enumerate(_MARK.finditer(marked)):
        if (mark[0] == "[[") != (start is None):
            raise LinkdescError(f"unbalanced brackets: unexpected {mark[0]} at character {mark.start() + 1}")
        offset = mark.start() - 2 * count
        if start is None:
            start = offset
        else:
            spans.append((start, offset))
            start = None
    if start is not None:
        raise LinkdescError("unbalanced brackets: a [[ is never closed")
    text = _MARK.sub("", marked)
    if any(not text[start:end].strip() for start, end in spans):
        raise LinkdescError("a [[ ]] mark is empty")
    return text, spans


def parse_mention(marked: str) -> Mention:
    """The one marked span of a text."""
    text, spans = parse_marks(marked)
    if len(spans) != 1:
        raise LinkdescError(f"mark exactly one span with [[ ]]; found {len(spans)}")
    return Mention(text, *spans[0])
