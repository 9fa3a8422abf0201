"""One language's titles: title or redirect → Wikidata item → English title."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from linkdesc_assets.store.sql import database, scan
from linkdesc_assets.wiki.title_variants import define_variants

VERSION = 2
MOST_REDIRECTS = 4  # a longer chain, or a loop, leads nowhere


def write_title_map(
    pages: Sequence[Path], paragraphs: Sequence[Path], sitelinks: Sequence[Path], out: Path, *, site: str, workers: int
) -> dict[str, Any]:
    """Write `titles.parquet`: every title that leads to an item, with the article it ends at.

    A redirect that has an item of its own still means its target, as it does for a reader who clicks it.
    A link target that names a page in the wiki's other script has a row too. Returns counts.
    """
    with database(out, workers, pages=pages, paragraphs=paragraphs, sitelinks=sitelinks) as db:
        db.execute(
            "CREATE TABLE items AS SELECT title, min(item) AS item FROM sitelinks WHERE site = ? GROUP BY 1", [site]
        )
        db.execute(
            "CREATE TABLE redirects AS SELECT title, min(redirect) target FROM pages WHERE redirect NOT NULL GROUP BY 1"
        )
        db.execute("CREATE TABLE ends AS FROM redirects")
        for _ in range(MOST_REDIRECTS - 1):
            db.execute("UPDATE ends SET target = next.target FROM redirects next WHERE ends.target = next.title")
        define_variants(db, site)
        db.sql("""
            WITH articles AS (FROM items ANTI JOIN redirects USING (title)),
            exact AS (
                SELECT title, title AS article, item FROM articles
                UNION ALL
                SELECT ends.title, articles.title, item FROM ends JOIN articles ON ends.target = articles.title
            ),
            names AS (FROM exact UNION ALL SELECT target, article, item FROM variants JOIN exact USING (title)),
            english AS (SELECT item, min(title) AS english_title FROM sitelinks WHERE site = 'enwiki' GROUP BY 1),
            lists AS (SELECT DISTINCT title AS article FROM pages WHERE disambiguation)
            SELECT title, names.article, item, english_title, lists.article NOT NULL AS disambiguation
            FROM names LEFT JOIN english USING (item) LEFT JOIN lists ON names.article = lists.article
            ORDER BY title
        """).write_parquet(str(out / "titles.parquet"), compression="zstd")
        db.execute(f"CREATE VIEW titles AS FROM {scan([out / 'titles.parquet'])}")
        [(rows, renamed)] = db.sql("SELECT count(*), count(*) FILTER (title != article) FROM titles").fetchall()
        [(variants,)] = db.sql("SELECT count(*) FROM variants JOIN titles ON target = titles.title").fetchall()
        [(links, resolved, english)] = db.sql("""
            SELECT count(*), count(item), count(english_title)
            FROM (SELECT unnest(links).target AS title FROM paragraphs) LEFT JOIN titles USING (title)
        """).fetchall()
        [(dangling,)] = db.sql("SELECT count(*) FROM redirects ANTI JOIN titles USING (title)").fetchall()
    return {
        "rows": rows,
        "redirects": renamed - variants,
        "script_variants": variants,
        "links": links,
        "share_of_links_resolved": resolved / max(links, 1),
        "links_with_english_title": english,
        "dropped": {"redirect that leads to no item": dangling},
    }
