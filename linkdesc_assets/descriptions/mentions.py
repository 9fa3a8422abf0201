"""The English mentions that the teacher reads.

They are the ones with the lowest hashes, so a new dump leaves most of the sample as it was.
"""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import xxhash

from linkdesc_assets.descriptions.words import FUNCTION_WORDS
from linkdesc_assets.store.schemas import MENTIONS
from linkdesc_assets.store.sql import database
from linkdesc_assets.text.spans import Mention
from linkdesc_assets.text.windows import around, sentence_ends
from linkdesc_assets.wiki.splits import define_split

WORDS_A_SENTENCE = 4
MIN_PARAGRAPH = 80  # characters, for its plain words to be sampled
_WORD = re.compile(r"(?<![\w'’-])[A-Za-z][a-z]{2,}(?![\w'’-])")


def write_mentions(
    paragraphs: Sequence[Path],
    titles: Path,
    concepts: Path,
    out: Path,
    *,
    per_concept: int,
    words: int,
    names: int,
    reach: int,
    holdout: float,
    workers: int,
) -> None:
    """Write a sample of each concept's links, from training pages.

    After them, with no item, come `names` capitalized links to other articles, and about `words` plain words.
    """
    with (
        database(out.parent, workers, paragraphs=paragraphs, titles=[titles], concepts=[concepts]) as db,
        pq.ParquetWriter(out, MENTIONS) as writer,
    ):
        define_split(db, holdout)
        db.execute("""
            CREATE VIEW training AS SELECT title, paragraph, text, links
            FROM paragraphs LEFT JOIN titles USING (title) WHERE split_of(item, title) = 'train'
        """)
        # One page can link a concept often; its first link ranks with other pages', and the rest come after all those.
        links = db.sql(f"""
            WITH links AS (
                SELECT title AS page, paragraph, unnest(link) FROM (
                    SELECT title, paragraph, unnest(links) AS link FROM training)
            ),
            ranked AS (
                SELECT item, page, paragraph, "start", "end",
                    row_number() OVER (PARTITION BY item, page ORDER BY paragraph, "start") AS nth
                FROM links JOIN (SELECT title, item FROM titles SEMI JOIN concepts USING (item)) ON target = title
            ),
            chosen AS (
                SELECT item, page AS title, paragraph, "start", "end" FROM ranked
                QUALIFY row_number() OVER (PARTITION BY item ORDER BY nth, stable_hash(page || item)) <= {per_concept}
            )
            SELECT DISTINCT item, text, "start", "end" FROM chosen JOIN paragraphs USING (title, paragraph)
            WHERE "end" <= length(text)
        """)
        others = db.sql(rf"""
            SELECT NULL, text, "start", "end"
            FROM (SELECT title AS page, paragraph, text, unnest(links, recursive := true) FROM training)
            ANTI JOIN (SELECT title FROM titles SEMI JOIN concepts USING (item)) ON target = title
            WHERE regexp_matches(text["start" + 1 : "end"], '^\p{{Lu}}')
            ORDER BY stable_hash(page || paragraph || ' ' || "start"), text, "start" LIMIT {names}
        """)
        for sample in (links, others):
            for batch in sample.to_arrow_reader(4096):
                rows = [
                    _row(item, Mention(text, start, end), reach)
                    for item, text, start, end in zip(*batch.to_pydict().values(), strict=True)
                ]
                writer.write_table(pa.Table.from_pylist(rows, MENTIONS))
        texts = db.sql(f"""
            SELECT text FROM training WHERE length(text) >= {MIN_PARAGRAPH}
            ORDER BY stable_hash(title || paragraph), text LIMIT {-(-words // WORDS_A_SENTENCE)}
        """)
        for batch in texts.to_arrow_reader(4096):
            rows = [word._asdict() for text in batch["text"].to_pylist() for word in plain_words(text, reach)]
            writer.write_table(pa.Table.from_pylist(rows, MENTIONS))


def _row(item: int | None, mention: Mention, reach: int) -> dict[str, object]:
    return {"item": item, **around(mention, reach, sentence_ends(mention.text))._asdict()}


def plain_words(paragraph: str, reach: int) -> Iterator[Mention]:
    """Yield a few words of one stretch of the paragraph. They share their text, so the student reads it once."""

    def words_of(text: str) -> list[Mention]:
        found = [Mention(text, *word.span()) for word in _WORD.finditer(text) if word[0].lower() not in FUNCTION_WORDS]
        salt = xxhash.xxh3_64_intdigest(text.encode())
        return sorted(found, key=lambda word: xxhash.xxh3_64_intdigest(str(word.start).encode(), salt))

    for first in words_of(paragraph)[:1]:
        yield from words_of(around(first, reach, sentence_ends(paragraph)).text)[:WORDS_A_SENTENCE]
