"""Asset checks: each table's schema, that sources were read and links resolve, and that no model has collapsed."""

from collections.abc import Mapping
from dataclasses import dataclass

import dagster as dg
import pyarrow as pa
import pyarrow.parquet as pq
from dagster_pandas import PandasColumn, create_dagster_pandas_dataframe_type

from linkdesc_assets.stages.graph import SOURCES
from linkdesc_assets.stages.models import faults_of
from linkdesc_assets.store import schemas
from linkdesc_assets.store.artifacts import Artifact

SOURCES_READ = "sources_read"
ROWS_CHECKED = 5000
LEAST_RESOLVED = 0.3  # a whole Wikipedia resolves most links; under this, the sitelinks are for another wiki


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
_TABLES = {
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


def specs(asset: str) -> list[dg.AssetCheckSpec]:
    if asset == "trained_model":
        text = "On validation links, each model beats one constant answer and gives different spans different answers."
        return [dg.AssetCheckSpec("not_collapsed", asset=asset, description=text)]
    found = []
    if asset in (*SOURCES, "published_model"):
        # It blocks only at the end, where that fails the run and holds up nothing.
        text = "Every source could be read. Where one could not, its last good snapshot stands in."
        found.append(dg.AssetCheckSpec(SOURCES_READ, asset=asset, blocking=asset not in SOURCES, description=text))
    if asset in _TABLES:
        text = f"Every file has the right columns and types, and the first {ROWS_CHECKED:,} rows have valid values."
        found.append(dg.AssetCheckSpec("schema", asset=asset, blocking=True, description=text))
    if asset == "title_map":
        text = f"At least {LEAST_RESOLVED:.0%} of each language's links lead to a Wikidata item."
        found.append(dg.AssetCheckSpec("links_resolve", asset=asset, description=text))
    return found


def results(asset: str, artifacts: Mapping[str, Artifact], failures: Mapping[str, str]) -> list[dg.AssetCheckResult]:
    """`failures` are the sources that could not be read."""
    found = []
    for spec in specs(asset):
        if spec.name == SOURCES_READ:
            problems = [f"{source}: {reason}" for source, reason in failures.items()]
        else:
            check = _CHECKS[spec.name]
            problems = [f"{key or asset}: {fault}" for key, own in artifacts.items() for fault in check(asset, own)]
        severity = dg.AssetCheckSeverity.WARN if spec.name == "links_resolve" else dg.AssetCheckSeverity.ERROR
        description = "; ".join(problems) or f"Passed for {', '.join(key or asset for key in artifacts)}."
        found.append(
            dg.AssetCheckResult(
                asset_key=asset, check_name=spec.name, passed=not problems, severity=severity, description=description
            )
        )
    return found


def schema_faults(asset: str, artifact: Artifact) -> list[str]:
    faults = []
    for table in _TABLES[asset]:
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


def _unresolved(asset: str, artifact: Artifact) -> list[str]:
    share = artifact.info["share_of_links_resolved"]
    return [f"only {share:.0%} of the links lead to a Wikidata item"] if share < LEAST_RESOLVED else []


_CHECKS = {
    "schema": schema_faults,
    "links_resolve": _unresolved,
    "not_collapsed": lambda asset, artifact: [f"it {fault}" for fault in faults_of(artifact)],
}
