"""The articles that a model knows: their titles, names, descriptions, vectors and aliases."""

from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import torch
from safetensors.torch import save_file

from linkdesc_assets.descriptions.distributions import Distributions, indices_of
from linkdesc_assets.inference.aliases import Aliases
from linkdesc_assets.model.encoder.search import Search
from linkdesc_assets.model.encoder.weights import Weights
from linkdesc_assets.model.hardware import pick_precision

NAMES = 10  # spellings kept for an article
FIRST_LOCAL_ITEM = 1 << 62  # from here up, items stand for added articles that Wikidata does not know


def qid_of(item: int) -> str | None:
    """Return the item's Wikidata ID, or None for an added article that has none."""
    return f"Q{item}" if item < FIRST_LOCAL_ITEM else None


class Articles:
    """`table` and `vectors` have a row for each article, in the order of their items."""

    FILES = ("articles.parquet", "aliases.parquet", "articles.safetensors")

    def __init__(self, table: pa.Table, vectors: torch.Tensor, aliases: pa.Table, precision: str = "auto") -> None:
        self.precision = precision
        self.table = table
        self.vectors = vectors
        self.aliases = Aliases(aliases)
        self.items: np.ndarray = table["item"].to_numpy()
        self.titles: list[str] = table["title"].to_pylist()
        self.links: np.ndarray = table["links"].to_numpy()
        self.names = table["names"].combine_chunks()

    @cached_property
    def descriptions(self) -> Distributions:
        """Return the descriptions of all the articles."""
        return Distributions.of(self.table)

    def described(self, indices: np.ndarray) -> Distributions:
        """Return the descriptions in these rows alone, which saves memory. An index of -1 gets the first row's."""
        return Distributions.of(self.table.select(["indices", "mean"]).take(indices.clip(min=0)))

    @cached_property
    def search(self) -> Search:
        """Return the nearest-neighbour search over the articles' vectors."""
        return _search(self.vectors, self.precision)

    def indices_of(self, items: np.ndarray) -> np.ndarray:
        """Return the row of each item, or -1 for one that is not among the articles."""
        return indices_of(self.items, items)

    @classmethod
    def load(cls, folder: Path, device: torch.device, precision: str = "auto") -> Self:
        """Return the articles in a model's folder, with their vectors on the device."""
        vectors = Weights(folder / "articles.safetensors")["vectors"].to(device)
        search = _search(vectors, precision)  # first, since it takes more memory for a moment
        table = _read_contiguous(folder / "articles.parquet")
        articles = cls(table, vectors, _read_contiguous(folder / "aliases.parquet"), precision)
        articles.search = search
        return articles

    def save(self, folder: Path) -> None:
        """Write the FILES into a model's folder."""
        pq.write_table(self.table, folder / "articles.parquet", compression="zstd")
        pq.write_table(self.aliases.table, folder / "aliases.parquet", compression="zstd")
        save_file({"vectors": self.vectors.half()}, folder / "articles.safetensors")


def _search(vectors: torch.Tensor, precision: str) -> Search:
    return Search(vectors, None, vectors.device, pick_precision(precision, vectors.device))


def _read_contiguous(path: Path) -> pa.Table:
    """Return the table with each column in one piece. Reading all at once would take several times their memory."""
    file = pq.ParquetFile(path)
    columns = {}
    for name in file.schema_arrow.names:
        columns[name] = pa.concat_arrays(
            [batch[name] for batch in file.iter_batches(8192, columns=[name], use_threads=False)]
        )
        pa.default_memory_pool().release_unused()
    return pa.table(columns)
