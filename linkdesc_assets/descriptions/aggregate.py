"""From the teacher's features to descriptions: for each mention, and for each concept."""

from collections import Counter
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple, TypedDict

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from scipy import sparse
from tokenizers import Tokenizer

from linkdesc_assets.descriptions.words import display_words
from linkdesc_assets.model.pretrained import Pretrained
from linkdesc_assets.settings.sections import DescriptionSettings
from linkdesc_assets.store.schemas import DESCRIPTIONS, MENTION_DESCRIPTIONS, MENTIONS, VOCABULARY

VERSION = 1
ROWS_AT_ONCE = 4096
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


class AnswerBatch(NamedTuple):
    """Holds the rows of many mentions, and a row of tokens and of probabilities for each."""

    mentions: pa.Table
    tokens: np.ndarray
    probabilities: np.ndarray

    def matrix(self, ids: np.ndarray, size: int) -> sparse.csr_array:
        """Return the probabilities with a column for each of the teacher's tokens `ids`, of the `size` that it has."""
        column_of = np.full(size, -1)
        column_of[ids] = np.arange(len(ids))
        columns = column_of[self.tokens]
        entries = (
            self.probabilities[columns >= 0].astype(np.float32),
            ((columns >= 0).nonzero()[0], columns[columns >= 0]),
        )
        return sparse.csr_array(entries, shape=(len(columns), len(ids)))


def write_descriptions(features: Path, out: Path, settings: DescriptionSettings) -> DescriptionCounts:
    """Write `vocabulary.parquet`, `descriptions.parquet` and `mentions.parquet`, and return their sizes."""
    size = Pretrained(features, "").vocabulary_size
    batches = partial(answer_batches, features / "features.parquet", size, settings.temperature)
    mass, english = np.zeros(size), Counter[str]()
    for batch in batches():
        words = pc.split_pattern_regex(pc.utf8_lower(batch.mentions["text"]), r"[^\pL_]+").combine_chunks().flatten()
        english.update(dict(zip(*(column.to_pylist() for column in words.value_counts().flatten()), strict=True)))
        mass += np.bincount(batch.tokens.ravel(), batch.probabilities.ravel(), size)
    del english[""]
    ids = np.argsort(-mass, kind="stable")[: min(settings.vocabulary, np.count_nonzero(mass))]

    tokenizer = Tokenizer.from_file(str(features / "tokenizer.json"))
    tokens = [tokenizer.id_to_token(token) or "" for token in ids.tolist()]
    vocabulary = [
        ids,
        tokens,
        display_words(tokenizer, ids.tolist(), english),
        (mass[ids] / mass[ids].sum()).astype(np.float32),
    ]
    pq.write_table(pa.table(vocabulary, schema=VOCABULARY), out / "vocabulary.parquet")

    with (
        pq.ParquetWriter(out / "mentions.parquet", MENTION_DESCRIPTIONS, compression="zstd") as mentions,
        pq.ParquetWriter(out / "descriptions.parquet", DESCRIPTIONS, compression="zstd") as concepts,
    ):
        for batch in batches():
            matrix = batch.matrix(ids, size)
            mentions.write_table(
                pa.table([*batch.mentions.columns, *likeliest(matrix, settings.tokens)], schema=MENTION_DESCRIPTIONS)
            )
            if len(items := batch.mentions["item"].drop_null().to_numpy()):  # mentions with no item come last
                concepts.write_table(_concepts(items, matrix[: len(items)], settings.tokens))
    return {
        "rows": pq.read_metadata(out / "descriptions.parquet").num_rows,
        "mentions": pq.read_metadata(out / "mentions.parquet").num_rows,
        "vocabulary": len(ids),
        "share_of_mass_in_vocabulary": float(mass[ids].sum() / mass.sum()),
    }


def _concepts(items: np.ndarray, matrix: sparse.csr_array, tokens: int) -> pa.Table:
    """Return the rows of DESCRIPTIONS for mentions of these items, each of which has a row of the matrix."""
    distinct, groups, counts = np.unique(items, return_inverse=True, return_counts=True)
    averaging = sparse.csr_array((1 / counts[groups], (groups, np.arange(len(items)))))
    exact = matrix.astype(float)
    means, squares = averaging @ exact, averaging @ exact.power(2)
    indices, mean = likeliest(means, tokens)
    cells = indices.value_parent_indices().to_numpy(), indices.flatten().to_numpy()
    deviations = np.sqrt((squares[cells] - means[cells] ** 2).clip(min=0)) if len(cells[0]) else []
    std = pa.ListArray.from_arrays(indices.offsets, np.asarray(deviations, np.float32))
    return pa.table([distinct, indices, mean, std, counts], schema=DESCRIPTIONS)


def likeliest(matrix: sparse.csr_array, count: int) -> tuple[pa.ListArray, pa.ListArray]:
    """Return the columns and the values of each row's `count` largest entries, largest first."""
    matrix.eliminate_zeros()
    matrix.sort_indices()
    lengths = np.diff(matrix.indptr)
    is_filled = np.arange(lengths.max(initial=1)) < lengths[:, None]
    values = np.zeros(is_filled.shape, np.float32)
    values[is_filled] = matrix.data
    entries = (matrix.indptr[:-1, None] + np.argsort(-values, kind="stable")[:, :count])[is_filled[:, :count]]
    offsets = np.append(0, lengths.clip(max=count).cumsum()).astype(np.int32)
    columns = matrix.indices[entries].astype(np.int32), matrix.data[entries].astype(np.float32)
    return pa.ListArray.from_arrays(offsets, columns[0]), pa.ListArray.from_arrays(offsets, columns[1])


def answer_batches(features: Path, size: int, temperature: float, *, last_mask: bool = False) -> Iterator[AnswerBatch]:
    """Yield the answers in a file of features, from a vocabulary of `size` tokens. No batch splits a concept.

    With `last_mask`, each is that of the last prompt's last mask alone.
    """
    for batch in _whole_concepts(pq.ParquetFile(features, pre_buffer=False).iter_batches(ROWS_AT_ONCE)):
        masks = batch["answers"].flatten()
        if last_mask:
            masks = masks.take(batch["answers"].offsets.to_numpy()[1:] - batch["answers"].offsets[0].as_py() - 1)
        tokens, logits = (
            masks.field(name).flatten().to_numpy().reshape(len(masks), -1) for name in ("tokens", "logits")
        )
        logits = logits.astype(np.float64) / temperature
        rest = masks.field("rest_logit").to_numpy() / temperature + np.log(size - logits.shape[1])
        highest = np.maximum(logits.max(1), rest)
        weights = np.exp(logits - highest[:, None])
        totals = (weights.sum(1) + np.exp(rest - highest)) * (len(masks) / len(batch))
        columns = (tokens.reshape(len(batch), -1), (weights / totals[:, None]).reshape(len(batch), -1))
        yield AnswerBatch(pa.table(batch.select(MENTIONS.names)), *columns)


def _whole_concepts(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    """Yield the rows, which are sorted by item, in batches that each end with the last row of an item."""
    rest = None
    for batch in batches:
        batch = pa.concat_batches([rest, batch]) if rest else batch
        cut = pc.index(batch["item"], last).as_py() if (last := batch["item"][-1]).is_valid else len(batch)
        rest = batch.slice(cut)
        yield from filter(len, [batch.slice(0, cut)])
    yield from filter(None, [rest])


def answers_of(features: Path, size: int, temperature: float, *, last_mask: bool = False) -> Iterator[Answer]:
    """Yield the rows of `answer_batches` one by one."""
    for mentions, *columns in answer_batches(features, size, temperature, last_mask=last_mask):
        yield from map(Answer, mentions.to_pylist(), *columns, strict=True)


def write_rows(path: Path, schema: pa.Schema, rows: Iterable[dict[str, Any]]) -> int:
    """Write the rows in batches, and return their number."""
    count, rows = 0, iter(rows)
    with pq.ParquetWriter(path, schema, compression="zstd") as writer:
        while batch := list(islice(rows, 8192)):
            writer.write_table(pa.Table.from_pylist(batch, schema))
            count += len(batch)
    return count
