"""The articles that a model knows: their titles, names, descriptions, vectors and aliases."""

from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import torch
from safetensors.torch import load_file, save_file

from linkdesc_assets.encoder.search import Search
from linkdesc_assets.hardware import pick_precision
from linkdesc_assets.inference.aliases import Aliases
from linkdesc_assets.student.targets import Distributions, places_of

NAMES = 10  # spellings kept for an article
FIRST_LOCAL_ITEM = 1 << 62  # from here up, items stand for added articles that Wikidata does not know


def qid_of(item: int) -> str | None:
    return f"Q{item}" if item < FIRST_LOCAL_ITEM else None


class Articles:
    """`table` and `vectors` have a row for each article, in the order of their items."""

    FILES = ("articles.parquet", "aliases.parquet", "articles.safetensors")

    def __init__(self, table: pa.Table, vectors: torch.Tensor, aliases: pa.Table) -> None:
        self.table, self.vectors, self.aliases = table, vectors, Aliases(aliases)
        self.items: np.ndarray = table["item"].to_numpy()
        self.titles: list[str] = table["title"].to_pylist()
        self.links: np.ndarray = table["links"].to_numpy()
        self.names = table["names"].combine_chunks()
        self.descriptions = Distributions.of(table)

    @cached_property
    def search(self) -> Search:
        return Search(self.vectors, None, self.vectors.device, pick_precision("auto", self.vectors.device))

    def places(self, items: np.ndarray) -> np.ndarray:
        return places_of(self.items, items)

    @classmethod
    def load(cls, folder: Path, device: torch.device) -> Self:
        vectors = load_file(folder / "articles.safetensors")["vectors"].to(device)
        return cls(pq.read_table(folder / "articles.parquet"), vectors, pq.read_table(folder / "aliases.parquet"))

    def save(self, folder: Path) -> None:
        pq.write_table(self.table, folder / "articles.parquet", compression="zstd")
        pq.write_table(self.aliases.table, folder / "aliases.parquet", compression="zstd")
        save_file({"vectors": self.vectors.half()}, folder / "articles.safetensors")
