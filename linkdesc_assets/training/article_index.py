"""Writing the index of all articles, from titles and training pages. Nothing is encoded, and memory stays flat."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack
from pathlib import Path

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from scipy import sparse

from linkdesc_assets.corpus.samples import Corpus
from linkdesc_assets.descriptions.distributions import codes, indices_of
from linkdesc_assets.inference.aliases import EXACT_TITLE, LINKS_PER_TITLE_GRADE, OTHER, UNQUALIFIED_TITLE, keyed
from linkdesc_assets.inference.article_index import ALIAS_COLUMNS, ARTICLE_COLUMNS, FOLDER, TOPIC_SCALE
from linkdesc_assets.inference.keys import derived_keys, title_key
from linkdesc_assets.runtime.progress import progress
from linkdesc_assets.store.schemas import ALIASES
from linkdesc_assets.store.sql import scan
from linkdesc_assets.text.languages import CAPITALIZED_NOUNS, DISAMBIGUATION_QUALIFIERS, ENGLISH_DATES

ROWS_AT_ONCE = 100_000
TOPIC_CHANNELS = 48  # at most
TOPIC_PAGES = 20_000  # whose vectors choose the topics' axes


def write_index(
    corpus: Corpus, titles: Mapping[str, Path], concepts: np.ndarray, vectors: np.ndarray, out: Path
) -> None:
    """Write the index into a model's folder. `vectors` has a row for each of the sorted items `concepts`."""
    (folder := out / FOLDER).mkdir()
    with corpus.connect() as db:
        selects = (f"SELECT '{language}' AS language, * FROM {scan([file])}" for language, file in titles.items())
        db.execute(f"CREATE VIEW titles AS {' UNION ALL '.join(selects)}")
        _define_articles(db)
        columns = db.sql("SELECT item, links, wikis, is_name, title FROM articles ORDER BY item").to_arrow_table()
        for (name, dtype), column in zip(ARTICLE_COLUMNS.items(), columns.columns, strict=False):
            np.save(folder / f"{name}.npy", column.to_numpy().astype(dtype))
        _, offsets, text = columns["title"].cast(pa.large_string()).combine_chunks().buffers()
        np.save(folder / "title_offsets.npy", np.frombuffer(offsets, np.int64, len(columns) + 1))
        np.save(folder / "title_bytes.npy", np.frombuffer(text, np.uint8))
        items = columns["item"].to_numpy()
        del columns, offsets, text
        _write_aliases(db, folder)
    _write_topics(corpus.files, items, concepts, vectors, folder)


def _define_articles(db: duckdb.DuckDBPyConnection) -> None:
    """Add the table `articles`. One is a name if its links have a capital in mid-sentence, above all in English."""
    qualifiers = "|".join(DISAMBIGUATION_QUALIFIERS)
    db.execute(rf"""
        CREATE TABLE articles AS
        WITH initials AS (
            SELECT span.item, language, text[span.start + 1] AS letter,
                span.start > 1 AND text[span.start - 1] NOT IN ('.', '!', '?') AND upper(letter) != lower(letter)
                    AND language NOT IN {tuple(sorted(CAPITALIZED_NOUNS))} AS tells
            FROM (SELECT language, text, unnest(spans) AS span FROM numbered) WHERE span.item NOT NULL
        ),
        linked AS (
            SELECT item, count(*) AS links, coalesce(
                avg((letter = upper(letter))::INT) FILTER (tells AND language = 'en'),
                avg((letter = upper(letter))::INT) FILTER (tells)
            ) AS capitals FROM initials GROUP BY item
        ),
        titled AS (
            SELECT item, coalesce(min(english_title), min_by(article, language)) AS title,
                count(*) FILTER (titles.title = article) AS wikis
            FROM titles GROUP BY item
            HAVING NOT bool_or(disambiguation OR regexp_matches(article, ' \(({qualifiers})\)$'))
        )
        SELECT item, title, wikis, coalesce(links, 0) AS links,
            coalesce(capitals > 0.5, regexp_matches(title, '^[^(]+\p{{Lu}}|^\pL+( \(|$)'))
                AND title NOT IN {tuple(sorted(ENGLISH_DATES))} AS is_name
        FROM titled LEFT JOIN linked USING (item)
    """)


def _write_aliases(db: duckdb.DuckDBPyConnection, folder: Path) -> None:
    """Write the aliases in the order of `merge_aliases`. The rows are keyed in Python, and merged by DuckDB."""
    anchors = """
        SELECT anchor, language, item, count, 0 AS title
        FROM (SELECT anchor, language, item, count(*) AS count FROM links GROUP BY ALL) SEMI JOIN articles USING (item)
    """
    titles = rf"""
        SELECT regexp_replace(titles.title, ' \([^()]*\)$', '') AS anchor, language,
            coalesce(articles.item, {OTHER}) AS item, (anchor = titles.title AND articles.item NOT NULL)::INT AS count,
            if(anchor = titles.title, {EXACT_TITLE}, {UNQUALIFIED_TITLE}) AS title, titles.title AS page,
            coalesce(links + 1, 0) AS fame, coalesce(is_name AND titles.title = article, false) AS is_name
        FROM titles LEFT JOIN articles USING (item) ORDER BY anchor
    """
    with pq.ParquetWriter(spill := folder / "keys.parquet", ALIASES) as writer:
        for table in progress(_tables(db, anchors), desc="indexing anchors", unit=" batches"):
            writer.write_table(keyed(table))
        for table in progress(_tables(db, titles), desc="indexing titles", unit=" batches"):
            writer.write_table(pa.concat_tables([keyed(table), _title_keys(table)]))
    merged = f"SELECT key, item, sum(count) AS count, max(title) AS title FROM {scan([spill])} GROUP BY ALL"
    ordered = f"""
        SELECT key, item, least(count, {np.iinfo(np.int32).max})::INT, merged.title FROM ({merged}) merged
        LEFT JOIN (SELECT item, links + wikis AS fame FROM articles) USING (item)
        ORDER BY key, count + {LINKS_PER_TITLE_GRADE} * merged.title DESC, fame DESC, item
    """
    write_columns(_tables(db, ordered), ALIAS_COLUMNS, folder)
    spill.unlink()


def _tables(db: duckdb.DuckDBPyConnection, sql: str) -> Iterator[pa.Table]:
    return (pa.table(batch) for batch in db.sql(sql).to_arrow_reader(ROWS_AT_ONCE) if len(batch))


def _title_keys(titles: pa.Table) -> pa.Table:
    """Return the rows of each exact title, and those of its derived forms, which count as its article's links."""
    rows = []
    columns = titles.select(["anchor", "page", "language", "item", "title", "fame", "is_name"]).to_pydict().values()
    for anchor, page, language, item, grade, fame, is_name in zip(*columns, strict=True):
        rows.append((title_key(page, language), item, 0, 0))
        rows += [(key, item, fame, grade) for key in derived_keys(anchor, is_name)] if fame else []
    return pa.table(list(zip(*rows, strict=True)), schema=ALIASES)


def write_columns(tables: Iterable[pa.Table], columns: Mapping[str, type], folder: Path) -> None:
    """Write each column of a stream of tables as a numpy file. Its header has room for any length, which comes last."""
    with ExitStack() as stack:
        files = {name: stack.enter_context((folder / f"{name}.npy").open("wb")) for name in columns}

        def write_headers(rows: int) -> None:
            for name, file in files.items():
                file.seek(0)
                header = {"descr": np.dtype(columns[name]).str, "fortran_order": False, "shape": (rows,)}
                np.lib.format.write_array_header_1_0(file, header)

        write_headers(rows := 0)
        for table in tables:
            rows += len(table)
            for (name, file), column in zip(files.items(), table.columns, strict=True):
                file.write(column.to_numpy().astype(columns[name]).tobytes())
        write_headers(rows)


def _write_topics(
    files: Iterable[Path], items: np.ndarray, concepts: np.ndarray, vectors: np.ndarray, folder: Path
) -> None:
    """Write each article's topic: the mean of the pages that link to it, each the mean of the concepts it links."""
    sample, wanted = [], TOPIC_PAGES
    for _, _, means in _pages(files, concepts):
        sample.append(means[:wanted] @ vectors)
        if not (wanted := wanted - len(sample[-1])):
            break
    pages = np.vstack(sample)
    centre = pages.mean(0)
    variances, axes = np.linalg.eigh((pages - centre).T @ (pages - centre) / len(pages))
    axes = (axes * variances.clip(min=variances[-1] / 1e3 + 1e-12) ** -0.25)[:, -TOPIC_CHANNELS:].astype(np.float32)
    projected = (vectors - centre) @ axes
    sums = np.zeros((len(items), axes.shape[1]), np.float32)
    for linked, page_of_link, means in _pages(files, concepts):
        rows, inverse = np.unique(indices_of(items, linked), return_inverse=True)
        incidence = sparse.csr_array(
            (np.ones(len(linked), np.float32), (inverse, page_of_link)), (len(rows), means.shape[0])
        )
        sums[rows[rows >= 0]] += (incidence @ _unit(means @ projected))[rows >= 0]
    topics = np.empty(sums.shape, np.int8)
    for start in range(0, len(sums), ROWS_AT_ONCE):
        topics[start : start + ROWS_AT_ONCE] = (_unit(sums[start : start + ROWS_AT_ONCE]) * TOPIC_SCALE).round()
    np.save(folder / "topics.npy", topics)
    np.save(folder / "topic_axes.npy", np.vstack([axes, -centre @ axes]))


def _pages(files: Iterable[Path], concepts: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray, sparse.csr_array]]:
    """Yield batches of links: their items, their pages' numbers, and the matrix that averages each page's concepts."""
    for file in files:
        for batch in pq.ParquetFile(file).iter_batches(ROWS_AT_ONCE, columns=["page", "spans"]):
            items = batch["spans"].flatten().field("item").fill_null(0).to_numpy()
            pages = codes(pa.chunked_array([batch["page"]]))[pc.list_parent_indices(batch["spans"]).to_numpy()]
            known = indices_of(concepts, items)
            linking = pages[known >= 0]
            weights = 1 / np.bincount(linking)[linking].astype(np.float32)
            yield (
                items,
                pages,
                sparse.csr_array((weights, (linking, known[known >= 0])), (pages.max() + 1, len(concepts))),
            )


def _unit(rows: np.ndarray) -> np.ndarray:
    return rows / np.linalg.norm(rows, axis=1, keepdims=True).clip(min=1e-9)
