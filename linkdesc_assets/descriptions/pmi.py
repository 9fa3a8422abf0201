"""Descriptions with no teacher: the tokens of an article's own page that most set it apart from the corpus."""

import re
import sys
import tempfile
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby, islice
from operator import itemgetter
from pathlib import Path
from typing import TypedDict

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from tokenizers import Tokenizer

from linkdesc_assets.corpus.concepts import write_concepts
from linkdesc_assets.descriptions.words import display_words
from linkdesc_assets.errors import LinkdescError
from linkdesc_assets.runtime.progress import progress
from linkdesc_assets.store.schemas import CONCEPTS, DESCRIPTIONS, VOCABULARY
from linkdesc_assets.store.sql import database

VERSION = 1
BATCH = 256  # pages
_SIZES = pa.schema([("title", pa.string()), ("tokens", pa.int32())])


class PmiInfo(TypedDict):
    rows: int
    vocabulary: int
    dropped: dict[str, int]  # pages, by reason


def write_pmi(
    paragraphs: Sequence[Path],
    titles: Path,
    tokenizer: Path,
    out: Path,
    *,
    count: int,
    tokens: int,
    min_count: int,
    holdout: float,
    workers: int,
) -> PmiInfo:
    """Write the `count` most linked pages' concepts, descriptions and vocabulary, and return the counts.

    It reads every page to count the corpus, and then the concepts' pages again to describe them.
    """
    counter = _TokenCounter(tokenizer)
    with tempfile.TemporaryDirectory(dir=out) as folder:
        scratch = Path(folder)
        try:
            linked = write_concepts(
                {"en": paragraphs},
                {"en": titles},
                scratch,
                count=sys.maxsize // 4,
                min_mentions=1,
                holdout=holdout,
                workers=workers,
            )
        except LinkdescError:
            raise _too_few(tokens) from None
        corpus = _count_corpus(paragraphs, counter, scratch / "sizes.parquet")
        items, dropped = _choose(scratch, out, count, tokens, workers)

    ids = np.zeros((len(items), tokens), np.int32)
    weights = np.zeros((len(items), tokens), np.float32)
    rows = {title: row for row, title in enumerate(items)}
    english = Counter[str]()
    pages = progress(_pages(paragraphs, list(items)), desc="PMI descriptions", unit=" pages", total=len(items))
    for batch in _batches(pages):
        for (title, text), (found, counts) in zip(batch, counter.count(batch), strict=True):
            english.update(filter(counter.spellings.__contains__, re.findall(r"[^\W\d]+", text.lower())))
            if len(found) >= tokens:  # a title can be in the dump twice
                ids[rows[title]], weights[rows[title]] = _describe(found, counts, corpus, tokens, min_count)

    mass = np.bincount(ids.ravel(), weights.ravel())
    used = np.argsort(-mass, kind="stable")[: np.count_nonzero(mass)]
    vocabulary = [
        used,
        [counter.tokenizer.id_to_token(int(token)) for token in used],
        display_words(counter.tokenizer, used.tolist(), english),
        (mass[used] / mass.sum()).astype(np.float32),
    ]
    pq.write_table(pa.table(vocabulary, schema=VOCABULARY), out / "vocabulary.parquet")
    index_of = np.zeros(len(mass), np.int32)
    index_of[used] = np.arange(len(used))
    lists = [pa.FixedSizeListArray.from_arrays(a.ravel(), tokens) for a in (index_of[ids], weights, 0 * weights)]
    table = pa.table([list(items.values()), *lists, [1] * len(items)], schema=DESCRIPTIONS)
    pq.write_table(table, out / "descriptions.parquet", compression="zstd")
    return {"rows": len(items), "vocabulary": len(used), "dropped": linked["dropped"] | dropped}


class _TokenCounter:
    def __init__(self, file: Path) -> None:
        try:
            self.tokenizer = Tokenizer.from_file(str(file))
        except Exception as error:  # tokenizers raises the base class
            raise LinkdescError(f"cannot read the tokenizer {file}: {error}") from error
        self.tokenizer.no_padding()
        self.tokenizer.no_truncation()
        self.size = max(self.tokenizer.get_vocab().values()) + 1
        self.spellings = {self.tokenizer.decode([token]).strip().lower() for token in range(self.size)}
        self._ordinary = np.ones(self.size, bool)
        for token, added in self.tokenizer.get_added_tokens_decoder().items():
            self._ordinary[token] = not added.special

    def count(self, pages: Sequence[tuple[str, str]]) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Yield each page's distinct tokens, in order, and how often they occur."""
        for encoding in self.tokenizer.encode_batch_fast([text for _, text in pages], add_special_tokens=False):
            ids = np.array(encoding.ids, np.int32)
            yield np.unique(ids[self._ordinary[ids]], return_counts=True)


def _pages(files: Sequence[Path], only: Sequence[str] | None = None) -> Iterator[tuple[str, str]]:
    """Yield titles and texts. A paragraph gets a space before it, so that its first word has its usual token."""
    wanted = None if only is None else set(only)
    paragraphs = (
        paragraph
        for file in files
        for batch in pq.ParquetFile(file, pre_buffer=False).iter_batches(4096, columns=["title", "text"])
        for paragraph in zip(batch["title"].to_pylist(), batch["text"], strict=True)
    )
    for title, group in groupby(paragraphs, itemgetter(0)):
        if wanted is None or title in wanted:
            yield title, "".join(f" {text.as_py()}" for _, text in group)


def _batches(pages: Iterable[tuple[str, str]]) -> Iterator[list[tuple[str, str]]]:
    pages = iter(pages)
    while batch := list(islice(pages, BATCH)):
        yield batch


def _count_corpus(files: Sequence[Path], counter: _TokenCounter, sizes: Path) -> np.ndarray:
    """Return how often each token occurs. `sizes` gets each page's number of distinct tokens."""
    corpus = np.zeros(counter.size, np.int64)
    with pq.ParquetWriter(sizes, _SIZES) as writer:
        for batch in _batches(progress(_pages(files), desc="counting tokens", unit=" pages")):
            counted = list(counter.count(batch))
            for found, counts in counted:
                corpus[found] += counts
            writer.write_table(pa.table([[title for title, _ in batch], [len(c) for c, _ in counted]], schema=_SIZES))
    return corpus


def _choose(scratch: Path, out: Path, count: int, tokens: int, workers: int) -> tuple[dict[str, int], dict[str, int]]:
    """Write the concepts. Return their items by title, in the items' order, and the numbers left out."""
    with database(scratch, workers, linked=[scratch / "concepts.parquet"], sizes=[scratch / "sizes.parquet"]) as db:
        db.execute(
            """
            CREATE TABLE pages AS
            SELECT linked.*, CASE
                WHEN tokens IS NULL THEN 'no text in the dump'
                WHEN tokens < ? THEN 'too little text' END AS reason
            FROM linked LEFT JOIN (SELECT title, max(tokens) AS tokens FROM sizes GROUP BY 1) USING (title)
            """,
            [tokens],
        )
        dropped = dict(db.sql("SELECT reason, count(*) FROM pages GROUP BY 1 ORDER BY 1").fetchall())
        eligible = dropped.pop(None, 0)
        if min(eligible, count) < 2:
            raise _too_few(tokens)
        chosen = db.sql(
            f"SELECT * EXCLUDE reason FROM pages WHERE reason IS NULL ORDER BY links DESC, item LIMIT {count}"
        ).to_arrow_table()
    pq.write_table(chosen.cast(CONCEPTS), out / "concepts.parquet")
    items = {row["title"]: row["item"] for row in chosen.sort_by("item").to_pylist()}
    return items, dropped | {"not among the most linked": eligible - len(items)}


def _too_few(tokens: int) -> LinkdescError:
    return LinkdescError(
        f"PMI descriptions need 2 English pages that have a Wikidata item, a link from a training page and {tokens} "
        "different tokens: read more pages (max_pages), or ask for fewer tokens"
    )


def _describe(
    found: np.ndarray, counts: np.ndarray, corpus: np.ndarray, tokens: int, min_count: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return a page's best tokens and their weights. On a short page the floor drops until enough tokens pass it.

    PMI is log(count in the page / count in the corpus) plus a constant, so its softmax is proportional to that ratio.
    """
    passing = counts >= min(min_count, np.partition(counts, -tokens)[-tokens])
    found = found[passing]
    ratios = counts[passing] / corpus[found]
    best = np.argsort(-ratios, kind="stable")[:tokens]
    return found[best], ratios[best] / ratios[best].sum()
