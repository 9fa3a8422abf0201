"""Reading a text as a document: a surname, a short form or an acronym stands for the full name in the same text."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator, Sequence
from enum import Enum, auto
from itertools import pairwise
from typing import NamedTuple

import regex

from linkdesc_assets.inference.keys import acronyms, trimmed
from linkdesc_assets.text.spans import Marked, Mention
from linkdesc_assets.text.words import plain

MOST_SHORT_WORDS = 3
MOST_FULL_WORDS = 8
DEFINING_GAP = 3  # characters between a name and the acronym that it defines: World Health Organization (WHO)
_CAPITALIZED = r"\p{Lu}[\w.'’-]*+"
_LONG_NAME = regex.compile(rf"\b{_CAPITALIZED}(?:\s(?:(?:\p{{Ll}}{{2,3}}|&)\s){{0,2}}{_CAPITALIZED})+")


class Relation(Enum):
    """This is how a short form comes from a full name."""

    TRIMMED = auto()  # Apple, from Apple Inc.
    END = auto()
    START = auto()
    ACRONYM = auto()


class Name(NamedTuple):
    """Holds what the model makes of a name on its own."""

    kind: str | None
    score: float
    is_linked: bool  # to a named thing
    is_added: bool  # whether it is linked to an entity of the user's


def _core(anchor: str) -> str:
    return trimmed(plain(anchor))


def _short_forms(name: str) -> Iterator[tuple[str, Relation]]:
    """Yield what a name may be shortened to. An acronym is in capitals."""
    whole = plain(name)
    words = trimmed(whole).split()
    if len(words) > MOST_FULL_WORDS:
        return
    if len(words) < len([word for word in whole.split() if len(word) > 1]):
        yield " ".join(words), Relation.TRIMMED
    for count in range(1, min(len(words) - 1, MOST_SHORT_WORDS) + 1):
        yield " ".join(words[-count:]), Relation.END
        yield " ".join(words[:count]), Relation.START
    yield from ((acronym.upper(), Relation.ACRONYM) for acronym in acronyms(name))


def _keys(anchor: str) -> list[str]:
    core = _core(anchor)
    return [core, core.upper()] if anchor.isupper() else [core]


def may_refer(text: Marked) -> bool:
    """Return whether a span may be short for a name that is not marked. This spares most texts the search for names."""
    keys = {key for mention in text.mentions() if not mention.anchor.islower() for key in _keys(mention.anchor)}
    gaps = pairwise([(0, 0), *sorted(text.spans), (len(text.text), 0)] if keys else [])
    runs = (run[0].split() for (_, start), (end, _) in gaps for run in _LONG_NAME.finditer(text.text, start, end))
    return any(
        form in keys
        for words in runs
        for first in range(len(words) - 1)
        for last in range(first + 2, min(first + MOST_FULL_WORDS, len(words)) + 1)
        for form, _ in _short_forms(" ".join(words[first:last]))
    )


def full_names(mentions: Sequence[Mention]) -> dict[int, list[tuple[int, Relation]]]:
    """Return, for each of a text's names that may be a short form, the nearest full names: those before it first."""
    order = sorted(range(len(mentions)), key=lambda row: mentions[row].start)
    sources: dict[tuple[str, Relation], list[int]] = defaultdict(list)
    for row in order:
        for form in _short_forms(mentions[row].anchor):
            sources[form].append(row)
    found = {}
    for row in order:
        _, start, end = mention = mentions[row]
        choices = []
        for key in _keys(mention.anchor):
            for relation in Relation:
                rows = sources.get((key, relation), [])
                nth = bisect_left(rows, start, key=lambda other: mentions[other].start)
                for other in rows[max(nth - 2, 0) : nth + 1]:
                    full = mentions[other]
                    is_longer = relation is not Relation.TRIMMED or len(full.anchor) > end - start
                    if is_longer and (full.end <= start or full.start >= end):
                        choices.append((full.start > start, abs(full.start - start), other, relation))
        if choices:
            found[row] = [(other, relation) for *_, other, relation in sorted(choices, key=lambda choice: choice[:3])]
    return found


def follows(short: Name, full: Name, relation: Relation, gap: int) -> bool:
    """Return whether a short form stands for a full name, which ends `gap` characters before it."""
    if relation is Relation.ACRONYM:
        return 0 <= gap <= DEFINING_GAP or (full.is_linked and not short.is_linked)
    if short.is_linked and short.kind == "place":
        return False
    if relation is Relation.TRIMMED:
        return full.is_linked or not short.is_linked
    if full.kind == "person" or (full.kind is None and relation is Relation.END):
        return True
    is_company = full.is_added or (full.kind == "organization" and relation is Relation.START)
    return full.is_linked and short.kind != "place" and (is_company or not short.is_linked)


def repeats(mentions: Sequence[Mention]) -> list[list[int]]:
    """Return the groups of a text's names that are one name, but for case, a possessive and the like."""
    groups = defaultdict(list)
    for row, mention in enumerate(mentions):
        groups[_core(mention.anchor)].append(row)
    return [rows for rows in groups.values() if len(rows) > 1]
