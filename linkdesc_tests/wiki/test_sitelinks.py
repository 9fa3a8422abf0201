import bz2
import gzip
import json
from xml.sax.saxutils import escape

import pyarrow.parquet as pq
import pytest

from linkdesc_assets.errors import LinkdescError
from linkdesc_assets.store.schemas import SITELINKS
from linkdesc_assets.wiki.sitelinks import write_sitelinks

KEPT = [("enwiki", "NaN", 5), ("zh_min_nanwiki", "Tâi-oân (tó)", 5), ("simplewiki", 'R&D "<x>"', 80)]
OTHERS = [("commonswiki", "Category:X", 80), ("enwikiquote", "X", 80), ("wikidatawiki", "Wikidata:X", 80)]
ENTITIES = [
    {"type": "item", "id": f"Q{number}", "labels": {"en": {"value": "not a title"}}}
    | {"sitelinks": {site: {"title": title} for site, title, item in KEPT + OTHERS if item == number} or []}
    for number in (5, 6, 80)
]


def page(namespace, model, text):
    revision = f"<revision><model>{model}</model><text>{escape(text)}</text></revision>"
    return f"<page><title>T</title><ns>{namespace}</ns>{revision}</page>\n"


SQL = "-- MariaDB dump\nINSERT INTO `wb_items_per_site` VALUES\n{};\n".format(
    ",\n".join(f"(1,{item},'{site}','{title}')" for site, title, item in KEPT + OTHERS)
)
JSON = "[\n{}\n]\n".format(",\n".join(map(json.dumps, [*ENTITIES, {"type": "property", "id": "P1"}])))
JSON_LINES = "\n".join(map(json.dumps, ENTITIES))
XML = "<mediawiki>\n{}</mediawiki>\n".format(
    page(4, "wikitext", "Talk")
    + "".join(page(0, "wikibase-item", json.dumps(item)) for item in [*ENTITIES, {"entity": "Q7", "redirect": "Q5"}])
)


def convert(tmp_path, *sources):
    files = []
    for source in sources:
        if isinstance(source, bytes):
            (tmp_path / f"dump{len(files)}").write_bytes(source)
            source = tmp_path / f"dump{len(files)}"
        files.append(source)
    counts = write_sitelinks(files, tmp_path / "out", workers=2)
    table = pq.read_table(tmp_path / "out/sitelinks.parquet")
    assert (table.schema, len(table)) == (SITELINKS, counts["rows"])
    return list(zip(*table.to_pydict().values(), strict=True)), counts["dropped"]


@pytest.mark.parametrize("compress", [bytes, gzip.compress, bz2.compress], ids=["plain", "gzip", "bz2"])
@pytest.mark.parametrize("text", [SQL, JSON, JSON_LINES, XML], ids=["sql", "json", "json lines", "xml"])
def test_every_format_gives_the_same_table(tmp_path, text, compress):
    assert convert(tmp_path, compress(text.encode())) == (KEPT, {"other_project": 3})


def test_several_files_follow_each_other(tmp_path):
    assert convert(tmp_path, SQL.encode(), XML.encode()) == (KEPT * 2, {"other_project": 6})


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "neither a wb_items_per_site SQL dump nor"),
        ("-- MariaDB dump\n", "no sitelinks to any Wikipedia"),
        (SQL.replace("wb_items_per_site", "redirect"), "byte 16: this is the table redirect"),
        (SQL[:-9], r"byte \d+: .*truncated"),
        (JSON[:-2], "line 5: .*truncated"),
        (JSON[:-9], "line 5: not a Wikidata entity"),
        (JSON.replace('"NaN"', "null"), "line 2: not a Wikidata entity"),
        (XML[:-20], "malformed or truncated XML: .*line 6"),
        (XML.replace('"Q80"', "Q80"), "page 'T': not a Wikidata entity"),
        (XML.replace("<ns>4", "<ns>0"), "page 'T' is not an item"),
    ],
    ids=range(10),
)
def test_bad_input_is_named_with_its_place(tmp_path, text, message):
    with pytest.raises(LinkdescError, match=f"dump0: {message}"):
        convert(tmp_path, text.encode())


@pytest.mark.parametrize("compress", [gzip.compress, bz2.compress], ids=["gzip", "bz2"])
@pytest.mark.parametrize("text", [SQL, JSON_LINES, XML], ids=["sql", "json lines", "xml"])
def test_damaged_compression_is_reported(tmp_path, text, compress):
    packed = compress(text.encode())
    for damaged in packed[:-30], packed + packed[:-30], packed[:60] + b"wrong" + packed[65:]:
        with pytest.raises(LinkdescError, match=r"^\S+dump0: [^\n]+$"):
            convert(tmp_path, damaged)


def test_published_files_are_read_or_refused(shared, tmp_path):
    for path in sorted((shared / "data/formats").iterdir()):
        if not path.name.startswith("wikidata-"):
            with pytest.raises(LinkdescError, match=r"not a dump of Wikidata|table pagelinks|not a Wikidata|malformed"):
                convert(tmp_path, path)
            continue
        text = bz2.decompress(path.read_bytes()).replace(b"&quot;", b'"')
        rows, dropped = convert(tmp_path, path)
        assert len(rows) + dropped["other_project"] == text.count(b'"badges":')
        assert sum(site == "enwiki" for site, _, _ in rows) == text.count(b'"site":"enwiki"') > 0
