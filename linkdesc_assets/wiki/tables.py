"""Pages as Arrow tables, and tables as numbered Parquet files."""

from collections.abc import Sequence
from itertools import chain
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from linkdesc_assets.store.schemas import PAGES, PARAGRAPHS
from linkdesc_assets.wiki.pages import Page

ROW_GROUP_BYTES = 4 << 20
ROW_GROUPS_PER_FILE = 128


def page_table(pages: Sequence[Page]) -> pa.Table:
    """Return a table with a row for each page."""
    return pa.table({name: [getattr(page, name) for page in pages] for name in PAGES.names}, schema=PAGES)


def paragraph_table(pages: Sequence[Page]) -> pa.Table:
    """Return a table with a row for each paragraph, whose links' offsets count from the paragraph's start."""
    articles = [page.prose for page in pages if page.prose]
    by_article = [prose.text.split("\n") for prose in articles]
    texts = list(chain.from_iterable(by_article))
    # Offsets are first counted as if all the articles were one text.
    paragraph_starts = np.cumsum([0, *(len(text) + 1 for text in texts)])
    article_starts = np.cumsum([0, *(len(prose.text) + 1 for prose in articles)])[:-1]
    shifts = np.repeat(article_starts, np.array([len(prose.starts) for prose in articles], int))
    starts = np.fromiter(chain.from_iterable(prose.starts for prose in articles), int) + shifts
    ends = np.fromiter(chain.from_iterable(prose.ends for prose in articles), int) + shifts
    first_links = np.searchsorted(starts, paragraph_starts)
    origins = np.repeat(paragraph_starts[:-1], np.diff(first_links))
    targets = pa.array(list(chain.from_iterable(prose.targets for prose in articles)), pa.string())
    links = pa.StructArray.from_arrays(
        [pa.array(starts - origins, pa.int32()), pa.array(ends - origins, pa.int32()), targets],
        type=PARAGRAPHS.field("links").type.value_type,
    )
    titles = [page.title for page in pages if page.prose]
    columns = {
        "title": [title for title, lines in zip(titles, by_article, strict=True) for _ in lines],
        "paragraph": [number for lines in by_article for number in range(len(lines))],
        "text": texts,
        "links": pa.ListArray.from_arrays(pa.array(first_links, pa.int32()), links),
    }
    return pa.table(columns, schema=PARAGRAPHS)


class ShardWriter:
    """Writes `<name>-00000.parquet` and on, always at least one, in row groups of a few MB."""

    def __init__(self, folder: Path, name: str, schema: pa.Schema) -> None:
        self._folder = folder
        self._name = name
        self._schema = schema
        self._pending: list[pa.Table] = []
        self._pending_bytes = self._groups = 0
        self._writer = self._open()

    def write(self, table: pa.Table) -> None:
        """Add rows, which are written once they fill a row group."""
        self._pending.append(table)
        self._pending_bytes += table.nbytes
        if self._pending_bytes >= ROW_GROUP_BYTES:
            self._flush()

    def close(self) -> None:
        """Write the remaining rows, and finish the last file."""
        self._flush()
        self._writer.close()

    def _open(self) -> pq.ParquetWriter:
        path = self._folder / f"{self._name}-{self._groups // ROW_GROUPS_PER_FILE:05}.parquet"
        return pq.ParquetWriter(
            path, self._schema, compression="zstd", use_dictionary=["title"], write_statistics=False
        )

    def _flush(self) -> None:
        if any(self._pending):
            if self._groups and self._groups % ROW_GROUPS_PER_FILE == 0:
                self._writer.close()
                self._writer = self._open()
            self._writer.write_table(pa.concat_tables(self._pending))
            self._groups += 1
        self._pending, self._pending_bytes = [], 0
