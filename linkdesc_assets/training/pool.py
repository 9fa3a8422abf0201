"""The pool: the tables that an experiment's batches are drawn from.

They are written once, as Arrow files. Each rank maps them into memory, so that all share one copy of the text.
"""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, Self

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from linkdesc_assets.errors import LinkdescError
from linkdesc_assets.store.schemas import MENTION_DESCRIPTIONS

if TYPE_CHECKING:
    from datasets import Dataset

    from linkdesc_assets.settings.sections import TrainingSettings
    from linkdesc_assets.training.inputs import Inputs

VERSION = 1
MIN_HELD_OUT, MAX_HELD_OUT = 200, 4000  # rows that pick the checkpoint
DRAWS_PER_HELD_OUT = 80  # within those bounds, there is one for every so many that training draws
MIN_MENTIONS, MAX_MENTIONS = 8, 64  # of a concept
MENTIONS_PER_DRAW = 3  # within those bounds, the pool has this many rows for each that training draws
ROWS_PER_CHUNK = 65_536


class Pool(NamedTuple):
    """Batches of links are drawn from these tables."""

    mentions: Dataset  # rows sorted by item, each with the `span_index` of that item's link
    homonyms: Dataset  # pairs of items that share an anchor
    companions: Dataset  # pairs of items outside the concepts
    words: Dataset  # unlinked words with their descriptions, those of one sentence together
    held_out: Dataset

    @classmethod
    def open(cls, folder: Path) -> Self:
        """Return the pool in a folder."""
        return cls(*(open_table(folder, name) for name in cls._fields))


def link_tables(inputs: Inputs, settings: TrainingSettings) -> dict[str, pa.Table]:
    """Return the tables of a `Pool` that has no unlinked words."""
    rows = min(max(settings.steps * settings.batch // DRAWS_PER_HELD_OUT, MIN_HELD_OUT), MAX_HELD_OUT)
    held_out = inputs.validation.sample_table(-(-rows // len(inputs.titles)), concepts_only=True)
    if not len(held_out):
        raise LinkdescError("no validation page links to a concept: read more pages, or raise datasets.holdout")
    concepts = pq.read_metadata(inputs.descriptions / "descriptions.parquet").num_rows
    homonyms = inputs.training.homonyms(concepts)
    companions = inputs.training.companions(2 * concepts)
    per_concept = min(max(MENTIONS_PER_DRAW * settings.steps * settings.batch // concepts, MIN_MENTIONS), MAX_MENTIONS)
    mentions = inputs.training.mentions(per_concept, np.union1d(item_pairs(homonyms), item_pairs(companions)))
    return {
        "mentions": mentions,
        "homonyms": homonyms,
        "companions": companions,
        "words": MENTION_DESCRIPTIONS.empty_table(),
        "held_out": held_out,
    }


def item_pairs(table: pa.Table) -> np.ndarray:
    """Return a table of two columns of items as an array with a row for each pair."""
    return np.column_stack([column.to_numpy() for column in table.columns])


def write_tables(tables: Mapping[str, pa.Table], out: Path) -> dict[str, int]:
    """Write each table uncompressed, so that it can be memory-mapped, and return their numbers of rows."""
    for name, table in tables.items():
        with (out / f"{name}.arrow").open("wb") as file, pa.ipc.new_stream(file, table.schema) as writer:
            writer.write_table(table, ROWS_PER_CHUNK)
    return {name: len(table) for name, table in tables.items()}


def open_table(folder: Path, name: str) -> Dataset:
    """Return one of a pool's tables, memory-mapped. A slice or a list of indices reads its rows as an Arrow table."""
    from datasets import Dataset

    # Unlike `load_dataset` and `load_from_disk`, this takes no path for a pattern or an address, and has no cache.
    return Dataset.from_file(str(folder / f"{name}.arrow")).with_format("arrow")
