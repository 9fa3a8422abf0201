"""A sample of Tatoeba's English sentences with their translations.

They are the ones with the lowest hashes, so a new download leaves most of the sample as it was.
"""

import re
import tempfile
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path

import duckdb
import langcodes
import pyarrow as pa
import pyarrow.compute as pc

from linkdesc_assets.descriptions.pairs.files import files_at, tables
from linkdesc_assets.errors import LinkdescError
from linkdesc_assets.store.sql import database

THREADS = 2  # unpacking is the slow part, and each thread raises DuckDB's memory limit
# Wikipedia's codes that are not the standard ones.
_STANDARD = {"als": "gsw", "bat-smg": "sgs", "fiu-vro": "vro", "no": "nb", "roa-rup": "rup", "zh-classical": "lzh"}
_NAMED = re.compile(r"([a-z]{3})-eng\b|eng-([a-z]{3})\b")
_ENGLISH = r"(?i)(^|[ \"])(the|you|your|this|that|with|have|are|and|it|she|they|what|not|his|i'm|\w+n't)[ .,?!']"
_LEAST_ENGLISH, _ENOUGH_LINES = 0.1, 50  # over half of Tatoeba's English sentences have one of those words


def read_pairs(files: Sequence[Path], language: str, most: int) -> tuple[list[tuple[str, str]], dict[str, int]]:
    """Return at most `most` (English, other) pairs, one for each English sentence, and the drops by reason."""
    paths = [file for path in files for file in files_at(path)]
    with database(Path(tempfile.gettempdir()), THREADS) as db:
        db.execute(r"""
            CREATE TABLE pairs (english TEXT, other TEXT);
            CREATE TABLE sentences (id INT, is_english BOOL, text TEXT);
            CREATE TABLE links (source INT, target INT);
            CREATE MACRO tidy(text) AS nfc_normalize(trim(text));
        """)
        read = {table for file in paths for table in _load(db, file, language)}
        names = ", ".join(map(str, files))
        if len(missing := {"sentences", "links"} - read) == 1:
            raise LinkdescError(f"{names}: sentences.csv and links.csv go together, and {missing.pop()}.csv is missing")
        # Nearly every link is listed both ways, but not all.
        db.execute("""
            INSERT INTO pairs
            SELECT english.text, other.text FROM (
                SELECT DISTINCT if(a.is_english, a.id, b.id) AS english_id, if(a.is_english, b.id, a.id) AS other_id
                FROM links JOIN sentences a ON source = a.id JOIN sentences b ON target = b.id
                WHERE a.is_english != b.is_english
            ) JOIN sentences english ON english_id = english.id JOIN sentences other ON other_id = other.id;
            DROP TABLE links;
            DROP TABLE sentences;
            CREATE TABLE judged AS SELECT english, other, count(*) AS copies, CASE
                WHEN english = '' OR other = '' THEN 'empty side'
                WHEN english = other THEN 'untranslated'
            END AS fault
            FROM (SELECT tidy(english) AS english, tidy(other) AS other FROM pairs) GROUP BY english, other;
        """)
        pairs = db.sql(f"""
            SELECT english, min_by(other, stable_hash(other)) FROM judged WHERE fault IS NULL
            GROUP BY english ORDER BY stable_hash(english), english LIMIT {most:d}
        """).fetchall()
        dropped = dict(
            db.sql("SELECT fault, sum(copies) FROM judged WHERE fault NOT NULL GROUP BY 1 ORDER BY 1").fetchall()
        )
        [(lines, distinct, sentences)] = db.sql("""
            SELECT sum(copies), count(*), count(DISTINCT english) FROM judged WHERE fault IS NULL
        """).fetchall()
    if not distinct:
        raise LinkdescError(f"{names}: no English sentence has a translation in the language {language}")
    dropped |= {
        "repeated": lines - distinct,
        "another translation": distinct - sentences,
        "over the limit": sentences - len(pairs),
    }
    return pairs, {reason: count for reason, count in dropped.items() if count}


def _load(db: duckdb.DuckDBPyConnection, file: Path, language: str) -> Iterator[str]:
    """Add the file's rows to their tables, and yield those tables' names."""
    wanted = _language(_STANDARD.get(language, language))
    named = _NAMED.match(file.name.lower())
    if named and _language(code := named[1] or named[2]) not in (wanted, None):
        raise LinkdescError(f"{file}: by its name it holds the language {code}, not {language}")
    for path, blocks in tables(file):
        order = None
        for table, columns in blocks:
            if table == "sentences":
                ids, codes, texts = columns
                kept = [code for code in codes.unique().to_pylist() if _language(code) in ("en", wanted)]
                rows = pa.table([ids, pc.equal(codes, "eng"), texts], ["id", "is_english", "text"])
                rows = rows.filter(pc.is_in(codes, pa.array(kept, pa.string())))
            elif table == "links":
                rows = pa.table([column.cast(pa.int32()) for column in columns], ["source", "target"])
            else:
                order = order or _english_first(path, columns)
                rows = pa.table([columns[index] for index in order], ["english", "other"])
            db.from_arrow(rows).insert_into(table)
            yield table


@cache
def _language(code: str) -> str | None:
    """Return one name for a language's codes: zh, zho and cmn all give zh."""
    return langcodes.Language.get(code).prefer_macrolanguage().language if langcodes.tag_is_valid(code) else None


def _english_first(path: Path, columns: list[pa.Array]) -> tuple[int, int]:
    first, second = (pc.mean(pc.match_substring_regex(column, _ENGLISH)).as_py() for column in columns)
    if len(columns[0]) >= _ENOUGH_LINES and max(first, second) < _LEAST_ENGLISH:
        raise LinkdescError(f"{path}, lines 1 to {len(columns[0])}: neither column is English")
    return (0, 1) if first >= second else (1, 0)
