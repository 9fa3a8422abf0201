"""From a link's target, as written, to the title of the page that it names."""

import html
import re
import unicodedata
from collections.abc import Callable
from functools import cache
from html.entities import html5
from urllib.parse import unquote

_ENTITY = re.compile(r"&(#[0-9]{1,8};|#[xX][0-9a-fA-F]{1,8};|[A-Za-z][A-Za-z0-9]{1,31};)")
_DIRECTION_MARKS = re.compile("[\u200e\u200f\u202a-\u202e\u2066-\u2069\u061c]")
# Georgian, Roman numerals and circled letters have capitals in Unicode, but not in MediaWiki.
_WITHOUT_CAPITAL = re.compile("[\u10d0-\u10ff\u2170-\u217f\u24d0-\u24e9]")


def decode_entities(text: str) -> str:
    """Return the text with whole HTML entities decoded, so `R&copy` and `&notable;` stay as they are."""
    return _ENTITY.sub(
        lambda match: html.unescape(match[0]) if match[1][0] == "#" else html5.get(match[1], match[0]), text
    )


@cache
def capital(letter: str) -> str:
    """Return the letter as MediaWiki writes it at the start of a title."""
    upper = letter.title()
    return letter if len(upper) > 1 or _WITHOUT_CAPITAL.match(letter) else upper


def dotted_capital(letter: str) -> str:
    """Return the letter's capital in Turkish and its like, where `i` keeps its dot."""
    return "İ" if letter == "i" else capital(letter)


def normalize_title(raw: str, first_letter: Callable[[str], str] = capital) -> str:
    """Return the title that a link target names: `new_york#Parks` gives `New york`, and `#Parks` an empty one.

    `first_letter` is the wiki's rule for a title's first character.
    """
    if "%" in raw:
        raw = unquote(raw)
    if "&" in raw:
        raw = decode_entities(raw)
    if not raw.isascii():
        raw = _DIRECTION_MARKS.sub("", unicodedata.normalize("NFC", raw))
    if "#" in raw:
        raw = raw.partition("#")[0]
    title = " ".join(raw.replace("_", " ").split())
    if ":" in title:
        title = title.removeprefix(":").lstrip()
    return title and first_letter(title[0]) + title[1:]
