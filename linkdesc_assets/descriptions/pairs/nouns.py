"""The aligned nouns of sentence pairs, with the teacher's answers as descriptions."""

from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple, Self

import pyarrow as pa
import pyarrow.parquet as pq

from linkdesc_assets.descriptions.aggregate import answers_of, describing
from linkdesc_assets.descriptions.distributions import Distributions
from linkdesc_assets.model.pretrained import Pretrained
from linkdesc_assets.settings.sections import DescriptionSettings
from linkdesc_assets.store.schemas import DESCRIPTIONS


class Nouns(NamedTuple):
    """A row for each noun, in all languages."""

    table: pa.Table
    distributions: Distributions

    @classmethod
    def load(cls, folders: Mapping[str, Path], vocabulary: pa.Table, settings: DescriptionSettings) -> Self:
        tables, described = [], []
        for language, folder in folders.items():
            table, size = pq.read_table(folder / "nouns.parquet"), Pretrained(folder, "").vocabulary_size
            tables.append(table.append_column("language", pa.array([language] * len(table), pa.string())))
            describe = describing(vocabulary["id"].to_numpy(), size, settings.tokens)
            answers = answers_of(folder / "features.parquet", size, settings.temperature)
            described.append(pa.Table.from_pylist([describe([answer]) for answer in answers], DESCRIPTIONS))
        return cls(pa.concat_tables(tables), Distributions.of(pa.concat_tables(described).drop_columns("std")))
