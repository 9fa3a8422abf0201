"""A few rows of an artifact for people to read: titles and words in place of items and token numbers."""

from collections import Counter
from collections.abc import Callable, Sequence
from itertools import groupby, islice
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
from tokenizers import Tokenizer

from linkdesc_assets.descriptions.aggregate import Answer, answers_of
from linkdesc_assets.descriptions.distributions import Distributions
from linkdesc_assets.descriptions.words import display_words
from linkdesc_assets.inference.wording import wording_of
from linkdesc_assets.model.pretrained import Pretrained
from linkdesc_assets.settings import Settings
from linkdesc_assets.stages.layout import path_of
from linkdesc_assets.stages.text import CONCEPTS, PARAGRAPHS
from linkdesc_assets.store.artifacts import Artifact, find

SAMPLE_ROWS = 5
SAMPLE_WORDS = 5

Rows = list[dict[str, Any]]


def sample_of(settings: Settings, asset: str, artifact: Artifact) -> Rows:
    """Return the rows that stand for an artifact in the UI. Only the start of a large table is read."""
    if asset in _READABLE:
        return _READABLE[asset](settings, artifact)
    if examples := artifact.info.get("examples"):
        return examples
    tables = map(_head, artifact.files(PARAGRAPHS if asset == "articles" else "*.parquet"))
    return next((table.to_pylist() for table in tables if len(table)), [])


def _teacher_features(settings: Settings, artifact: Artifact) -> Rows:
    """Return one mention of each of the first concepts, with the teacher's likeliest words for it."""
    size = Pretrained(artifact.path, "").vocabulary_size
    answers = answers_of(artifact.path / "features.parquet", size, settings.descriptions.temperature)
    by_item = groupby(answers, lambda answer: answer.mention["item"])
    firsts = [next(group) for _, group in islice(by_item, SAMPLE_ROWS)]
    titles = _titles(find(path_of(settings, "concepts")), [answer.mention["item"] for answer in firsts])
    tokenizer = Tokenizer.from_file(str(artifact.path / "tokenizer.json"))
    return [
        {
            "span": _span(answer.mention),
            "words": _likeliest_words(tokenizer, answer),
            "article": title,
            "text": answer.mention["text"],
        }
        for answer, title in zip(firsts, titles, strict=True)
    ]


def _likeliest_words(tokenizer: Tokenizer, answer: Answer) -> str:
    weights: dict[str, float] = {}
    words = display_words(tokenizer, answer.tokens.tolist(), Counter())
    for word, probability in zip(words, answer.probabilities, strict=True):
        if word:
            weights[word] = weights.get(word, 0) + probability
    return ", ".join(sorted(weights, key=lambda word: -weights[word])[:SAMPLE_WORDS])


def _descriptions(artifact: Artifact, concepts: Artifact | None) -> Rows:
    table = _head(artifact.path / "descriptions.parquet")
    return _described(artifact, table, _titles(concepts, table["item"].to_pylist()))


def _published_articles(settings: Settings, model: Artifact) -> Rows:
    table = _head(model.path / "articles.parquet")
    return _described(model, table, table["title"].to_pylist())


def _described(artifact: Artifact, table: pa.Table, titles: Sequence[str]) -> Rows:
    """Return each title with the best words of its row's distribution, ranked as `describe` ranks them."""
    vocabulary = pq.read_table(artifact.path / "vocabulary.parquet")
    distributions = Distributions.of(table).matrix(len(vocabulary)).toarray()
    best = wording_of(vocabulary).top(distributions, SAMPLE_WORDS)
    return [
        {"article": title, "words": ", ".join(word for word, _ in words)}
        for title, words in zip(titles, best, strict=True)
    ]


def _aligned_nouns(settings: Settings, artifact: Artifact) -> Rows:
    return [
        {
            "span": _span(noun),
            "English span": _span(noun, "english_"),
            "text": noun["text"],
            "English text": noun["english_text"],
        }
        for noun in _head(artifact.path / "nouns.parquet").to_pylist()
    ]


def _head(file: Path) -> pa.Table:
    with pq.ParquetFile(file, pre_buffer=False) as reader:
        return pa.Table.from_batches(islice(reader.iter_batches(SAMPLE_ROWS), 1), reader.schema_arrow)


def _span(row: dict[str, Any], prefix: str = "") -> str:
    return row[f"{prefix}text"][row[f"{prefix}start"] : row[f"{prefix}end"]]


def _titles(concepts: Artifact | None, items: Sequence[int | None]) -> list[str]:
    """Return each item's English title, or its Wikidata name if it is a concept no longer. A plain word has none."""
    titles: dict[int | None, str] = {None: ""}
    if concepts and (wanted := [item for item in items if item is not None]):
        found = pq.read_table(concepts.path / CONCEPTS, columns=["item", "title"], filters=[("item", "in", wanted)])
        titles |= {row["item"]: row["title"] for row in found.to_pylist()}
    return [titles.get(item, f"Q{item}") for item in items]


_READABLE: dict[str, Callable[[Settings, Artifact], Rows]] = {
    "teacher_features": _teacher_features,
    "article_descriptions": lambda settings, artifact: _descriptions(artifact, find(path_of(settings, "concepts"))),
    "sense_descriptions": lambda settings, artifact: _descriptions(artifact, find(path_of(settings, "concepts"))),
    "pmi_descriptions": lambda settings, artifact: _descriptions(artifact, artifact),
    "sentence_pairs": _aligned_nouns,
    "published_model": _published_articles,
}
