"""The constraints on each asset's tables, as dagster-pandas columns."""

from dataclasses import dataclass

import dagster as dg
import pyarrow as pa
import pyarrow.parquet as pq
from dagster_pandas import PandasColumn, create_dagster_pandas_dataframe_type

from linkdesc_assets.settings import Settings
from linkdesc_assets.store import schemas
from linkdesc_assets.store.artifacts import Artifact

ROWS_CHECKED = 5000


@dataclass(frozen=True)
class _Table:
    pattern: str
    schema: pa.Schema
    constraints: list[PandasColumn]


def _text(name: str, unique: bool = False) -> PandasColumn:
    return PandasColumn.string_column(name, non_nullable=True, unique=unique)


def _number(name: str, least: int = 1, unique: bool = False) -> PandasColumn:
    return PandasColumn.integer_column(name, min_value=least, non_nullable=True, unique=unique)


_ROWS = [_Table("rows-*.parquet", schemas.ROWS, [_text("language"), _text("page"), _text("text")])]
_MENTION = [_text("text"), _number("start", 0), _number("end")]
TABLES = {
    "sitelinks": [_Table("sitelinks.parquet", schemas.SITELINKS, [_text("site"), _text("title"), _number("item")])],
    "articles": [
        _Table("paragraphs-*.parquet", schemas.PARAGRAPHS, [_text("title"), _number("paragraph", 0), _text("text")]),
        _Table("pages-*.parquet", schemas.PAGES, [_text("title"), PandasColumn.boolean_column("disambiguation")]),
    ],
    "title_map": [_Table("titles.parquet", schemas.TITLES, [_text("title", unique=True), _number("item")])],
    "concepts": [
        _Table(
            "concepts.parquet",
            schemas.CONCEPTS,
            [_number("item", unique=True), _text("title", unique=True), _number("links"), _number("english_mentions")],
        )
    ],
    "teacher_features": [_Table("features.parquet", schemas.FEATURES, _MENTION)],
    "article_descriptions": [
        _Table("descriptions.parquet", schemas.DESCRIPTIONS, [_number("item", unique=True), _number("count")]),
        _Table("mentions.parquet", schemas.MENTION_DESCRIPTIONS, _MENTION),
        _Table("vocabulary.parquet", schemas.VOCABULARY, [PandasColumn.float_column("background", 0, 1)]),
    ],
    "train_dataset": _ROWS,
    "valid_dataset": _ROWS,
    "test_dataset": _ROWS,
    "pmi_descriptions": [_Table("descriptions.parquet", schemas.DESCRIPTIONS, [_number("item", unique=True)])],
    "qa_examples": [_Table("*.parquet", schemas.QA_EXAMPLES, [_text("id"), _text("question")])],
    "sentence_pairs": [_Table("nouns.parquet", schemas.NOUNS, [*_MENTION, _text("english_text")])],
}


def schema_faults(settings: Settings, asset: str, artifact: Artifact) -> list[str]:
    faults = []
    for table in TABLES[asset]:
        files = artifact.files(table.pattern)
        for file in files:
            if ((found := pq.read_schema(file)).names, found.types) != (table.schema.names, table.schema.types):
                faults.append(f"{file.name} has the wrong columns")
        if not files:
            faults.append(f"there is no {table.pattern}")
            continue
        names = [column.name for column in table.constraints]
        if not faults and (rows := next(pq.ParquetFile(files[0]).iter_batches(ROWS_CHECKED, columns=names), None)):
            frame_type = create_dagster_pandas_dataframe_type(asset, columns=table.constraints)
            if not (result := dg.check_dagster_type(frame_type, rows.to_pandas())).success:
                faults.append(f"{files[0].name}: {result.description}")
    return faults
