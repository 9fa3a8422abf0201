"""The words of a text in any script, and their plain forms, in which typographic variants are equal."""

import unicodedata
from collections.abc import Callable
from functools import cache, lru_cache

import regex

from linkdesc_assets.text.spans import UNSPACED
from linkdesc_assets.text.visible import Span, visible

# Korean has spaces, but joins its particles to a name.
_BY_CHARACTER = rf"{UNSPACED}\p{{Hangul}}"
_WORD = regex.compile(
    rf"(?=[{_BY_CHARACTER}])\X|[\p{{L}}\p{{N}}--[{_BY_CHARACTER}]][\p{{L}}\p{{N}}\p{{M}}--[{_BY_CHARACTER}]]*|\S",
    regex.V1,
)
# Accents, the vowels of Hebrew and Arabic, variation selectors and dashes.
_OPTIONAL = regex.compile(r"[\u0300-\u036f\u0591-\u05c7\u0640\u064b-\u065f\u0670\ufe00-\ufe0f\p{Dash}・·]")
_QUOTES = str.maketrans(dict.fromkeys("’‘ʼʻ`׳", "'") | dict.fromkeys("“”„«»״", '"'))
_HAN = regex.compile(r"\p{Han}")


def word_spans(text: str, start: int = 0, end: int | None = None) -> list[Span]:
    """Return the offsets of the words. A punctuation mark is a word, as is each character of an unspaced script."""
    return [word.span() for word in _WORD.finditer(text, start, end)]


@lru_cache(1 << 16)
def plain_word(word: str) -> str:
    """Return the word without case or accents, and Chinese in simplified characters. A dash becomes nothing."""
    word = _OPTIONAL.sub("", unicodedata.normalize("NFKD", word.casefold())).translate(_QUOTES)
    return _simplifier()(word) if _HAN.match(word) else word


def plain(name: str) -> str:
    """Return the plain forms of a name's words, with a space between each two."""
    return " ".join(filter(None, map(plain_word, _WORD.findall(visible(name).text))))


def is_caseless(word: str) -> bool:
    """Return whether the word has no letter with a capital and a small form."""
    return word.lower() == word.upper()


@cache
def _simplifier() -> Callable[[str], str]:
    from opencc import OpenCC

    return OpenCC("t2s.json").convert
