"""The concepts: the English articles that the model can describe and name."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from linkdesc_assets.errors import LinkdescError
from linkdesc_assets.store.sql import database, scan
from linkdesc_assets.wiki.splits import define_split

VERSION = 1


def write_concepts(
    paragraphs: Mapping[str, Sequence[Path]],
    titles: Mapping[str, Path],
    out: Path,
    *,
    count: int,
    min_mentions: int,
    holdout: float,
    workers: int,
) -> dict[str, Any]:
    """Write `concepts.parquet`, the `count` items most linked from training pages, and return the counts."""
    with database(out, workers, english=[titles["en"]]) as db:
        define_split(db, holdout)
        db.execute("CREATE TABLE counts (language VARCHAR, item BIGINT, links BIGINT)")
        for language, files in paragraphs.items():
            db.execute(
                f"""
                INSERT INTO counts
                WITH titles AS (SELECT title, item FROM {scan([titles[language]])}),
                targets AS (
                    SELECT target AS title, count(*) AS links FROM (
                        SELECT unnest(links).target AS target
                        FROM {scan(files)} LEFT JOIN titles USING (title) WHERE split_of(item, title) = 'train'
                    ) GROUP BY 1
                )
                SELECT $language, item, sum(links) FROM targets JOIN titles USING (title) GROUP BY item
                """,
                {"language": language},
            )
        db.execute(
            """
            CREATE TABLE linked AS
            SELECT item, title, links, english_mentions, CASE
                WHEN title IS NULL THEN 'no English article'
                WHEN disambiguation THEN 'disambiguation page'
                WHEN english_mentions < ? THEN 'too few English mentions' END AS reason
            FROM (
                SELECT item, sum(links)::BIGINT AS links,
                    coalesce(sum(links) FILTER (language = 'en'), 0)::BIGINT AS english_mentions
                FROM counts GROUP BY item
            ) LEFT JOIN (SELECT item, title, disambiguation FROM english WHERE title = english_title) USING (item)
            """,
            [min_mentions],
        )
        chosen = db.sql(
            f"SELECT * EXCLUDE reason FROM linked WHERE reason IS NULL ORDER BY links DESC, item LIMIT {count}"
        )
        chosen.write_parquet(str(out / "concepts.parquet"))
        dropped = dict(db.sql("SELECT reason, count(*) FROM linked GROUP BY 1 ORDER BY 1").fetchall())
    eligible = dropped.pop(None, 0)
    if eligible < 2:
        raise LinkdescError(
            f"only {eligible} articles have a Wikidata item and {min_mentions} English mentions: "
            "read more pages (max_pages), or lower concepts.min_mentions"
        )
    return {"rows": min(count, eligible), "dropped": dropped | {"not among the most linked": max(eligible - count, 0)}}
