import subprocess
import sys

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from linkdesc_assets.assets import tables
from linkdesc_assets.assets.tables import BATCH_ROWS, Column, Table, schema_faults
from linkdesc_assets.settings import load_settings
from linkdesc_assets.store.artifacts import Recipe
from linkdesc_assets.store.schemas import CONCEPTS, PAGES, PARAGRAPHS, VOCABULARY


@pytest.fixture
def settings(tmp_path):
    (config := tmp_path / "linkdesc.toml").write_text('preset = "sample"')
    return load_settings(config)


def stored(settings, **files):
    def write(out):
        for name, table in files.items():
            pq.write_table(table, out / f"{name.replace('_', '-')}.parquet")
        return {}

    return Recipe(settings.data_dir / "checked", [table.to_pydict() for table in files.values()], write).build()


def concepts(rows=BATCH_ROWS + 2, **last):
    columns = {"item": list(range(1, rows + 1)), "title": [f"T{row}" for row in range(rows)]}
    columns |= {"links": [2] * rows, "english_mentions": [2] * rows}
    for name, value in last.items():
        columns[name][-1] = value
    return pa.table(columns, schema=CONCEPTS)


@pytest.mark.parametrize(
    ("table", "fault"),
    [
        (pa.table([[1, 1], ["A", "B"], [2, 2], [2, 2]], schema=CONCEPTS), "unique"),
        (pa.table({"item": [1]}), "wrong columns"),
    ],
)
def test_a_bad_table_fails_its_check(settings, table, fault):
    [found] = schema_faults(settings, "concepts", stored(settings, concepts=table))
    assert fault in found


@pytest.mark.parametrize(
    ("last", "fault"),
    [
        ({"item": 1}, "item must be unique, but 1 is repeated"),
        ({"title": "T0"}, "title must be unique, but 'T0' is repeated"),
        ({"title": None}, "column title: No Null values"),
        ({"links": None}, "column links: No Null values"),
        ({"links": 0}, "column links: Column must have values between 1 and"),
    ],
)
def test_a_fault_in_the_last_row_is_found(settings, last, fault):
    [found] = schema_faults(settings, "concepts", stored(settings, concepts=concepts(**last)))
    assert fault in found


def test_every_file_of_every_table_is_checked(settings):
    def paragraphs(text):
        return pa.table([["A"], [0], [text], [[]]], schema=PARAGRAPHS)

    pages = pa.table([["A"], [None], [None]], schema=PAGES)
    files = {
        "paragraphs_0": paragraphs("a"),
        "paragraphs_1": PARAGRAPHS.empty_table(),
        "paragraphs_2": paragraphs(None),
    }
    faults = schema_faults(settings, "articles", stored(settings, **files, pages_0=pages))
    assert [fault.partition(":")[0] for fault in faults] == [
        "paragraphs-2.parquet, column text",
        "pages-0.parquet, column disambiguation",
    ]
    assert schema_faults(settings, "articles", stored(settings, paragraphs_0=paragraphs("a"))) == [
        "there is no pages-*.parquet"
    ]


def test_a_value_repeated_in_another_file_is_found(settings, monkeypatch):
    monkeypatch.setitem(
        tables.TABLES, "parts", [Table("*.parquet", CONCEPTS, [Column("item", "integer", unique=True)])]
    )
    artifact = stored(settings, first=concepts(1), second=concepts(1))
    assert schema_faults(settings, "parts", artifact) == ["*.parquet: item must be unique, but 1 is repeated"]


@pytest.mark.parametrize(("background", "passes"), [(0, True), (1, True), (1.5, False), (float("nan"), False)])
def test_a_background_is_a_probability(settings, background, passes):
    artifact = stored(settings, vocabulary=pa.table([[1], ["a"], [None], [background]], schema=VOCABULARY))
    faults = schema_faults(settings, "article_descriptions", artifact)
    assert any("background" in fault for fault in faults) != passes


def test_only_content_that_passed_the_same_constraints_goes_unread(settings, monkeypatch):
    good = stored(settings, concepts=concepts(3))
    assert schema_faults(settings, "concepts", good) == []
    (good.path / "concepts.parquet").unlink()
    assert schema_faults(settings, "concepts", good) == []

    bad = stored(settings, concepts=concepts(3, links=0))
    assert [len(schema_faults(settings, "concepts", bad)) for _ in range(2)] == [1, 1]

    monkeypatch.setitem(tables.TABLES, "concepts", [Table("*.parquet", CONCEPTS, [Column("links", "integer", (3,))])])
    assert len(schema_faults(settings, "concepts", stored(settings, concepts=concepts(3)))) == 1


def test_the_definitions_load_neither_dagster_pandas_nor_torch():
    code = "import sys, linkdesc_assets.definitions; print({'dagster_pandas', 'torch'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
