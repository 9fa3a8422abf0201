import pyarrow as pa
import pyarrow.parquet as pq

from linkdesc_assets.store.schemas import PAGES, PARAGRAPHS, SITELINKS
from linkdesc_assets.wiki.title_map import write_title_map


def test_titles_keep_their_case_and_redirects_are_followed(tmp_path):
    def file(name, schema, rows):
        pq.write_table(pa.table(list(map(list, zip(*rows, strict=True))), schema=schema), tmp_path / name)
        return [tmp_path / name]

    redirects = {"A": "B", "B": "Horno", "Loop": "Pool", "Pool": "Loop", "Gone": "Nowhere", "Hornillo": "Horno"}
    pages = [(title, target, False) for title, target in redirects.items()] + [("Red", None, True)]
    items = {"Horno": 1, "RED": 2, "Red": 3, "Hornillo": 4, "NaN": 5}
    sitelinks = [("eswiki", *row) for row in items.items()] + [("enwiki", "Kiln", 1), ("frwiki", "Four", 1)]
    links = [{"start": 0, "end": 1, "target": target} for target in ("A", "RED", "Loop", "Four")]
    info = write_title_map(
        file("pages", PAGES, pages),
        file("paragraphs", PARAGRAPHS, [("Horno", 0, "x", links)]),
        file("sitelinks", SITELINKS, sitelinks),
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
