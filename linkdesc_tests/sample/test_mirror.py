import bz2
import io
import json
import re
from collections import Counter
from pathlib import Path

import pyarrow.parquet as pq
import pytest

from linkdesc_assets.evaluation.probes import load_probes
from linkdesc_assets.sample import write_mirror
from linkdesc_assets.sample.source import NAMESPACES, read_pages, read_sitelinks
from linkdesc_assets.wiki.extract import extract
from linkdesc_assets.wiki.mirror import find_pages, find_sitelinks
from linkdesc_assets.wiki.sitelinks import write_sitelinks


@pytest.fixture(scope="module")
def mirror(tmp_path_factory):
    folder = tmp_path_factory.mktemp("mirror")
    write_mirror(folder)
    return folder


@pytest.fixture(scope="module")
def articles(mirror):
    """Each language's articles by title, as the pipeline's own readers see them."""
    found = {}
    for language in NAMESPACES:
        out = io.BytesIO()
        for file in find_pages(str(mirror), language, None).files:
            extract(Path(file.location), out, language=language, workers=1)
        found[language] = {article["title"]: article for article in map(json.loads, out.getvalue().splitlines())}
    return found


def items_of(language):
    items = {title: item for item, site, title in read_sitelinks() if site == language}
    return items | {page.title: items[page.redirect] for page in read_pages(language) if page.redirect}


def test_both_layouts_are_found_and_their_checksums_hold(mirror):
    snapshots = [
        *(find_pages(str(mirror), language, None) for language in NAMESPACES),
        find_sitelinks(str(mirror), None),
    ]
    files = [file for snapshot in snapshots for file in snapshot.files]
    assert [file.name for file in files] == [
        "enwiki-2026-01-01-p1p23.xml.bz2",
        "enwiki-2026-01-01-p24p46.xml.bz2",
        "eswiki-20260101-pages-articles-multistream.xml.bz2",
        "frwiki-2026-01-01-p1p41.xml.bz2",
        "wikidatawiki-20260101-wb_items_per_site.sql.gz",
    ]
    assert all(file.matches(Path(file.location)) for file in files)


def test_writing_again_repairs_damage_and_touches_nothing_else(mirror, tmp_path):
    write_mirror(tmp_path)
    damaged, *rest = sorted(path for path in tmp_path.rglob("*") if path.is_file())
    damaged.write_bytes(b"damaged")
    times = [path.stat().st_mtime_ns for path in rest]
    write_mirror(tmp_path)
    assert [path.stat().st_mtime_ns for path in rest] == times
    assert all(path.read_bytes() == (mirror / path.relative_to(tmp_path)).read_bytes() for path in [damaged, *rest])


def test_the_index_points_at_each_pages_stream(mirror):
    dump = next(mirror.rglob("*multistream.xml.bz2")).read_bytes()
    index = bz2.decompress(next(mirror.rglob("*index.txt.bz2")).read_bytes()).decode().splitlines()
    assert len(index) == 41
    for offset, _, title in (line.split(":", 2) for line in index):
        assert f"<title>{title}</title>" in bz2.BZ2Decompressor().decompress(dump[int(offset) :]).decode()


def test_sitelinks_come_back_from_the_sql_dump(mirror, tmp_path):
    write_sitelinks(list(mirror.rglob("*.sql.gz")), tmp_path, workers=1)
    table = pq.read_table(tmp_path / "sitelinks.parquet", columns=["item", "site", "title"])
    rows = [tuple(row.values()) for row in table.to_pylist()]
    assert rows == [(item, f"{language}wiki", title) for item, language, title in read_sitelinks()]
    assert rows[0] == (900000001, "enwiki", "Mercury (planet)")
    assert len({(site, title) for _, site, title in rows}) == len(rows)


def test_the_languages_have_the_same_topics_in_clean_prose(articles):
    topics = [
        {items_of(language)[title] for title in articles[language] if title != "Mercury"} for language in articles
    ]
    assert len(topics[0]) == 36
    assert topics[0] == topics[1] == topics[2]
    for language in articles:
        assert [title for title, page in articles[language].items() if re.search(r"[][{}<>|=]|''", page["text"])] == []
    assert "for about 6650 km" in articles["en"]["Nile"]["text"].replace(",", "")


def test_concepts_are_linked_from_five_pages_in_every_language(articles):
    concepts = []
    for language, pages in articles.items():
        items = items_of(language)
        linked = [{items.get(link["target"]) for link in page["links"]} for page in pages.values()]
        counts = Counter(item for page in linked for item in page)
        assert counts.pop(None) > 10  # pages with a link that has no item
        concepts.append({item for item, count in counts.items() if count >= 5})
    assert concepts[0] == concepts[1] == concepts[2]
    assert len(concepts[0]) == 41
    senses = ["Mercury (planet)", "Mercury (element)", "Crane (bird)", "Crane (machine)", "Jaguar", "Jaguar Cars"]
    assert {items_of("en")[title] for title in senses} <= concepts[0]


@pytest.mark.parametrize("language", NAMESPACES)
def test_links_use_every_redirect(articles, language):
    targets = {link["target"] for page in articles[language].values() for link in page["links"]}
    assert {page.title for page in read_pages(language) if page.redirect} <= targets


def test_the_probes_stay_out_of_the_sample(articles):
    text = " ".join(page["text"] for pages in articles.values() for page in pages.values()).lower()
    for probe in load_probes():
        for mention in (probe.first, probe.second):
            assert mention.text.lower() not in text
            assert probe.group != "core" or not re.search(rf"\b{mention.anchor.lower()}s?\b", text)
