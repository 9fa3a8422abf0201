"""The articles that a model knows: all of them by their index, and the concepts with descriptions and vectors too."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import torch
from safetensors.torch import save_file

from linkdesc_assets.descriptions.distributions import Distributions, indices_of
from linkdesc_assets.inference.aliases import OTHER, SENSES, Aliases, Senses
from linkdesc_assets.inference.article_index import ArticleIndex
from linkdesc_assets.inference.keys import title_key
from linkdesc_assets.model.encoder.search import Search
from linkdesc_assets.model.encoder.weights import Weights
from linkdesc_assets.model.hardware import pick_precision

NAMES = 10  # spellings kept for an article
FIRST_LOCAL_ITEM = 1 << 62  # from here up, items stand for added articles that Wikidata does not know


def qid_of(item: int) -> str | None:
    """Return the item's Wikidata ID, or None for an added article that has none."""
    return f"Q{item}" if item < FIRST_LOCAL_ITEM else None


class Articles:
    """`table` and `vectors` have a row for each concept, in the order of their items.

    The table `aliases` holds those that the index lacks: of added concepts, and in format 1 all.
    """

    FILES = ("articles.parquet", "aliases.parquet", "articles.safetensors")

    def __init__(
        self,
        table: pa.Table,
        vectors: torch.Tensor,
        aliases: pa.Table,
        index: ArticleIndex | None,
        precision: str = "auto",
    ) -> None:
        self.precision = precision
        self.table = table
        self.vectors = vectors
        self.aliases = aliases
        self.index = index
        self._layers = [Aliases.of(aliases)] * bool(len(aliases)) + ([index.aliases] if index else [])
        self.items: np.ndarray = table["item"].to_numpy()
        self.titles: list[str] = table["title"].to_pylist()
        self.links: np.ndarray = table["links"].to_numpy()
        self.names = table["names"].combine_chunks()
        ids = table["id"].to_pylist() if "id" in table.column_names else ()
        self.ids: dict[int, str] = {item: id for item, id in zip(self.items.tolist(), ids, strict=False) if id}

    def __len__(self) -> int:
        return int((~self.are_indexed(self.items)).sum()) + (len(self.index.items) if self.index else 0)

    def senses(self, keys: np.ndarray, count: int = SENSES) -> Senses:
        """Return the commonest senses of each key, those of added concepts first."""
        if self.index:
            self.index.check()
        found = (layer.find(keys, count) for layer in self._layers)
        return Senses(*(np.concatenate(parts, -1) for parts in zip(*found, strict=True)))

    def commonest(self, keys: np.ndarray) -> np.ndarray:
        """Return the item of each key's first article, or -1."""
        items = self.senses(keys, 2).items  # of a key's senses, at most one is OTHER
        return np.take_along_axis(np.where(items > OTHER, items, -1), (items > OTHER).argmax(-1)[..., None], -1)[..., 0]

    def items_titled(self, titles: Sequence[tuple[str, str]]) -> np.ndarray:
        """Return the item of each (language, title) of an article or a redirect, or -1."""
        indexed = self.commonest(np.array([title_key(title, language) for language, title in titles], np.uint64))
        concepts = {("en", title): item for title, item in zip(self.titles, self.items.tolist(), strict=True)}
        return np.where(indexed > 0, indexed, np.array([concepts.get(title, -1) for title in titles], np.int64))

    def are_indexed(self, items: np.ndarray) -> np.ndarray:
        """Return whether the index holds each item."""
        return self.indexed("items", items) > 0

    def indexed(self, column: str, items: np.ndarray) -> np.ndarray:
        """Return each item's value in a column of the index, or zeros for one that it lacks."""
        if not self.index:
            return np.zeros((*items.shape, 0) if column == "topics" else items.shape, np.int64)
        rows = indices_of(self.index.items, items)
        values = getattr(self.index, column)[rows]
        values[rows < 0] = 0
        return values

    def are_names(self, items: np.ndarray) -> np.ndarray:
        """Return whether each item is a named thing. A user's own is, if its title has a capital."""
        is_name = self.indexed("is_name", items).astype(bool)
        is_own = ~self.are_indexed(items) & (items > 0)
        is_name[is_own] = [not title.islower() for title in self.titles_of(items[is_own])]
        return is_name

    def titles_of(self, items: np.ndarray) -> np.ndarray:
        """Return each item's title, or "" for one that the model lacks."""
        concepts = self.indices_of(items)
        titles = np.full(items.shape, "", object)
        titles[concepts >= 0] = [self.titles[row] for row in concepts[concepts >= 0].tolist()]
        if self.index:
            rows = np.where(concepts < 0, indices_of(self.index.items, items), -1)
            titles[rows >= 0] = list(map(self.index.title, rows[rows >= 0].tolist()))
        return titles

    @cached_property
    def descriptions(self) -> Distributions:
        """Return the descriptions of all the concepts."""
        return Distributions.of(self.table)

    def described(self, indices: np.ndarray) -> Distributions:
        """Return the descriptions in these rows alone, which saves memory. An index of -1 gets the first row's."""
        return Distributions.of(self.table.select(["indices", "mean"]).take(indices.clip(min=0)))

    @cached_property
    def search(self) -> Search:
        """Return the nearest-neighbour search over the concepts' vectors."""
        return _search(self.vectors, self.precision)

    def indices_of(self, items: np.ndarray) -> np.ndarray:
        """Return the row of each item, or -1 for one that is not among the concepts."""
        return indices_of(self.items, items)

    @classmethod
    def load(cls, folder: Path, device: torch.device, precision: str = "auto") -> Self:
        """Return the articles in a model's folder, with their vectors on the device."""
        vectors = Weights(folder / "articles.safetensors")["vectors"].to(device)
        search = _search(vectors, precision)  # first, since it takes more memory for a moment
        table = _read_contiguous(folder / "articles.parquet")
        articles = cls(
            table, vectors, _read_contiguous(folder / "aliases.parquet"), ArticleIndex.load(folder), precision
        )
        articles.search = search
        return articles

    def save(self, folder: Path) -> None:
        """Write the FILES into a model's folder."""
        pq.write_table(self.table, folder / "articles.parquet", compression="zstd")
        pq.write_table(self.aliases, folder / "aliases.parquet", compression="zstd")
        save_file({"vectors": self.vectors.half()}, folder / "articles.safetensors")


def _search(vectors: torch.Tensor, precision: str) -> Search:
    return Search(vectors, None, vectors.device, pick_precision(precision, vectors.device))


def _read_contiguous(path: Path) -> pa.Table:
    """Return the table with each column in one piece. Reading all at once would take several times their memory."""
    file = pq.ParquetFile(path)
    if not file.metadata.num_rows:
        return file.schema_arrow.empty_table()
    columns = {}
    for name in file.schema_arrow.names:
        columns[name] = pa.concat_arrays(
            [batch[name] for batch in file.iter_batches(8192, columns=[name], use_threads=False)]
        )
        pa.default_memory_pool().release_unused()
    return pa.table(columns)
