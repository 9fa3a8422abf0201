"""Aliases: which articles an anchor has named, and how often."""

import re
import unicodedata
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from anyascii import anyascii
from xxhash import xxh3_64_intdigest

from linkdesc_assets.store.schemas import ALIASES

OTHER = 0  # stands for every article outside the concepts
SENSES = 6  # looked up for each key
KINDS = 3  # of key: the anchor in its language, the anchor in any, and its stems
_ACCENTS = re.compile(r"[\u0300-\u036f]")
_WORD = re.compile(r"[^\W\d]+")


def fold(anchor: str) -> str:
    """Without case, accents or extra space: a capital letter is no evidence of a sense."""
    return " ".join(_ACCENTS.sub("", unicodedata.normalize("NFKD", anchor.casefold())).split())


def spelling(anchor: str) -> str:
    """In Latin letters, for comparing names across scripts."""
    return anyascii(anchor).lower()


def keys_of(anchor: str, language: str) -> tuple[int, int, int]:
    folded = fold(anchor)
    stems = _WORD.sub(lambda word: word[0][: max(min(len(word[0]) - 1, 5), 3)], folded)
    return _key(language, folded), _key("*", folded), _key("~", stems)


def _key(kind: str, text: str) -> int:
    return xxh3_64_intdigest(f"{kind}:{text}".encode())


def alias_table(anchors: pa.Table) -> pa.Table:
    """From rows of anchor, language, item, count and title (2 for a title, 1 for one less its qualifier)."""
    keys = np.array(list(map(keys_of, anchors["anchor"].to_pylist(), anchors["language"].to_pylist())), np.uint64)
    repeated = anchors.select(ALIASES.names[1:]).take(np.repeat(np.arange(len(anchors)), KINDS))
    return merge_aliases([repeated.add_column(0, "key", pa.array(keys.ravel()))])


def merge_aliases(tables: Sequence[pa.Table]) -> pa.Table:
    table = pa.concat_tables(table.cast(ALIASES) for table in tables)
    table = (
        table.group_by(["key", "item"]).aggregate([("count", "sum"), ("title", "max")]).rename_columns(ALIASES.names)
    )
    key, item, count, title = (column.to_numpy() for column in table.columns)
    return table.take(np.lexsort((item, -(count + 3 * title), key)))  # commonest first; a title counts as a few links


class Senses(NamedTuple):
    """Arrays of anchors × KINDS × SENSES. `items` is -1 where a key has fewer senses."""

    items: np.ndarray
    counts: np.ndarray
    titles: np.ndarray


class Aliases:
    def __init__(self, table: pa.Table) -> None:
        self.table = table
        self._keys, items, counts, titles = (column.to_numpy() for column in table.columns)
        self._senses = Senses(np.append(items, -1), np.append(counts, 0), np.append(titles, 0))

    @cached_property
    def _naming(self) -> frozenset[int]:
        return frozenset(self._keys[self._senses.items[:-1] != OTHER].tolist())

    def known(self, anchors: Sequence[str]) -> list[bool]:
        """Whether each anchor, as it is spelled, has named one of the articles."""
        return [_key("*", fold(anchor)) in self._naming for anchor in anchors]

    def look_up(self, anchors: Sequence[str], languages: Sequence[str]) -> Senses:
        keys = np.array(list(map(keys_of, anchors, languages)), np.uint64).reshape(-1, KINDS, 1)
        places = np.searchsorted(self._keys, keys) + np.arange(SENSES)
        places[places >= np.searchsorted(self._keys, keys, side="right")] = -1
        return Senses(*(column[places] for column in self._senses))
