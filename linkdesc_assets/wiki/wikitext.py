"""From a page's wikitext to the prose that a reader sees, with the exact span of each link."""

from collections import Counter
from collections.abc import Callable
from functools import cache
from itertools import accumulate, compress, repeat
from typing import NamedTuple

from linkdesc_assets.wiki import lines, links, tags, tidy, variants, wikitables
from linkdesc_assets.wiki.languages import Site, language_of
from linkdesc_assets.wiki.markup import ANCHOR, END, LINK, Pass, any_name, compile_pattern
from linkdesc_assets.wiki.templates import Templates, drop_names
from linkdesc_assets.wiki.titles import decode_entities, normalize_title

_ONE_MARK = bytes.maketrans((ANCHOR + END).encode(), (LINK + LINK).encode())


class Prose(NamedTuple):
    """Holds a page's paragraphs, a line each. Link `i` covers `text[starts[i]:ends[i]]` and leads to `targets[i]`."""

    text: str
    starts: list[int]
    ends: list[int]
    targets: list[str]


class Parser:
    """Reads the wikitext of one wiki, in time linear in its length."""

    def __init__(self, site: Site) -> None:
        language = language_of(site)
        self._templates = templates = Templates(language)
        self._first_letter = language.first_letter
        names = any_name(language.disambiguation)
        self._disambiguation = compile_pattern(rf"\{{\{{\s*+{names}\s*+[|}}] | __{names}__")
        # The bulk goes first, so that the later passes see little but prose.
        self._bulk_passes: list[Pass] = [
            templates.drop_others,
            wikitables.drop_tables,
            wikitables.drop_rows,
            tags.drop_html_tables,
            links.hidden_link_remover(language),
        ]
        self._prose_passes: list[Pass] = [
            drop_names,
            lines.closing_list_remover(language.closing_headings),
            variants.choose_variants,
            templates.expand,
            tags.break_at_blocks,
            tags.drop_inline_tags,
            lines.drop_other_lines,
            lines.join_lines,
            tidy.drop_formatting,
            links.unwrap_external,
            links.drop_language_pointers,
            links.link_marker(language),
            tidy.drop_broken_syntax,
            _decode_entities,
            tidy.plain_spaces,
            *tidy.MENDING,
        ]

    def parse(self, wikitext: bytes, unknown_templates: Counter[str] | None = None) -> Prose | None:
        """Return the prose of a page, or None for a disambiguation page. `wikitext` is UTF-8 that XML could hold.

        Unknown templates that leave a hole in the prose are counted by name into `unknown_templates`.
        """
        text = tags.drop_opaque(b"\n\n" + wikitext) + b"\n\n"
        text = self._templates.drop_namespace(tidy.drop_direction_marks(text))
        if self._disambiguation.search(text):
            return None
        for step in self._bulk_passes:
            text = step(text)
        if unknown_templates is not None:
            self._templates.count_unknown(text, unknown_templates)
        for step in self._prose_passes:
            text = step(text)
        return _locate_links(text.strip(b"\n"), self._first_letter)


@cache
def parser_for(site: Site) -> Parser:
    """Return the parser of a wiki, which is compiled once in each process."""
    return Parser(site)


def _decode_entities(text: bytes) -> bytes:
    text = text.replace(b"&nbsp;", b" ")
    if b"&" not in text:
        return text
    paragraphs = text.split(b"\n")
    return b"\n".join(
        [decode_entities(line.decode()).replace("\n", " ").encode() if b"&" in line else line for line in paragraphs]
    )


def _locate_links(marked: bytes, first_letter: Callable[[str], str]) -> Prose:
    pieces = marked.translate(_ONE_MARK).decode().split(LINK)  # text, target, anchor, text, target, anchor, ..., text
    targets = list(map(normalize_title, pieces[1::3], repeat(first_letter)))
    del pieces[1::3]
    offsets = list(accumulate(map(len, pieces)))
    starts, ends = offsets[:-1:2], offsets[1::2]
    if not all(targets):
        starts, ends, targets = [*compress(starts, targets)], [*compress(ends, targets)], [*filter(None, targets)]
    return Prose("".join(pieces), starts, ends, targets)
