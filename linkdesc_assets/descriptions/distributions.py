"""Descriptions as arrays."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from scipy import sparse


@dataclass(frozen=True)
class Distributions:
    """Each row is a sparse distribution, likeliest token first, padded with zero probabilities."""

    indices: np.ndarray
    probabilities: np.ndarray
    deviations: np.ndarray | None = None

    @classmethod
    def of(cls, table: pa.Table) -> Self:
        """Return the normalized distributions in a table's columns `indices`, `mean` and, if it has one, `std`."""
        lengths = table["indices"].combine_chunks().value_lengths().to_numpy()
        filled = np.arange(lengths.max(initial=1)) < lengths[:, None]

        def padded(name: str, dtype: type) -> np.ndarray:
            values = np.zeros(filled.shape, dtype)
            column = table[name].combine_chunks()
            values[filled & np.array(column.is_valid())[:, None]] = column.flatten().to_numpy()
            return values

        mean = padded("mean", np.float32)
        mass = mean.sum(1, keepdims=True).clip(min=1e-30)
        deviations = padded("std", np.float32) / mass if "std" in table.column_names else None
        return cls(padded("indices", np.int32), mean / mass, deviations)

    def then(self, other: Distributions) -> Distributions:
        """Return these rows, and then the other's. Deviations that either lacks are 0."""
        width = max(self.indices.shape[1], other.indices.shape[1])
        parts = [
            (side.indices, side.probabilities, side.probabilities * 0 if side.deviations is None else side.deviations)
            for side in (self, other)
        ]
        padded = [[np.pad(part, ((0, 0), (0, width - part.shape[1]))) for part in arrays] for arrays in parts]
        return Distributions(*map(np.vstack, zip(*padded, strict=True)))

    def matrix(self, vocabulary: int) -> sparse.csr_array:
        """Return a sparse matrix with a column for each token of the vocabulary."""
        rows, width = self.indices.shape
        data = (self.probabilities.flatten(), self.indices.flatten(), np.arange(rows + 1) * width)
        return sparse.csr_array(data, shape=(rows, vocabulary))


@dataclass(frozen=True)
class Targets:
    """Targets are the concepts in the order of their items, with their descriptions and the vocabulary of those."""

    items: np.ndarray
    descriptions: Distributions
    vocabulary: pa.Table

    @classmethod
    def load(cls, folder: Path) -> Self:
        """Return the targets in a folder of descriptions."""
        table = pq.read_table(folder / "descriptions.parquet", columns=["item", "indices", "mean", "std"])
        return cls(table["item"].to_numpy(), Distributions.of(table), pq.read_table(folder / "vocabulary.parquet"))

    @property
    def background(self) -> np.ndarray:
        """Return each token's share of all descriptions' mass."""
        return self.vocabulary["background"].to_numpy()

    def indices_of(self, items: np.ndarray) -> np.ndarray:
        """Return each item's index among the sorted known ones, or -1."""
        return indices_of(self.items, items)


def codes(column: pa.ChunkedArray) -> np.ndarray:
    """Return a number for each value, which equal values share."""
    return column.dictionary_encode().combine_chunks().indices.to_numpy()


def has_senses(vocabulary: pa.Table) -> bool:
    """Return whether a vocabulary's rows are senses, each with several words and a kind, and not tokens."""
    return "kind" in vocabulary.column_names


def indices_of(known: np.ndarray, items: np.ndarray) -> np.ndarray:
    """Return each item's index among the sorted known ones, or -1."""
    indices = np.searchsorted(known, items).clip(max=len(known) - 1)
    return np.where(known[indices] == items, indices, -1)
