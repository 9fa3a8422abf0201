"""From a page's wikitext to the prose that a reader sees, with the exact span of each link."""

from functools import cache
from itertools import accumulate, compress
from typing import NamedTuple

from linkdesc_assets.wiki import layout, links, tags, tidy
from linkdesc_assets.wiki.languages import Site, language_of
from linkdesc_assets.wiki.markup import ANCHOR, END, LINK, Pass, any_name, compile_pattern
from linkdesc_assets.wiki.templates import Templates
from linkdesc_assets.wiki.titles import decode_entities, normalize_title

_ONE_MARK = bytes.maketrans((ANCHOR + END).encode(), (LINK + LINK).encode())


class Prose(NamedTuple):
    """A page's paragraphs, a line each. Link `i` covers `text[starts[i]:ends[i]]` and leads to `targets[i]`."""

    text: str
    starts: list[int]
    ends: list[int]
    targets: list[str]


class Parser:
    """Reads the wikitext of one wiki, in time linear in its length."""

    def __init__(self, site: Site) -> None:
        language = language_of(site)
        templates = Templates(language)
        self._disambiguation = compile_pattern(rf"\{{\{{\s*+{any_name(language.disambiguation)}\s*+[|}}]")
        # The bulk goes first, so that the later passes see little but prose.
        self._passes: list[Pass] = [
            templates.drop_others,
            layout.drop_tables,
            tags.drop_html_tables,
            links.hidden_link_remover(language),
            templates.expand,
            tidy.choose_variant,
            tags.break_at_blocks,
            tags.drop_inline_tags,
            layout.drop_other_lines,
            layout.join_lines,
            tidy.drop_formatting,
            links.unwrap_external,
            links.link_marker(language),
            tidy.drop_broken_syntax,
            _decode_entities,
            tidy.plain_spaces,
            *tidy.MENDING,
        ]

    def parse(self, wikitext: bytes) -> Prose | None:
        """The prose of a page, or None for a disambiguation page. `wikitext` is UTF-8 that XML could hold."""
        text = tags.drop_opaque(b"\n\n" + wikitext) + b"\n\n"
        if b"__DISAMBIG__" in text or self._disambiguation.search(text):
            return None
        for step in self._passes:
            text = step(text)
        return _locate_links(text.strip(b"\n"))


@cache
def parser_for(site: Site) -> Parser:
    """The parser of a wiki, compiled once in each process."""
    return Parser(site)


def _decode_entities(text: bytes) -> bytes:
    text = text.replace(b"&nbsp;", b" ")
    if b"&" not in text:
        return text
    lines = text.split(b"\n")
    return b"\n".join(
        [decode_entities(line.decode()).replace("\n", " ").encode() if b"&" in line else line for line in lines]
    )


def _locate_links(marked: bytes) -> Prose:
    pieces = marked.translate(_ONE_MARK).decode().split(LINK)  # text, target, anchor, text, target, anchor, ..., text
    targets = list(map(normalize_title, pieces[1::3]))
    del pieces[1::3]
    offsets = list(accumulate(map(len, pieces)))
    starts, ends = offsets[:-1:2], offsets[1::2]
    if not all(targets):
        starts, ends, targets = [*compress(starts, targets)], [*compress(ends, targets)], [*filter(None, targets)]
    return Prose("".join(pieces), starts, ends, targets)
