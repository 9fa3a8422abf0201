"""Links on wikis with two scripts: MediaWiki looks a missing title up again in each of the wiki's variants."""

from collections.abc import Callable, Sequence
from functools import partial

import duckdb
import pyarrow as pa

Converter = Callable[[str], str]
_TITLES_AT_ONCE = 100_000

# OpenCC's conversions. Those of characters alone come before those that also change regional words.
_CHINESE = ("t2s", "s2t", "s2tw", "s2hk", "tw2s", "hk2s", "tw2sp", "hk2sp", "s2twp", "s2hkp")


def converters(site: str) -> list[Converter]:
    """Return the functions that write a title in each of a wiki's variants, in order of precedence."""
    if site in ("zhwiki", "ganwiki", "wuuwiki"):
        from opencc import OpenCC

        return [OpenCC(f"{name}.json").convert for name in _CHINESE]
    if site in ("srwiki", "shwiki"):
        from cyrtranslit import to_cyrillic, to_latin

        return [partial(to_latin, lang_code="sr"), partial(to_cyrillic, lang_code="sr")]
    return []


def define_variants(db: duckdb.DuckDBPyConnection, site: str) -> None:
    """Add the table `variants`: each link `target` that is no page, with the `title` of the page that it means.

    It reads `pages`, `paragraphs` and `items`.
    """
    db.execute("CREATE TABLE variants (target TEXT, title TEXT)")
    if not (convert := converters(site)):
        return
    db.execute("""
        CREATE TABLE existing AS SELECT title FROM pages UNION SELECT title FROM items;
        CREATE TABLE missing AS
        FROM (SELECT DISTINCT unnest(links).target AS title FROM paragraphs) ANTI JOIN existing USING (title)
    """)
    _convert(db, "missing", "converted_targets", convert)
    # The first conversion loses distinctions (台 and 臺, нј and њ), so only a page's own title shows the way back.
    _convert(db, "existing", "converted_titles", convert[:1])
    db.execute(f"""
        INSERT INTO variants SELECT target, min_by(title, rank) FROM (
            SELECT source AS target, title, rank FROM converted_targets SEMI JOIN existing USING (title)
            UNION ALL
            SELECT title, min(source), {len(convert)} FROM converted_titles SEMI JOIN missing USING (title)
            GROUP BY title HAVING count(*) = 1
        ) GROUP BY target
    """)


def _convert(db: duckdb.DuckDBPyConnection, source: str, name: str, convert: Sequence[Converter]) -> None:
    """Add the table `name`: the titles of `source` that a converter changes, with the result and its rank."""
    db.execute(f"CREATE TABLE {name} (source TEXT, title TEXT, rank INT)")
    for batch in db.table(source).to_arrow_table().to_batches(_TITLES_AT_ONCE):
        titles = batch["title"].to_pylist()
        for rank, converter in enumerate(convert):
            rows = pa.table({"source": titles, "title": list(map(converter, titles))})
            db.from_arrow(rows).filter("source != title").project(f"source, title, {rank}").insert_into(name)
