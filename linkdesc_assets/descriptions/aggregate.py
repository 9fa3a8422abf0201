"""From the teacher's features to descriptions: for each mention, and for each concept."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import groupby, islice
from pathlib import Path
from typing import Any, NamedTuple, TypedDict

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from tokenizers import Tokenizer

from linkdesc_assets.descriptions.words import display_words
from linkdesc_assets.model.pretrained import Pretrained
from linkdesc_assets.settings.sections import DescriptionSettings
from linkdesc_assets.store.schemas import DESCRIPTIONS, MENTION_DESCRIPTIONS, MENTIONS, VOCABULARY

VERSION = 1
TEACHER_FILES = ("config.json", "tokenizer.json")  # kept beside the features, to give their token numbers a meaning


class DescriptionCounts(TypedDict):
    rows: int
    mentions: int
    vocabulary: int
    share_of_mass_in_vocabulary: float


class Answer(NamedTuple):
    """An answer is a mention's row, and the teacher's probabilities averaged over its masks. Tokens can repeat."""

    mention: dict[str, Any]
    tokens: np.ndarray
    probabilities: np.ndarray


def write_descriptions(features: Path, out: Path, settings: DescriptionSettings) -> DescriptionCounts:
    """Write `vocabulary.parquet`, `descriptions.parquet` and `mentions.parquet`, and return their sizes."""
    size = Pretrained(features, "").vocabulary_size
    answers = partial(answers_of, features / "features.parquet", size, settings.temperature)
    mass, english = np.zeros(size), Counter[str]()
    for answer in answers():
        english.update(re.findall(r"[^\W\d]+", answer.mention["text"].lower()))
        np.add.at(mass, answer.tokens, answer.probabilities)
    ids = np.argsort(-mass, kind="stable")[: min(settings.vocabulary, np.count_nonzero(mass))]
    describe = describing(ids, size, settings.tokens)

    tokenizer = Tokenizer.from_file(str(features / "tokenizer.json"))
    tokens = [tokenizer.id_to_token(token) or "" for token in ids]
    vocabulary = [
        ids,
        tokens,
        display_words(tokenizer, ids.tolist(), english),
        (mass[ids] / mass[ids].sum()).astype(np.float32),
    ]
    pq.write_table(pa.table(vocabulary, schema=VOCABULARY), out / "vocabulary.parquet")

    mentions = write_rows(
        out / "mentions.parquet", MENTION_DESCRIPTIONS, (a.mention | describe([a]) for a in answers())
    )
    groups = groupby(answers(), lambda answer: answer.mention["item"])
    concepts = ({"item": item} | describe(list(group)) for item, group in groups if item is not None)
    return {
        "rows": write_rows(out / "descriptions.parquet", DESCRIPTIONS, concepts),
        "mentions": mentions,
        "vocabulary": len(ids),
        "share_of_mass_in_vocabulary": float(mass[ids].sum() / mass.sum()),
    }


def describing(ids: np.ndarray, size: int, tokens: int) -> Callable[[list[Answer]], dict[str, Any]]:
    """Return a function from some mentions' answers to their description, over the teacher's tokens `ids`."""
    index_of = np.full(size, -1)
    index_of[ids] = np.arange(len(ids))

    def describe(group: list[Answer]) -> dict[str, Any]:
        rows = np.repeat(np.arange(len(group)), [len(answer.tokens) for answer in group])
        indices, columns = np.unique(index_of[np.concatenate([answer.tokens for answer in group])], return_inverse=True)
        dense = np.zeros((len(group), len(indices)), np.float32)
        np.add.at(dense, (rows, columns), np.concatenate([answer.probabilities for answer in group]))
        dense[:, indices < 0] = 0
        mean = dense.mean(0)
        top = np.argsort(-mean, kind="stable")[: min(tokens, np.count_nonzero(mean))]
        return {"indices": indices[top], "mean": mean[top], "std": dense[:, top].std(0), "count": len(group)}

    return describe


def answers_of(features: Path, size: int, temperature: float, *, last_mask: bool = False) -> Iterator[Answer]:
    """Yield the answer for each row of a file of features, from a vocabulary of `size` tokens.

    With `last_mask`, it is that of the last prompt's last mask alone.
    """
    for batch in pq.ParquetFile(features).iter_batches(4096):
        masks = batch["answers"].flatten()
        if last_mask:
            masks = masks.take(batch["answers"].offsets.to_numpy()[1:] - batch["answers"].offsets[0].as_py() - 1)
        tokens, logits = (
            masks.field(name).flatten().to_numpy().reshape(len(masks), -1) for name in ("tokens", "logits")
        )
        logits = logits.astype(np.float64) / temperature
        rest = masks.field("rest_logit").to_numpy() / temperature + np.log(size - logits.shape[1])
        normalizer = np.logaddexp(np.logaddexp.reduce(logits, axis=1), rest)
        probabilities = np.exp(logits - normalizer[:, None]) * (len(batch) / len(masks))
        columns = (tokens.reshape(len(batch), -1), probabilities.reshape(len(batch), -1))
        yield from map(Answer, batch.select(MENTIONS.names).to_pylist(), *columns)


def write_rows(path: Path, schema: pa.Schema, rows: Iterable[dict[str, Any]]) -> int:
    """Write the rows in batches, and return their number."""
    count, rows = 0, iter(rows)
    with pq.ParquetWriter(path, schema, compression="zstd") as writer:
        while batch := list(islice(rows, 8192)):
            writer.write_table(pa.Table.from_pylist(batch, schema))
            count += len(batch)
    return count
