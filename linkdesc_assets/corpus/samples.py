"""Samples of the datasets' rows, chosen by hash, and small enough for memory whatever the corpus."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from linkdesc_assets.corpus.examples import Pool, Row, rows_of
from linkdesc_assets.errors import LinkdescError
from linkdesc_assets.settings.sections import DescriptionSettings, TrainingSettings
from linkdesc_assets.store.schemas import MENTION_DESCRIPTIONS
from linkdesc_assets.store.sql import database, scan

MOST_A_CONCEPT = 64  # mentions held in memory
HELD_OUT_ROWS = 400  # that pick the checkpoint
MENTIONS_OF_OTHERS = 10

# A row is known by its place, so that sorting and joining never carry its text.
_NUMBERED = "SELECT (file_index::BIGINT << 32) + file_row_number AS id, *"
_LINKS = """
    SELECT id, language, page, span.item, span.item IN (FROM known) AS concept,
        lower(text[span.start + 1 : span."end"]) AS anchor, place,
        stable_hash(page || span.start || length(text)) AS luck
    FROM (SELECT *, unnest(spans) AS span, generate_subscripts(spans, 1) - 1 AS place FROM numbered)
    WHERE span.item NOT NULL
"""


class Corpus:
    """One split's dataset files, and the file of the concepts that a model is to know."""

    def __init__(self, files: Sequence[Path], concepts: Path, scratch: Path, workers: int) -> None:
        self.files, self.concepts, self.scratch, self.workers = files, concepts, scratch, workers

    def query(self, sql: str, **views: Sequence[Path] | pa.Table) -> pa.Table:
        """Run SQL that can read `numbered` (the rows), `links` (their spans with an item) and `known` (concepts)."""
        with database(self.scratch, self.workers, concepts=[self.concepts], **views) as db:
            db.execute("CREATE TABLE known AS SELECT item FROM concepts")
            numbered = f"{_NUMBERED} FROM {scan(self.files)}"
            prefix = f"WITH numbered AS NOT MATERIALIZED ({numbered}), links AS NOT MATERIALIZED ({_LINKS})"
            return db.sql(f"{prefix} FROM ({sql})").to_arrow_table()

    def sample(self, per_language: int, concepts_only: bool = False) -> list[Row]:
        """The same number of rows from each language, or all that it has."""
        wanted = "id IN (SELECT id FROM links WHERE concept)" if concepts_only else "true"
        table = self.query(f"""
            SELECT text, spans, language, page FROM numbered SEMI JOIN (
                SELECT unnest(min_by(id, stable_hash(text), {per_language})) AS id
                FROM numbered WHERE {wanted} GROUP BY language
            ) USING (id) ORDER BY language, stable_hash(text), id
        """)
        return rows_of(table)

    def linking_to(self, items: np.ndarray, count: int, pages: Path | None) -> list[Row]:
        """Rows with a link to one of the items, from the `pages` (a file of language and page) or from any."""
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
        """Rows for each concept, and a few for each item in `also`, from as many languages and anchors as it has.

        The span that a row was chosen for is `place` in its spans.
        """
        return self.query(
            f"""
            WITH by_anchor AS (
                SELECT item, concept, language, unnest(min_by((id, place, luck), luck, {per_concept})) AS link,
                    generate_subscripts(min_by(id, luck, {per_concept}), 1) AS nth, count(*) AS uses
                FROM links WHERE concept OR item IN (FROM also_wanted)
                GROUP BY item, concept, language, anchor
            ),
            by_language AS (
                SELECT *, row_number() OVER (PARTITION BY item, language ORDER BY nth / sqrt(uses), link[3], link) turn
                FROM by_anchor
            ),
            chosen AS (
                SELECT item, link[1] AS id, link[2] AS place FROM by_language
                QUALIFY row_number() OVER (PARTITION BY item ORDER BY turn, language != 'en', link[3], link)
                    <= if(concept, {per_concept}, {MENTIONS_OF_OTHERS})
            )
            SELECT item, place, text, spans, language, page FROM chosen JOIN numbered USING (id)
            ORDER BY item, id, place
        """,
            also_wanted=pa.table({"item": pa.array(also, pa.int64())}),
        )

    def homonyms(self, most: int) -> np.ndarray:
        """Pairs of items that share an anchor, each with two or more links by it."""
        table = self.query(f"""
            WITH senses AS (
                SELECT language, anchor, item, count(*) AS uses FROM links GROUP BY 1, 2, 3 HAVING uses >= 2
                QUALIFY row_number() OVER (PARTITION BY language, anchor ORDER BY uses DESC, item) <= 4
            )
            SELECT a.item AS first, b.item AS second FROM senses a JOIN senses b USING (language, anchor)
            WHERE a.item < b.item GROUP BY ALL ORDER BY sum(least(a.uses, b.uses)) DESC, first, second LIMIT {most}
        """)
        return _pairs(table)

    def companions(self, most: int) -> np.ndarray:
        """Pairs of items outside the concepts that stand side by side in a row, each linked in several languages."""
        table = self.query(f"""
            WITH shared AS (
                SELECT item FROM links WHERE NOT concept GROUP BY item HAVING min(language) != max(language)
            ),
            adjacent AS (
                SELECT item, lead(item) OVER (PARTITION BY id ORDER BY place) AS next
                FROM links SEMI JOIN shared USING (item)
            )
            SELECT item, min_by(next, stable_hash(item || ' ' || next)) FROM adjacent WHERE next != item
            GROUP BY item ORDER BY stable_hash(item::VARCHAR) LIMIT {most}
        """)
        return _pairs(table)


class Inputs(NamedTuple):
    """All that an experiment learns from."""

    training: Corpus
    validation: Corpus
    descriptions: Path
    titles: Mapping[str, Path]
    pairs: Mapping[str, Path]
    description_settings: DescriptionSettings

    def pool(self, concepts: int, settings: TrainingSettings) -> Pool:
        if not (held_out := self.validation.sample(-(-HELD_OUT_ROWS // len(self.titles)), concepts_only=True)):
            raise LinkdescError("no validation page links to a concept: read more pages, or raise datasets.holdout")
        homonyms, others = self.training.homonyms(concepts), self.training.companions(2 * concepts)
        per_concept = min(max(3 * settings.steps * settings.batch // concepts, 8), MOST_A_CONCEPT)
        words = MENTION_DESCRIPTIONS.empty_table()
        if settings.targets == "teacher":
            words = pq.read_table(self.descriptions / "mentions.parquet", filters=pc.field("item").is_null())
        return Pool(
            self.training.mentions(per_concept, np.union1d(homonyms, others)), homonyms, others, words, held_out
        )


def _pairs(table: pa.Table) -> np.ndarray:
    return np.column_stack([column.to_numpy() for column in table.columns])
