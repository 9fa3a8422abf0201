"""Aliases: which articles an anchor has named, and how often."""

import re
import unicodedata
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from anyascii import anyascii
from xxhash import xxh3_64_intdigest

from linkdesc_assets.store.schemas import ALIASES
from linkdesc_assets.text.visible import visible

OTHER = 0  # stands for every article outside the concepts
SENSES = 6  # looked up for each key
KEY_KINDS = ("in_language", "any_language", "stems")  # an anchor has one key of each kind, in this order
ANY_LANGUAGE = KEY_KINDS.index("any_language")
# The column `title` grades how an anchor matches the article's title. It is 0 for an anchor that only links have.
EXACT_TITLE = 2
UNQUALIFIED_TITLE = 1  # "Bass" for "Bass (fish)"
LINKS_PER_TITLE_GRADE = 3  # what each grade is worth when senses are ranked
SHORTEST_STEM, LONGEST_STEM = 3, 5  # characters
MOST_SPELLED = 1000  # characters of an anchor, since comparing two spellings takes quadratic time
_ACCENTS = re.compile(r"[\u0300-\u036f]")
_WORD = re.compile(r"[^\W\d]+")


def fold(anchor: str) -> str:
    """Return the anchor without case, accents or extra space: a capital letter is no evidence of a sense."""
    return " ".join(_ACCENTS.sub("", unicodedata.normalize("NFKD", visible(anchor).text.casefold())).split())


def spelling(anchor: str) -> str:
    """Return the anchor in small Latin letters, for comparing names across scripts."""
    return anyascii(visible(anchor).text[:MOST_SPELLED]).lower()


def keys_of(anchor: str, language: str) -> tuple[int, int, int]:
    """Return the anchor's hash for each of KEY_KINDS."""
    folded = fold(anchor)
    stems = _WORD.sub(lambda word: word[0][: max(min(len(word[0]) - 1, LONGEST_STEM), SHORTEST_STEM)], folded)
    return _key(language, folded), _key("*", folded), _key("~", stems)


def _key(kind: str, text: str) -> int:
    return xxh3_64_intdigest(f"{kind}:{text}".encode())


def alias_table(anchors: pa.Table) -> pa.Table:
    """Return the table of aliases for rows of anchor, language, item, count and title."""
    keys = np.array(list(map(keys_of, anchors["anchor"].to_pylist(), anchors["language"].to_pylist())), np.uint64)
    repeated = anchors.select(ALIASES.names[1:]).take(np.repeat(np.arange(len(anchors)), len(KEY_KINDS)))
    return merge_aliases([repeated.add_column(0, "key", pa.array(keys.ravel()))])


def merge_aliases(tables: Sequence[pa.Table]) -> pa.Table:
    """Return one table with a row for each key and item. It is sorted by key, with the commonest sense first."""
    table = pa.concat_tables(table.cast(ALIASES) for table in tables)
    table = (
        table.group_by(["key", "item"]).aggregate([("count", "sum"), ("title", "max")]).rename_columns(ALIASES.names)
    )
    key, item, count, title = (column.to_numpy() for column in table.columns)
    return table.take(np.lexsort((item, -(count + LINKS_PER_TITLE_GRADE * title), key)))


class Senses(NamedTuple):
    """Each array is anchors × KEY_KINDS × SENSES. `items` is -1 where a key has fewer senses."""

    items: np.ndarray
    counts: np.ndarray
    titles: np.ndarray


class Aliases:
    """Looks anchors up in a table from `merge_aliases`."""

    def __init__(self, table: pa.Table) -> None:
        self.table = table.combine_chunks()
        self._keys, *self._senses = (column.to_numpy() for column in self.table.columns)

    def known(self, anchors: Sequence[str]) -> np.ndarray:
        """Return whether each anchor, as it is spelled, has named one of the articles."""
        keys = np.array([_key("*", fold(anchor)) for anchor in anchors], np.uint64)
        return self._find(keys, 2).items.max(1) > OTHER  # of a key's senses, at most one is OTHER

    def look_up(self, anchors: Sequence[str], languages: Sequence[str]) -> Senses:
        """Return the commonest senses of each anchor. A language is "" when it is unknown."""
        keys = np.array(list(map(keys_of, anchors, languages)), np.uint64)
        return self._find(keys.reshape(-1, len(KEY_KINDS)), SENSES)

    def _find(self, keys: np.ndarray, count: int) -> Senses:
        rows = np.searchsorted(self._keys, keys)[..., None] + np.arange(count)
        found = (rows < len(self._keys)) & (self._keys.take(rows, mode="clip") == keys[..., None])
        pairs = zip(self._senses, (-1, 0, 0), strict=True)
        return Senses(*(np.where(found, column.take(rows, mode="clip"), absent) for column, absent in pairs))
