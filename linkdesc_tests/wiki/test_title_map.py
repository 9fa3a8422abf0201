import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from linkdesc_assets.store.schemas import PAGES, PARAGRAPHS, SITELINKS
from linkdesc_assets.wiki.title_map import write_title_map


def write(path, schema, rows):
    pq.write_table(pa.table(list(map(list, zip(*rows, strict=True))), schema=schema), path)
    return [path]


def test_titles_keep_their_case_and_redirects_are_followed(tmp_path):
    redirects = {"A": "B", "B": "Horno", "Loop": "Pool", "Pool": "Loop", "Gone": "Nowhere", "Hornillo": "Horno"}
    pages = [(title, target, False) for title, target in redirects.items()] + [("Red", None, True)]
    items = {"Horno": 1, "RED": 2, "Red": 3, "Hornillo": 4, "NaN": 5}
    sitelinks = [("eswiki", *row) for row in items.items()] + [("enwiki", "Kiln", 1), ("frwiki", "Four", 1)]
    links = [{"start": 0, "end": 1, "target": target} for target in ("A", "RED", "Loop", "Four")]
    info = write_title_map(
        write(tmp_path / "pages", PAGES, pages),
        write(tmp_path / "paragraphs", PARAGRAPHS, [("Horno", 0, "x", links)]),
        write(tmp_path / "sitelinks", SITELINKS, sitelinks),
        tmp_path,
        site="eswiki",
        workers=1,
    )
    assert [tuple(row.values()) for row in pq.read_table(tmp_path / "titles.parquet").to_pylist()] == [
        ("A", "Horno", 1, "Kiln", False),
        ("B", "Horno", 1, "Kiln", False),
        ("Hornillo", "Horno", 1, "Kiln", False),
        ("Horno", "Horno", 1, "Kiln", False),
        ("NaN", "NaN", 5, None, False),
        ("RED", "RED", 2, None, False),
        ("Red", "Red", 3, None, True),
    ]
    assert (info["share_of_links_resolved"], info["dropped"]) == (0.5, {"redirect that leads to no item": 3})


@pytest.mark.parametrize(
    ("site", "articles", "expected"),
    [
        (
            "zhwiki",
            ["软件", "德國", "台灣"],
            {"軟件": "软件", "德国": "德國", "台湾": "台灣", "軟體": "软件", "法国": None},
        ),
        ("zhwiki", ["軟件", "後", "后", "幹"], {"软件": "軟件", "後": "後", "后": "后", "乾": None}),
        ("zhwiki", ["电脑", "软件"], {"計算機": "电脑", "電腦": None}),  # by a redirect, and a page with no item
        ("srwiki", ["Љубав", "Novi Sad", "Инјекција"], {"Ljubav": "Љубав", "Нови Сад": "Novi Sad"}),
        ("srwiki", ["Инјекција"], {"Injekcija": "Инјекција"}),
        ("jawiki", ["软件"], {"軟件": None}),
        ("ruwiki", ["Нови Сад"], {"Novi Sad": None}),
    ],
)
def test_a_link_finds_its_page_in_the_wikis_other_script(tmp_path, site, articles, expected):
    links = [{"start": 0, "end": 1, "target": target} for target in expected]
    files = [
        write(tmp_path / "pages", PAGES, [("计算机", "电脑", False), ("電腦", None, False)]),
        write(tmp_path / "paragraphs", PARAGRAPHS, [("電腦", 0, "x", links)]),
        write(tmp_path / "sitelinks", SITELINKS, [(site, title, item) for item, title in enumerate(articles)]),
    ]
    info = write_title_map(*files, tmp_path, site=site, workers=1)
    rows = pq.read_table(tmp_path / "titles.parquet").to_pylist()
    found = {row["title"]: articles[row["item"]] for row in rows}
    assert len(found) == len(rows)
    assert {target: found.get(target) for target in expected} == expected
    assert info["share_of_links_resolved"] == sum(map(bool, expected.values())) / len(expected)
