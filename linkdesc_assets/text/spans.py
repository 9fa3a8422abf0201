"""A span of a text, and the [[marks]] that users write for one."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from linkdesc_assets.errors import LinkdescError, TooLarge
from linkdesc_assets.text.visible import visible

MASK = "<mask>"  # in a prompt, whatever the teacher calls it
MOST_CHARACTERS = 1_000_000  # of one text: several times the longest Wikipedia article
UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}ー\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}"  # scripts, for `regex`
_SURROGATE = re.compile(r"[\ud800-\udfff]")
_MARK = re.compile(r"\[\[(?!\[)|\]\]")


class Mention(NamedTuple):
    """A mention is the characters `start` to `end` of `text`."""

    text: str
    start: int
    end: int

    @property
    def anchor(self) -> str:
        """Return the mention's characters."""
        return self.text[self.start : self.end]

    def marked(self) -> str:
        """Return the text with [[ ]] around the mention."""
        return f"{self.text[: self.start]}[[{self.anchor}]]{self.text[self.end :]}"


class Marked(NamedTuple):
    """Holds a text with the (start, end) offsets of any number of spans."""

    text: str
    spans: Sequence[tuple[int, int]]

    def mentions(self) -> list[Mention]:
        """Return a mention for each span."""
        return [Mention(self.text, start, end) for start, end in self.spans]

    def visible(self) -> Marked:
        """Return the text as a model reads it, with the same spans in that."""
        shown = visible(self.text)
        return Marked(shown.text, shown.from_original(self.spans))


def _is_blank(text: str) -> bool:
    return not visible(text).text.strip()


def parse_marks(marked: str) -> Marked:
    """Return the text without its brackets, and the offsets of each marked span in that text."""
    spans = []
    start = None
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
    if any(_is_blank(text[start:end]) for start, end in spans):
        raise LinkdescError("a [[ ]] mark is empty")
    return Marked(text, spans)


def checked(text: str, name: str = "a text") -> str:
    """Return the text if a model can read it. An error calls it `name`."""
    if len(text) > MOST_CHARACTERS:
        raise TooLarge(f"{name} has {len(text):,} characters, and the limit is {MOST_CHARACTERS:,}: split it")
    if _SURROGATE.search(text):
        raise LinkdescError(f"{name} is not valid UTF-8")
    return text


def to_marked(text: str, spans: Sequence[tuple[int, int]] | None = None) -> Marked:
    """Return a user's text, checked. Its spans are the offsets given, or else its marks."""
    checked(text)
    if spans is None:
        return parse_marks(text)
    for start, end in spans:
        if not 0 <= start < end <= len(text) or _is_blank(text[start:end]):
            raise LinkdescError(f"the span ({start}, {end}) is empty, or outside a text of {len(text)} characters")
    return Marked(text, [(int(start), int(end)) for start, end in spans])


def to_mention(text: str | tuple[str, int, int]) -> Mention:
    """Return the one span of a user's text, which is marked or given as (text, start, end)."""
    mentions = (to_marked(text) if isinstance(text, str) else to_marked(text[0], [text[1:]])).mentions()
    if len(mentions) != 1:
        raise LinkdescError(f"mark exactly one span with [[ ]]; found {len(mentions)}")
    return mentions[0]
