"""Samples of the datasets' rows, chosen by hash, and small enough for memory whatever the corpus."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import duckdb
import numpy as np
import pyarrow as pa

from linkdesc_assets.corpus.examples import Row, rows_of
from linkdesc_assets.store.sql import database, scan

MENTIONS_OF_OTHERS = 10

# A row is known by its position, so that sorting and joining never carry its text.
_NUMBERED = "SELECT (file_index::BIGINT << 32) + file_row_number AS id, *"
_LINKS = """
    SELECT id, language, page, span.item, span.item IN (FROM known) AS concept,
        lower(text[span.start + 1 : span."end"]) AS anchor, span_index,
        stable_hash(page || span.start || length(text)) AS draw
    FROM (SELECT *, unnest(spans) AS span, generate_subscripts(spans, 1) - 1 AS span_index FROM numbered)
    WHERE span.item NOT NULL
"""


class Corpus:
    """A corpus queries one split's dataset files, beside the file of the concepts that a model is to know."""

    def __init__(self, files: Sequence[Path], concepts: Path, scratch: Path, workers: int) -> None:
        self.files = files
        self.concepts = concepts
        self.scratch = scratch
        self.workers = workers

    @contextmanager
    def connect(self, **views: Sequence[Path] | pa.Table) -> Iterator[duckdb.DuckDBPyConnection]:
        """Yield a database with `numbered` (rows), `links` (spans with an item) and `known` (concepts)."""
        with database(self.scratch, self.workers, concepts=[self.concepts], **views) as db:
            db.execute("CREATE TABLE known AS SELECT item FROM concepts")
            db.execute(f"CREATE VIEW numbered AS {_NUMBERED} FROM {scan(self.files)}")
            db.execute(f"CREATE VIEW links AS {_LINKS}")
            yield db

    def query(self, sql: str, **views: Sequence[Path] | pa.Table) -> pa.Table:
        """Return the result of SQL over the database of `connect`."""
        with self.connect(**views) as db:
            return db.sql(sql).to_arrow_table()

    def sample(self, per_language: int, concepts_only: bool = False) -> list[Row]:
        """Return the same number of rows from each language, or all that it has."""
        return rows_of(self.sample_table(per_language, concepts_only))

    def sample_table(self, per_language: int, concepts_only: bool = False) -> pa.Table:
        """Return the rows of `sample` as a table."""
        wanted = "id IN (SELECT id FROM links WHERE concept)" if concepts_only else "true"
        return self.query(f"""
            SELECT text, spans, language, page FROM numbered SEMI JOIN (
                SELECT unnest(min_by(id, stable_hash(text), {per_language})) AS id
                FROM numbered WHERE {wanted} GROUP BY language
            ) USING (id) ORDER BY language, stable_hash(text), id
        """)

    def linking_to(self, items: np.ndarray, count: int, pages: Path | None) -> list[Row]:
        """Return rows that link to one of the items, from the `pages` (a file of language and page) or from any."""
        table = self.query(
            f"""
            SELECT text, spans, language, page FROM numbered
            SEMI JOIN (FROM links SEMI JOIN wanted USING (item)) USING (id)
            {"SEMI JOIN pages USING (language, page)" if pages else ""} ORDER BY stable_hash(text), id LIMIT {count}
            """,
            wanted=pa.table({"item": items}),
            **({"pages": [pages]} if pages else {}),
        )
        return rows_of(table)

    def mentions(self, per_concept: int, also: Sequence[int] | np.ndarray = ()) -> pa.Table:
        """Return rows for each concept, and a few for each item in `also`, varied in language and anchor.

        The span that a row was chosen for has its index in the column `span_index`.
        """
        return self.query(
            f"""
            WITH by_anchor AS (
                SELECT item, concept, language, id, span_index, draw,
                    row_number() OVER (same ORDER BY draw, id, span_index) AS nth, count(*) OVER same AS uses
                FROM links WHERE concept OR item IN (FROM also_wanted)
                WINDOW same AS (PARTITION BY item, language, anchor) QUALIFY nth <= {per_concept}
            ),
            by_language AS (
                SELECT *, row_number() OVER (
                    PARTITION BY item, language ORDER BY nth / sqrt(uses), draw, id, span_index) AS turn
                FROM by_anchor
            ),
            chosen AS (
                SELECT item, id, span_index FROM by_language
                QUALIFY row_number() OVER (PARTITION BY item ORDER BY turn, language != 'en', draw, id, span_index)
                    <= if(concept, {per_concept}, {MENTIONS_OF_OTHERS})
            )
            SELECT item, span_index, text, spans, language, page
            FROM chosen JOIN numbered USING (id) ORDER BY item, id, span_index
        """,
            also_wanted=pa.table({"item": pa.array(also, pa.int64())}),
        )

    def homonyms(self, most: int) -> pa.Table:
        """Return pairs of items that share an anchor, each with two or more links by it."""
        return self.query(f"""
            WITH senses AS (
                SELECT language, anchor, item, count(*) AS uses FROM links GROUP BY 1, 2, 3 HAVING uses >= 2
                QUALIFY row_number() OVER (PARTITION BY language, anchor ORDER BY uses DESC, item) <= 4
            )
            SELECT a.item AS first, b.item AS second FROM senses a JOIN senses b USING (language, anchor)
            WHERE a.item < b.item GROUP BY ALL ORDER BY sum(least(a.uses, b.uses)) DESC, first, second LIMIT {most}
        """)

    def companions(self, most: int) -> pa.Table:
        """Return pairs of items outside the concepts that are adjacent in a row, each linked in several languages."""
        return self.query(f"""
            WITH shared AS (
                SELECT item FROM links WHERE NOT concept GROUP BY item HAVING min(language) != max(language)
            ),
            adjacent AS (
                SELECT item, lead(item) OVER (PARTITION BY id ORDER BY span_index) AS next
                FROM links SEMI JOIN shared USING (item)
            )
            SELECT item AS first, min_by(next, stable_hash(item || ' ' || next)) AS second
            FROM adjacent WHERE next != item GROUP BY item ORDER BY stable_hash(item::VARCHAR) LIMIT {most}
        """)
