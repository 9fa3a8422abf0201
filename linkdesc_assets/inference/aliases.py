"""Aliases: which articles a name has stood for, and how often."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa

from linkdesc_assets.inference.keys import stored_keys
from linkdesc_assets.store.schemas import ALIASES

OTHER = 0  # stands for a disambiguation page; in format 1, for every article outside the concepts
SENSES = 6  # looked up for each key
# The column `title` grades how an anchor matches the article's title. It is 0 for an anchor that only links have.
EXACT_TITLE = 2
UNQUALIFIED_TITLE = 1  # "Bass" for "Bass (fish)"
LINKS_PER_TITLE_GRADE = 3  # what each grade is worth when senses are ranked


def keyed(anchors: pa.Table) -> pa.Table:
    """Return a row of ALIASES for each key of each row of anchor, language, item, count and title."""
    keys = np.array(
        list(map(stored_keys, anchors["anchor"].to_pylist(), anchors["language"].to_pylist(), strict=True)), np.uint64
    )
    repeated = anchors.select(ALIASES.names[1:]).take(np.repeat(np.arange(len(anchors)), keys.shape[-1]))
    return repeated.add_column(0, "key", pa.array(keys.ravel())).cast(ALIASES)


def merge_aliases(tables: Sequence[pa.Table]) -> pa.Table:
    """Return one table with a row for each key and item. It is sorted by key, with the commonest sense first."""
    table = pa.concat_tables(tables).group_by(["key", "item"]).aggregate([("count", "sum"), ("title", "max")])
    table = table.rename_columns(ALIASES.names)
    key, item, count, title = (column.to_numpy() for column in table.columns)
    return table.take(np.lexsort((item, -(count + LINKS_PER_TITLE_GRADE * title), key)))


class Senses(NamedTuple):
    """Each array has the shape of the keys, and then an axis of senses. `items` is -1 where a key has fewer."""

    items: np.ndarray
    counts: np.ndarray
    titles: np.ndarray


class Aliases(NamedTuple):
    """These are the columns of a table in the order of `merge_aliases`."""

    keys: np.ndarray
    items: np.ndarray
    counts: np.ndarray
    titles: np.ndarray

    @classmethod
    def of(cls, table: pa.Table) -> Self:
        """Return the aliases in a table."""
        return cls(*(column.to_numpy() for column in table.columns))

    def find(self, keys: np.ndarray, count: int) -> Senses:
        """Return the `count` commonest senses of each key."""
        rows = np.searchsorted(self.keys, keys)[..., None] + np.arange(count)
        found = (rows < len(self.keys)) & (self.keys.take(rows, mode="clip") == keys[..., None])
        senses = Senses(np.full(rows.shape, -1), np.zeros(rows.shape, int), np.zeros(rows.shape, int))
        for out, column in zip(senses, self[1:], strict=True):
            out[found] = column[rows[found]]
        return senses
