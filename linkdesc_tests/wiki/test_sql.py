import gzip
import io
import re
from collections import Counter
from unittest.mock import patch

import mwsql
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from linkdesc_assets.wiki import sql

INSERT = b"INSERT INTO `wb_items_per_site` VALUES"
HEADER = b"/*!40000 ALTER TABLE `wb_items_per_site` DISABLE KEYS */;\n"
FOOTER = b"/*!40000 ALTER TABLE `wb_items_per_site` ENABLE KEYS */;\n"
ESCAPES = str.maketrans({"\\": "\\\\", "'": "\\'", '"': '\\"', "\n": "\\n", "\r": "\\r", "\0": "\\0"})

awkward = st.sampled_from(
    ["'", "\\", '"', "),(", "'),(", ");", ",", "(", ")", " ", "NULL", "NaN", "n", "é", "語", "😀"]
)
titles = st.lists(awkward | st.sampled_from(["\n", "\0"]) | st.text(max_size=3), max_size=4).map("".join)
rows = st.tuples(st.sampled_from(["enwiki", "zh_min_nanwiki", "frwikisource"]), titles, st.integers(1, 2**40))
statements = st.lists(st.lists(rows, min_size=1, max_size=4), min_size=1, max_size=3)
seeded = settings(derandomize=True, deadline=None, database=None, max_examples=200)


def write(statements, one_to_a_line):
    space, comma = (b"\n", ",\n") if one_to_a_line else (b" ", ",")
    text = HEADER
    for rows in statements:
        values = comma.join(f"(7,{item},'{site}','{title.translate(ESCAPES)}')" for site, title, item in rows)
        text += INSERT + space + values.encode() + b";\n"
    return text + FOOTER


def read(text, block=sql.BLOCK, workers=1):
    dropped = Counter()
    with patch.object(sql, "BLOCK", block):
        tables = list(sql.read_sql(io.BytesIO(text), dropped, workers))
    for table in tables:
        table.validate(full=True)
    return [tuple(row.values()) for table in tables for row in table.to_pylist()], dropped["invalid_title"]


@seeded
@given(statements, st.booleans(), st.integers(1, 400), st.integers(1, 3))
def test_rows_come_back_exactly_wherever_blocks_end(statements, one_to_a_line, block, workers):
    rows = [row for rows in statements for row in rows]
    good = [row for row in rows if row[1] and min(row[1]) >= " "]
    assert read(write(statements, one_to_a_line), block, workers) == (good, len(rows) - len(good))


@seeded
@given(statements, st.booleans(), st.integers(1, 400), st.data())
def test_damage_is_reported_with_its_place_or_costs_no_other_row(statements, one_to_a_line, block, data):
    text = write(statements, one_to_a_line)
    at = data.draw(st.integers(len(HEADER), len(text) - len(FOOTER) - 1))
    byte = data.draw(st.sampled_from([b"", b"'", b"\\", b"(", b")", b",", b";", b"\n", b"\xff", b"1", b"-"]))
    try:
        rows, invalid = read(text[:at] + byte + text[at + 1 :], block)
    except sql.MalformedSQL as error:
        assert re.match(r"byte [\d,]+: ", str(error))
    else:
        assert len(rows) + invalid == sum(map(len, statements))
        assert (Counter(read(text)[0]) - Counter(rows)).total() <= 1


@pytest.mark.parametrize("one_to_a_line", [False, True])
def test_every_truncation_is_reported(one_to_a_line):
    text = write([[("enwiki", "A);", 1), ("eswiki", "B),", 1)], [("enwiki", "C", 2)]], one_to_a_line)
    for length in range(len(HEADER), len(text) - 2):
        with pytest.raises(sql.MalformedSQL):
            read(text[:length])


def test_a_bad_row_is_placed_and_quoted():
    text = write([[("enwiki", "A", 1), ("enwiki", "B", 22)]], True).replace(b"22", b"NULL")
    with pytest.raises(sql.MalformedSQL, match=rf"byte {text.index(b'(7,NULL')}: expected a row .* found .\(7,NULL"):
        read(text, block=10)


def test_a_title_that_is_not_utf8_costs_its_row():
    text = write([[("enwiki", "A", 1), ("enwiki", "é", 2)]], False).replace("é".encode(), b"\xc3")
    assert read(text) == ([("enwiki", "A", 1)], 1)


def test_other_columns_are_refused():
    with pytest.raises(sql.MalformedSQL, match="expected the columns ips_row_id, ips_item_id"):
        read(b"CREATE TABLE `wb_items_per_site` (\n `ips_item_id` int,\n `ips_row_id` int\n);\n")


def test_real_rows_agree_with_mwsql(shared, tmp_path):
    (source,) = shared.glob("data/mirror/wikidatawiki/*/*.sql.gz")
    with gzip.open(source) as file:
        text = file.read(2_000_000).rpartition(b",\n")[0] + b";\n" + FOOTER
    path = tmp_path / "many.sql"
    path.write_bytes(text.replace(b"),\n(", b"),(").replace(b"VALUES\n", b"VALUES "))
    expected = [(site, title, int(item)) for _, item, site, title in mwsql.Dump.from_file(path).rows()]
    assert len(expected) > 30_000
    assert read(text) == read(path.read_bytes()) == (expected, 0)
