"""Tables in and out, and the files that spreadsheets save."""

import csv
import datetime
import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from linkdesc_assets import LinkdescError
from linkdesc_assets.serving.tables import TableJob
from linkdesc_assets.text.tables import read_table

CLEAN = 'id,text,note\n007,"In [[Paris]],\nand ""[[Vienna]]"".",a\n008,,b\n009,[[Gold]] is dear.,c\n'


def described(describer, source, suffix=".jsonl", **options):
    output = source.with_name(f"out{suffix}")
    TableJob(source, "text", output, False).describe(describer, True, words=2, **options)
    return [json.loads(line) for line in output.read_bytes().splitlines()] if suffix == ".jsonl" else output


def written(path, text, encoding="utf-8"):
    path.write_bytes(text.encode(encoding, "surrogateescape"))
    return path


def test_each_mention_is_a_row_beside_the_other_columns(describer, tmp_path):
    rows = described(describer, written(tmp_path / "a.csv", CLEAN))
    assert [(row["row"], row["id"], row["note"], row["mention"], row["link_title"]) for row in rows] == [
        (1, "007", "a", "Paris", "Paris"),
        (1, "007", "a", "Vienna", "Vienna"),
        (2, "008", "b", None, None),
        (3, "009", "c", "Gold", "Gold"),
    ]
    cell = 'In [[Paris]],\nand "[[Vienna]]".'
    assert [cell[row["mention_start"] : row["mention_end"]] for row in rows[:2]] == ["Paris", "Vienna"]
    assert rows[0]["mention_words"] == [
        word["word"] for word in describer.describe(cell, words=2)["mentions"][0]["words"]
    ]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("B.CSV", "\ufeff" + CLEAN.replace("\n", "\r\n")),
        ("b.csv", "\n" + CLEAN.replace("text", " TEXT ").replace("008", "\n,,\n008") + ",,\n\n"),
        ("b.csv", CLEAN.replace("\n", "\r")),
        ("b.csv", CLEAN.replace(",", ";").replace("]];", "]],")),
        ("b.csv", "sep=,\n" + CLEAN.replace("note", "note,,").replace(",c", ",c,,").rstrip()),
        ("b.tsv", CLEAN.replace(",", "\t").replace("]]\t", "]],")),
    ],
)
def test_a_table_as_a_spreadsheet_saves_it_gives_the_same(describer, tmp_path, name, text):
    assert described(describer, written(tmp_path / name, text)) == described(
        describer, written(tmp_path / "a.csv", CLEAN)
    )


@settings(max_examples=150, derandomize=True, deadline=None, database=None)
@given(st.lists(st.lists(st.text(' a,;"\t\n\\é'), min_size=2, max_size=2)), st.sampled_from(",;\t"))
def test_whatever_the_csv_module_writes_is_read_back(tmp_path_factory, rows, delimiter):
    with (path := tmp_path_factory.getbasetemp() / "any.csv").open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, delimiter=delimiter).writerows([["x", "y"], *rows])
    assert [list(row.cells.values()) for row in read_table(path).rows] == [row for row in rows if "".join(row).strip()]


def test_bad_rows_are_reported_and_the_rest_are_kept(describer, tmp_path, capsys):
    lines = ["id,text", "1,[[Paris", '2,"open [[Paris]]', "3,[[Paris]]", "4,a,b", "", "5,caf\udce9", "6,[[Vienna]]"]
    with pytest.raises(LinkdescError, match="4 of 6 rows were bad"):
        described(describer, written(tmp_path / "a.csv", "\n".join(lines)))
    assert [json.loads(line)["id"] for line in (tmp_path / "out.jsonl").read_text().splitlines()] == ["3", "6"]
    reported = capsys.readouterr().err
    for message in (
        "row 1 (line 2): unbalanced",
        "row 2 (line 3): a cell's",
        "row 4 (line 5): it has 3",
        "row 5 (line 7)",
    ):
        assert message in reported


def test_no_text_becomes_a_formula(describer, tmp_path):
    cells = ["=1+1", "+cmd", "-2+3", "@SUM(A1)", "\t=1", " =1", "-5.5", "a=b"]
    source = written(tmp_path / "a.jsonl", "\n".join(json.dumps({"=h": cell, "text": "[[=A1]]"}) for cell in cells))
    rows = list(csv.DictReader(described(describer, source, ".csv").open(newline="")))
    assert [row["'=h"] for row in rows] == [*(f"'{cell}" for cell in cells[:-2]), *cells[-2:]]
    assert rows[0]["mention"] == "'=A1"


def test_types_and_late_columns_reach_parquet(describer, tmp_path):
    table = pa.table({"day": [datetime.date(2020, 1, 2)], "text": ["[[Paris]]"], "mention": pa.array([1], pa.int8())})
    pq.write_table(table, tmp_path / "a.parquet")
    out = pq.read_table(described(describer, tmp_path / "a.parquet", ".parquet", candidates=2))
    assert out.select(["day", "mention"]) == table.select(["day", "mention"]) and out["mention_"].to_pylist() == [
        "Paris"
    ]
    assert out["link_candidates"][0].as_py()[0]["title"] == "Paris"
    lines = ['{"n": 1, "text": ""}'] * 1100 + ['{"n": 2.5, "text": "", "late": {"a": 1}}']
    out = pq.read_table(described(describer, written(tmp_path / "a.jsonl", "\n".join(lines)), ".parquet"))
    assert (out["n"][-1].as_py(), out["late"][-1].as_py(), len(out)) == (2.5, '{"a":1}', 1101)


@pytest.mark.parametrize(
    ("text", "encoding", "output", "message"),
    [
        ("id,body\n1,a", "utf-8", "b.csv", "no column 'text'. Its columns are 'id', 'body'"),
        (CLEAN, "utf-16", "b.csv", "save it as UTF-8"),
        ("", "utf-8", "b.csv", "is empty"),
        ("text,text\n", "utf-8", "b.csv", "two columns are named 'text'"),
        (CLEAN, "utf-8", "a.csv", "is the input too"),
        (CLEAN, "utf-8", "b.xlsx", "must end in one of"),
        (CLEAN, "utf-8", "absent/b.csv", "its folder does not exist"),
    ],
)
def test_a_wrong_file_is_refused_before_any_work(tmp_path, text, encoding, output, message):
    with pytest.raises(LinkdescError, match=message):
        TableJob(written(tmp_path / "a.csv", text, encoding), "text", tmp_path / output, False)


def test_the_commands_read_tables(built, tmp_path):
    source = written(tmp_path / "a.csv", "id,Text\n1,In [[Paris]].\n2,\n3,[[gold]]\n4,In [[Paris]].\n")
    done = built.run("describe", "--input", source)
    assert done.returncode == 1 and "with --column. Its columns are 'id', 'Text'" in done.stderr
    rows = built.json("senses", "--input", source, "--column", "text", "--senses", 2)
    assert [(row["id"], row["Text"][:2], row["sense"]) for row in rows] == [
        ("1", "In", 0),
        ("2", "", None),
        ("3", "[[", 1),
        ("4", "In", 0),
    ]


@pytest.mark.parametrize(
    ("name", "text", "cells"),
    [
        ("a.tsv", 'id\ttext\n1\t"Go.\n2\tNow."\n3\t"Hi," he said\n', ['"Go.', 'Now."', '"Hi," he said']),
        ("a.csv", "text\r\nSie sagte, es regnet.\r\n", ["Sie sagte, es regnet."]),
        ("a.csv", "id,text,day\n1,First line\nsecond line,2020\n2,b,2021\n", [None, None, "b"]),
        (
            "a.jsonl",
            '{"text": NaN}\n{"text": 12345678901234567890123}\n{"text": "\\ud800"}',
            [None, "12345678901234567890123", None],
        ),
    ],
)
def test_odd_exports_lose_no_row_and_invent_none(tmp_path, name, text, cells):
    assert [row.cells.get("text") for row in read_table(written(tmp_path / name, text)).rows] == cells
