"""The datasets' rows in memory."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from linkdesc_assets.text.spans import Marked, Mention

NO_ITEM = -1


class Row(NamedTuple):
    text: str
    spans: list[tuple[int, int]]
    items: list[int]
    language: str
    page: str = ""

    @property
    def marked(self) -> Marked:
        """Return the text with its spans."""
        return Marked(self.text, self.spans)


def rows_of(table: pa.Table) -> list[Row]:
    """Return a table's rows."""
    columns = table.select(["text", "spans", "language", "page"]).to_pydict().values()
    return [
        Row(text, [(span["start"], span["end"]) for span in spans], [span["item"] or NO_ITEM for span in spans], *rest)
        for text, spans, *rest in zip(*columns, strict=True)
    ]


def items_of(rows: Sequence[Row]) -> np.ndarray:
    """Return the item of each span, row after row."""
    return np.array([item for row in rows for item in row.items], np.int64)


def mentions_of(rows: Sequence[Row]) -> list[Mention]:
    """Return each span as a mention, row after row."""
    return [mention for row in rows for mention in row.marked.mentions()]


def languages_of(rows: Sequence[Row]) -> list[str]:
    """Return the language of each span, row after row."""
    return [row.language for row in rows for _ in row.spans]
