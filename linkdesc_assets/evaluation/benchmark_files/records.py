"""What the benchmark readers return."""

from dataclasses import dataclass

from linkdesc_assets.text.spans import Mention


@dataclass(frozen=True)
class Pairs:
    """Pairs of mentions, and whether the two of each pair mean the same."""

    first: list[Mention]
    second: list[Mention]
    same: list[bool]


@dataclass(frozen=True)
class Senses:
    """For each word, its mentions with the label of their sense."""

    words: dict[str, list[tuple[Mention, str]]]


@dataclass(frozen=True)
class Document:
    """A text and its links (start, end, right English Wikipedia titles), in order. Links may overlap.

    A link has no titles when Wikipedia has no article for it.
    """

    text: str
    links: list[tuple[int, int, frozenset[str]]]


@dataclass(frozen=True)
class Linking:
    """Documents for entity linking."""

    documents: list[Document]
