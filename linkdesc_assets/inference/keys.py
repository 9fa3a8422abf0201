"""The keys under which a name is stored and looked up: hashes of its forms, from the strictest to the loosest."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from functools import lru_cache

from anyascii import anyascii
from xxhash import xxh3_64_intdigest

from linkdesc_assets.text.languages import HONORIFICS
from linkdesc_assets.text.visible import visible
from linkdesc_assets.text.words import plain

# A mention is looked up by one key of each kind, in this order.
KEY_KINDS = (
    "in_language",
    "any_language",
    "stems",
    "plain",  # Côte d’Ivoire for Côte d'Ivoire
    "placed",  # Moscow, where ", Idaho" follows, for Moscow, Idaho
    "trimmed",  # the Boeing Co. for Boeing, and Exxon Mobil for ExxonMobil
    "short",  # Nashville for Nashville, Tennessee
    "surname",
    "acronym",
    "partial",  # Disney World for Walt Disney World
    "ending",  # 1991 Gulf War for Gulf War
    "beginning",  # Soyuz spacecraft for Soyuz, and Munich, Germany for Munich
)
NO_KEY = 0
SHORTEST_STEM, LONGEST_STEM = 3, 5  # characters
MOST_SPELLED = 1000  # characters of an anchor, since comparing two spellings takes quadratic time
MOST_NAME_WORDS = 3  # of a title that may be a person's name
MOST_PARTIAL_WORDS = 6
_ACCENTS = re.compile(r"[\u0300-\u036f]")
_LETTERS = re.compile(r"[^\W\d]+")
_QUALIFIER = re.compile(r" \([^()]*\)$")
_PLACE = re.compile(r",\s+([^\W\d_]+)(\s[^\W\d_]+)?")
_LEGAL_FORM = r"inc|incorporated|corp|corporation|co|cos|company|ltd|limited|llc|plc|group|holdings|ag|gmbh|sa|nv|jr"
_TRIMMINGS = re.compile(rf"^(?:(?:the|{'|'.join(HONORIFICS)}) )+|(?: (?:and )?(?:{_LEGAL_FORM}))+$")
_MIDDLE_INITIAL = re.compile(r"(?<=\w\w) \w \.(?= \w\w)")
_POSSESSIVE = re.compile(r" '(?: s)?$| \( \w+ \)$")  # or an acronym in parentheses
_INITIAL = re.compile(r"(?<=\b\w) \. (?=\w\b)")
_PUNCTUATION = re.compile(r"[.,'\"!&:]")


def fold(anchor: str) -> str:
    """Return the anchor without case, accents or extra space."""
    return " ".join(_ACCENTS.sub("", unicodedata.normalize("NFKD", visible(anchor).text.casefold())).split())


def spelling(anchor: str) -> str:
    """Return the anchor in small Latin letters, for comparing names across scripts."""
    return anyascii(visible(anchor).text[:MOST_SPELLED]).lower()


def unqualified(title: str) -> str:
    """Return "Bass" for "Bass (fish)"."""
    return _QUALIFIER.sub("", title)


def trimmed(plain_name: str) -> str:
    """Return a plain name without punctuation, "the", honorifics, a middle initial, a possessive or a legal form."""
    bare = _INITIAL.sub("", _MIDDLE_INITIAL.sub("", _POSSESSIVE.sub("", plain_name)))
    bare = " ".join(_PUNCTUATION.sub("", bare).split())
    return _TRIMMINGS.sub("", bare)


def acronyms(name: str) -> set[str]:
    """Return the initials of a name of several capitalized words, with and without those of its small words."""
    initials = [word[0] for word in _LETTERS.findall(name)]
    capitals = "".join(filter(str.isupper, initials))
    return {fold(capitals), fold("".join(initials))} if len(capitals) > 1 else set()


def folded_key(anchor: str) -> int:
    """Return the anchor's key in any language."""
    return _key("*", fold(anchor))


def plain_key(plain_name: str) -> int:
    """Return the key of a name that is in its plain form."""
    return xxh3_64_intdigest(f"=:{plain_name}".encode())


def title_key(title: str, language: str) -> int:
    """Return the key of a page's exact title. No mention is looked up by it."""
    return _key(f"[{language}]", title)


def stored_keys(anchor: str, language: str) -> tuple[int, ...]:
    """Return the keys that an anchor or a title is stored under: those of the first four KEY_KINDS."""
    folded, _, *keys = _forms(anchor)
    return _key(language, folded), *keys


def trimmed_key(words: Sequence[str], kind: str = "-") -> int:
    """Return the key of a trimmed name's words, which ignores spaces and a plural's s. With no words it is NO_KEY."""
    joined = "".join(words)
    return _key(kind, joined.removesuffix("s") if len(joined) > SHORTEST_STEM else joined) if joined else NO_KEY


def derived_keys(title: str, is_name: bool) -> Iterator[int]:
    """Yield the keys of an unqualified title's trimmed form, and for a name those of what it may be shortened to."""
    whole = _forms(title)[1]
    words = trimmed(whole).split()
    if words:
        yield trimmed_key(words)
    if not is_name or not words:
        return
    if " , " in whole:
        yield from filter(None, [trimmed_key(trimmed(whole.partition(" , ")[0]).split(), "<")])
        return
    if 1 < len(words) <= MOST_NAME_WORDS and title[0].isupper() and " " in title and not title.split()[-1].islower():
        yield trimmed_key(words[-1:], ">")
    if 2 < len(words) <= MOST_PARTIAL_WORDS and " " in title:
        yield from {trimmed_key(part, "…") for part in (words[1:], words[:-1], words[:2])}
    yield from (_key("^", acronym) for acronym in acronyms(title))


def lookup_keys(anchor: str, language: str, following: str = "") -> tuple[int, ...]:
    """Return a mention's key of each of KEY_KINDS, or NO_KEY. `following` is the start of the text after it."""
    whole = _forms(anchor)[1]
    words = trimmed(whole).split()
    placed = NO_KEY
    if (place := _PLACE.match(following)) and place[1][0].isupper():
        placed = plain_key(f"{whole} , {plain(place[1] + (place[2] if (place[2] or '').istitle() else ''))}")
    return (
        *stored_keys(anchor, language),
        placed,
        trimmed_key(words),
        trimmed_key(words, "<"),
        NO_KEY if anchor.islower() else trimmed_key(words, ">"),
        _key("^", "".join(words)) if anchor.isupper() else NO_KEY,
        trimmed_key(words, "…") if len(words) > 1 else NO_KEY,
        trimmed_key(words[1:]),
        trimmed_key(trimmed(whole.partition(" , ")[0]).split() if " , " in whole else words[:-1]),
    )


@lru_cache(4096)
def _forms(anchor: str) -> tuple[str, str, int, int, int]:
    """Return the folded and the plain anchor, and its keys that have no language."""
    folded, whole = fold(anchor), plain(anchor)
    stems = _LETTERS.sub(lambda word: word[0][: max(min(len(word[0]) - 1, LONGEST_STEM), SHORTEST_STEM)], folded)
    return folded, whole, _key("*", folded), _key("~", stems), plain_key(whole)


def _key(kind: str, text: str) -> int:
    return xxh3_64_intdigest(f"{kind}:{text}".encode())
