"""Whole dumps, through `write_articles` and `extract`."""

import bz2
import gzip
import io
import json
import subprocess
import sys
from xml.sax.saxutils import escape

import pcre2
import pyarrow.parquet as pq
import pytest

from linkdesc_assets.errors import LinkdescError
from linkdesc_assets.store.schemas import PAGES, PARAGRAPHS
from linkdesc_assets.wiki import chunks, tables
from linkdesc_assets.wiki.articles import write_articles
from linkdesc_assets.wiki.extract import extract
from linkdesc_assets.wiki.wikitext import Parser


def page(title, *texts, head="<ns>0</ns>"):
    revisions = "".join(f"<revision><text>{escape(text)}</text></revision>" for text in texts)
    return f"<page><title>{title}</title>{head}{revisions}</page>\n"


def dump(*pages, language="en"):
    site = '<siteinfo><namespaces><namespace key="0"/><namespace key="100">Guild</namespace></namespaces></siteinfo>'
    root = f'<mediawiki xmlns="http://www.mediawiki.org/xml/export-0.11/" xml:lang="{language}">'
    return f"{root}\n{site}\n{''.join(pages)}</mediawiki>\n"


def numbered(count):
    return [page(f"Loom {n}", f"Loom 😀 {n} weaves [[wool {n}|yarn]].\n\nIt is [[oak]]en.") for n in range(count)]


@pytest.fixture
def save(tmp_path):
    def save(content, name="dump"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / name

    return save


@pytest.fixture
def build(tmp_path_factory):
    def build(*files, max_pages=None, workers=1):
        out = tmp_path_factory.mktemp("articles")
        return out, write_articles(files, out, language="en", max_pages=max_pages, workers=workers)

    return build


@pytest.fixture
def small_chunks(monkeypatch):
    monkeypatch.setattr(chunks, "CHUNK_BYTES", 1000)


def rows(out, name):
    return pq.read_table(sorted(out.glob(f"{name}-*.parquet"))).to_pylist()


def extracted(path, language=None, workers=1):
    out = io.BytesIO()
    counts = extract(path, out, language=language, workers=workers)
    return [json.loads(line) for line in out.getvalue().splitlines()], counts


def test_tables_and_counts(save, build):
    content = dump(
        page("Loom", "Old.", "A 😀 [[frame]].\n\nNo link.\n\n[[Wool]] and [[flax|linen]]"),
        page("Looms", "#WEITERLEITUNG [[x]]", head='<ns>0</ns><redirect title="Loom"/>'),
        page("Old loom", "#redirect[[loom#Parts]]", head=""),
        page("Warp", "Warp may be: {{disambiguation}}"),
        page("Talk:Loom", "Hello.", head="<ns>1</ns>"),
        page("Guild:Loom", "Hello.", head=""),
        page("Weft: a tale", "[[Weft]]", head=""),
        page("Stub", "{{stub}}"),
        page("Deleted", ""),
        page("", "Nameless."),
    )
    out, counts = build(save(content))
    dropped = {"disambiguation": 1, "no prose": 1, "no text": 1, "no title": 1, "other namespace": 2}
    assert counts == {"articles": 2, "redirects": 2, "paragraphs": 4, "links": 4, "dropped": dropped}
    assert [
        (*list(row.values())[:3], [tuple(link.values()) for link in row["links"]]) for row in rows(out, "paragraphs")
    ] == [
        ("Loom", 0, "A 😀 frame.", [(4, 9, "Frame")]),
        ("Loom", 1, "No link.", []),
        ("Loom", 2, "Wool and linen", [(0, 4, "Wool"), (9, 14, "Flax")]),
        ("Weft: a tale", 0, "Weft", [(0, 4, "Weft")]),
    ]
    assert [tuple(row.values()) for row in rows(out, "pages")] == [
        ("Loom", None, False),
        ("Looms", "Loom", False),
        ("Old loom", "Loom", False),
        ("Warp", None, True),
        ("Weft: a tale", None, False),
        ("Stub", None, False),
        ("Deleted", None, False),
    ]


def test_a_dump_without_pages_gives_empty_tables(save, build):
    out, counts = build(save(dump()))
    assert counts["articles"] == 0
    assert pq.read_table(out / "paragraphs-00000.parquet").equals(PARAGRAPHS.empty_table())
    assert pq.read_table(out / "pages-00000.parquet").equals(PAGES.empty_table())


def test_shards_are_the_same_for_any_workers(save, build, small_chunks, monkeypatch):
    monkeypatch.setattr(tables, "ROW_GROUP_BYTES", 2000)
    monkeypatch.setattr(tables, "ROW_GROUPS_PER_FILE", 2)
    pages = numbered(100)
    files = save(bz2.compress(dump(*pages[:60]).encode()), "a"), save(dump(*pages[60:]), "b")
    one, three = (build(*files, workers=workers)[0] for workers in (1, 3))
    assert (one / "paragraphs-00002.parquet").exists()
    assert {path.name: path.read_bytes() for path in one.iterdir()} == {
        path.name: path.read_bytes() for path in three.iterdir()
    }
    assert [row["text"] for row in rows(one, "paragraphs")][::2] == [f"Loom 😀 {n} weaves yarn." for n in range(100)]


@pytest.mark.parametrize("workers", [1, 2])
def test_max_pages_counts_articles(save, build, small_chunks, workers):
    out, counts = build(save(dump(page("R", "#REDIRECT [[A]]"), *numbered(100))), max_pages=23, workers=workers)
    assert (counts["articles"], counts["redirects"], counts["paragraphs"]) == (23, 1, 46)
    assert rows(out, "pages")[-1]["title"] == "Loom 22"
    assert counts["cut"] == {"file": "dump", "after": "Loom 22"}


@pytest.mark.parametrize(
    ("max_pages", "cut"),
    [(20, {"file": "a", "after": "Loom 19"}), (21, {"file": "b", "after": "Loom 20"}), (22, None), (None, None)],
)
def test_a_dump_is_cut_only_if_an_article_is_left(save, build, small_chunks, max_pages, cut):
    pages, redirects = numbered(22), [page(f"R{n}", "#REDIRECT [[A]]") for n in range(30)]
    files = save(dump(*pages[:20], *redirects), "a"), save(dump(*pages[20:], *redirects, page("S", "{{stub}}")), "b")
    counts = build(*files, max_pages=max_pages)[1]
    assert (counts.get("cut"), "cut" in counts) == (cut, bool(cut))
    assert (counts["articles"], counts["redirects"]) == (max_pages or 22, 30 if cut else 60)


def test_unknown_templates_of_the_articles_read_are_counted(save, build):
    pages = [page(f"Loom {n}", f"It is {{{{size {n % 2}}}}} wide.{{{{sfn|a}}}}") for n in (1, 2, 4, 6)]
    assert [*build(save(dump(*pages)), max_pages=3)[1]["unknown_templates"].items()] == [("Size 0", 2), ("Size 1", 1)]


@pytest.mark.parametrize(("case", "title"), [("case-sensitive", "iPod"), ("first-letter", "IPod")])
def test_titles_follow_the_case_of_the_dump(save, build, case, title):
    pages = page("a", "An [[iPod]]."), page("b", "", head='<redirect title="iPod"/>'), page("c", "#REDIRECT [[iPod]]")
    out, _ = build(save(dump(*pages).replace("<siteinfo>", f"<siteinfo><case>{case}</case>")))
    assert rows(out, "paragraphs")[0]["links"][0]["target"] == title
    assert [row["redirect"] for row in rows(out, "pages")] == [None, title, title]


def test_a_numbered_list_is_no_redirect(save, build):
    texts = "#纺[[纱]]\n\n{{PAGENAME}}很旧。", "#NASA [[a]]\n#ESA\n\nText.", "#重定向 [[布]]", "#YÖNLENDİRME [[B]]"
    out, _ = build(save(dump(*(page("织机", text) for text in texts))))
    assert [row["redirect"] for row in rows(out, "pages")] == [None, None, "布", "B"]
    assert rows(out, "paragraphs")[0]["text"] == "织机很旧。"


@pytest.mark.parametrize(
    "encode",
    [
        str.encode,
        lambda xml: xml.encode("utf-8-sig"),
        lambda xml: f'<?xml version="1.0" encoding="UTF-16"?>{xml}'.encode("utf-16"),
        lambda xml: gzip.compress(xml.encode()),
        lambda xml: bz2.compress(xml[:500].encode()) + bz2.compress(xml[500:].encode()),
    ],
)
def test_extract_reads_every_packaging(save, small_chunks, encode):
    articles, counts = extracted(save(encode(dump(*numbered(30)))))
    assert counts == {"articles": 30, "dropped": {}}
    assert articles[29] == {
        "title": "Loom 29",
        "text": "Loom 😀 29 weaves yarn.\nIt is oaken.",
        "links": [{"start": 17, "end": 21, "target": "Wool 29"}, {"start": 29, "end": 34, "target": "Oak"}],
    }


def test_extract_takes_the_language_from_the_dump_unless_given(save):
    path = save(dump(page("Métier", "Le {{1er}} [[tiss]]é."), language="fr"))
    assert extracted(path)[0][0]["text"] == "Le 1er tissé."
    assert extracted(path, "en")[0][0]["text"] == "Le tissé."


GOOD = dump(*numbered(40))  # two lines of header, then three lines a page


@pytest.mark.parametrize("workers", [1, 2])
@pytest.mark.parametrize(
    ("content", "message"),
    [
        (GOOD[: GOOD.index("Loom 30")], "line 93: the dump is truncated"),
        (GOOD.replace("30</title>", "30</name>"), "line 93: malformed XML"),
        (GOOD.encode().replace(b"Loom 30", b"Loom \xff"), "line 93: malformed XML"),
        (GOOD + "<page>", "line 124: malformed XML"),
        (GOOD.replace("</siteinfo>", "</site>"), "line 2: malformed XML"),
        (bz2.compress(GOOD.encode())[:-20], "corrupt after [0-9,]+ unpacked bytes"),
        (gzip.compress(GOOD.encode())[:-20], "corrupt after [0-9,]+ unpacked bytes"),
        (b"\x1f\x8b\x08" + bytes(7) + b"\xff" * 50, "corrupt after 0 unpacked bytes"),
        ('[{"type": "item"}]', "line 1: not a MediaWiki XML dump"),
        (GOOD.replace("<siteinfo>", "<siteinfo><dbname>wikidatawiki</dbname>"), "dump of Wikidata"),
        ("", "line 1: not a MediaWiki XML dump"),
    ],
    ids=lambda value: value[:12] if isinstance(value, str) else "bytes",
)
def test_a_bad_dump_is_refused_with_its_name_and_the_place(save, small_chunks, content, message, workers):
    with pytest.raises(LinkdescError, match=f"^[^\n]*broken.xml: [^\n]*{message}[^\n]*$"):
        extracted(save(content, "broken.xml"), workers=workers)


def test_a_page_that_cannot_be_parsed_costs_only_itself(save, monkeypatch):
    def parse(self, wikitext, unknown, parse=Parser.parse):
        if b" 1 " in wikitext:
            raise pcre2.LibraryError(-47)  # the limit on matching
        return parse(self, wikitext, unknown)

    monkeypatch.setattr(Parser, "parse", parse)
    articles, counts = extracted(save(dump(*numbered(3))))
    assert [article["title"] for article in articles] == ["Loom 0", "Loom 2"]
    assert counts["dropped"] == {"unparsable": 1}


def test_imports_are_light():
    code = "import sys, linkdesc_assets.wiki.extract, linkdesc_assets.wiki.articles; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert not {"pyarrow", "numpy", "pydantic", "dagster", "requests"} & set(loaded)


@pytest.mark.parametrize(
    ("pattern", "first_title"),
    [
        ("enwiki-latest-*", "Anarchism"),
        ("enwiki-20090902-*", "Anarchism"),
        ("bgwiki-*", "Григориански календар"),
        ("frwiki-with-history*", "Hôtes de passage"),
        ("zhwiki-*", "柏林"),
    ],
)
def test_published_dumps_are_read(shared, pattern, first_title):
    article = extracted(next((shared / "data/formats").glob(pattern)))[0][0]
    assert article["title"] == first_title
    assert len(article["links"]) > 5


@pytest.mark.parametrize(("pattern", "cause"), [("jawiki-*", "truncated"), ("dewiki-*", "malformed XML")])
def test_published_broken_dumps_are_refused(shared, pattern, cause):
    with pytest.raises(LinkdescError, match=rf": line \d+: .*{cause}"):
        extracted(next((shared / "data/formats").glob(pattern)))
