"""The aligned nouns of sentence pairs, with the teacher's answers as descriptions."""

from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple, Self

import pyarrow as pa
import pyarrow.parquet as pq

from linkdesc_assets.descriptions.aggregate import answer_batches, likeliest
from linkdesc_assets.descriptions.distributions import Distributions
from linkdesc_assets.model.pretrained import Pretrained
from linkdesc_assets.settings.sections import DescriptionSettings
from linkdesc_assets.store.schemas import DESCRIPTIONS

_DESCRIPTION = ["indices", "mean"]


class Nouns(NamedTuple):
    """The table and the distributions have a row for each noun, in all languages."""

    table: pa.Table
    distributions: Distributions

    @classmethod
    def load(cls, folders: Mapping[str, Path], vocabulary: pa.Table, settings: DescriptionSettings) -> Self:
        """Return the nouns of each language's `sentence_pairs` folder."""
        table = described_nouns(folders, vocabulary, settings)
        return cls(table.drop_columns(_DESCRIPTION), Distributions.of(table))


def described_nouns(folders: Mapping[str, Path], vocabulary: pa.Table, settings: DescriptionSettings) -> pa.Table:
    """Return a row for each noun, with its language and its description's `indices` and `mean`."""
    tables = []
    for language, folder in folders.items():
        size = Pretrained(folder, "").vocabulary_size
        batches = answer_batches(folder / "features.parquet", size, settings.temperature)
        described = [likeliest(batch.matrix(vocabulary["id"].to_numpy(), size), settings.tokens) for batch in batches]
        table = pq.read_table(folder / "nouns.parquet")
        table = table.append_column("language", pa.array([language] * len(table), pa.string()))
        for nth, name in enumerate(_DESCRIPTION):
            table = table.append_column(
                name, pa.chunked_array([part[nth] for part in described], DESCRIPTIONS.field(name).type)
            )
        tables.append(table)
    return pa.concat_tables(tables)
