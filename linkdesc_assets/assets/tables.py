"""The constraints on each asset's tables, and the check that every row keeps them.

dagster-pandas checks the values batch by batch, and DuckDB finds repeats, so memory does not grow with a table.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from linkdesc_assets.settings import Settings
from linkdesc_assets.store import schemas
from linkdesc_assets.store.artifacts import Artifact
from linkdesc_assets.store.files import write_file
from linkdesc_assets.store.hashing import fingerprint
from linkdesc_assets.store.sql import database

BATCH_ROWS = 65_536
READ_BUFFER_BYTES = 1 << 20  # without one, a row group's whole column is read at once


@dataclass(frozen=True)
class Column:
    """A column that has no nulls. `kind` and `bounds` choose its dagster-pandas constraints."""

    name: str
    kind: str
    bounds: tuple[int, ...] = ()  # the least value, and perhaps the greatest
    unique: bool = False


@dataclass(frozen=True)
class Table:
    """The files of an artifact that match `pattern`, taken as one table."""

    pattern: str
    schema: pa.Schema
    columns: list[Column]


def _text(name: str, unique: bool = False) -> Column:
    return Column(name, "string", unique=unique)


def _number(name: str, least: int = 1, unique: bool = False) -> Column:
    return Column(name, "integer", (least,), unique)


_ROWS = [Table("rows-*.parquet", schemas.ROWS, [_text("language"), _text("page"), _text("text")])]
_MENTION = [_text("text"), _number("start", 0), _number("end")]
TABLES = {
    "sitelinks": [Table("sitelinks.parquet", schemas.SITELINKS, [_text("site"), _text("title"), _number("item")])],
    "articles": [
        Table("paragraphs-*.parquet", schemas.PARAGRAPHS, [_text("title"), _number("paragraph", 0), _text("text")]),
        Table("pages-*.parquet", schemas.PAGES, [_text("title"), Column("disambiguation", "boolean")]),
    ],
    "title_map": [Table("titles.parquet", schemas.TITLES, [_text("title", unique=True), _number("item")])],
    "concepts": [
        Table(
            "concepts.parquet",
            schemas.CONCEPTS,
            [_number("item", unique=True), _text("title", unique=True), _number("links"), _number("english_mentions")],
        )
    ],
    "teacher_features": [Table("features.parquet", schemas.FEATURES, _MENTION)],
    "article_descriptions": [
        Table("descriptions.parquet", schemas.DESCRIPTIONS, [_number("item", unique=True), _number("count")]),
        Table("mentions.parquet", schemas.MENTION_DESCRIPTIONS, _MENTION),
        Table("vocabulary.parquet", schemas.VOCABULARY, [Column("background", "float", (0, 1))]),
    ],
    "sense_descriptions": [
        Table("descriptions.parquet", schemas.DESCRIPTIONS, [_number("item", unique=True), _number("count")]),
        Table("vocabulary.parquet", schemas.SENSE_VOCABULARY, [_text("token", unique=True), _text("kind")]),
    ],
    "train_dataset": _ROWS,
    "valid_dataset": _ROWS,
    "test_dataset": _ROWS,
    "pmi_descriptions": [Table("descriptions.parquet", schemas.DESCRIPTIONS, [_number("item", unique=True)])],
    "qa_examples": [Table("*.parquet", schemas.QA_EXAMPLES, [_text("id"), _text("question")])],
    "sentence_pairs": [Table("nouns.parquet", schemas.NOUNS, [*_MENTION, _text("english_text")])],
}


def schema_faults(settings: Settings, asset: str, artifact: Artifact) -> list[str]:
    """Return the first fault of each of an artifact's tables. Content that has passed is not read again."""
    note = settings.checksums / f"schema-{fingerprint(artifact.path)}"
    passed = fingerprint(artifact.digest, TABLES[asset]).encode()
    if note.exists() and note.read_bytes() == passed:
        return []
    note.parent.mkdir(parents=True, exist_ok=True)
    firsts = (next(_faults(settings, table, artifact.files(table.pattern)), None) for table in TABLES[asset])
    if not (faults := [fault for fault in firsts if fault]):
        write_file(note, lambda file: file.write_bytes(passed))
    return faults


def _faults(settings: Settings, table: Table, files: Sequence[Path]) -> Iterator[str]:
    """Yield a table's faults. Each search presumes that those before it found none."""
    if not files:
        yield f"there is no {table.pattern}"
    for file in files:
        schema = pq.read_schema(file)
        if (schema.names, schema.types) != (table.schema.names, table.schema.types):
            yield f"{file.name} has the wrong columns"
    for file in files:
        yield from _invalid_values(file, table.columns)
    for name in (column.name for column in table.columns if column.unique):
        with database(settings.checksums, settings.workers, checked=files) as db:
            repeated = db.sql(f'SELECT "{name}" FROM checked GROUP BY ALL HAVING count(*) > 1 LIMIT 1').fetchall()
        for (value,) in repeated:
            yield f"{table.pattern}: {name} must be unique, but {value!r} is repeated"


def _invalid_values(file: Path, columns: Sequence[Column]) -> Iterator[str]:
    import pandas as pd
    from dagster_pandas import PandasColumn
    from dagster_pandas.constraints import ColumnConstraintViolationException

    constraints: list[Any] = [
        getattr(PandasColumn, f"{column.kind}_column")(column.name, *column.bounds, non_nullable=True)
        for column in columns
    ]
    with pq.ParquetFile(file, buffer_size=READ_BUFFER_BYTES, pre_buffer=False) as reader:
        for batch in reader.iter_batches(BATCH_ROWS, columns=[column.name for column in columns]):
            frame = batch.to_pandas(types_mapper=pd.ArrowDtype)  # no string becomes a Python object
            for constraint in constraints:
                try:
                    constraint.validate(frame)
                except ColumnConstraintViolationException as violation:
                    yield f"{file.name}, column {constraint.name}: {violation.constraint_description}"
