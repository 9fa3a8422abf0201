"""A language's sentence pairs as a table of aligned nouns, with the teacher's features for the English ones."""

import shutil
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import TypedDict

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import xxhash

from linkdesc_assets.descriptions.features import Features
from linkdesc_assets.descriptions.pairs.alignment import Aligner
from linkdesc_assets.descriptions.pairs.tatoeba import read_pairs
from linkdesc_assets.errors import LinkdescError
from linkdesc_assets.model.hardware import pick_device, pick_precision
from linkdesc_assets.model.pretrained_files import ModelFiles
from linkdesc_assets.store.schemas import MENTIONS, NOUNS

SPLITS = ["test", "valid", *["train"] * 18]


class NounsInfo(TypedDict):
    rows: int
    pairs: int
    pairs_with_several_nouns: int
    dropped: dict[str, int]  # pairs, by reason


def write_nouns(out: Path, files: Sequence[Path], language: str, most: int, features: Features) -> NounsInfo:
    """Write `nouns.parquet` and their `features.parquet`, and return the counts. Translations share a split."""
    ModelFiles(features.model.folder).require_teacher()
    pairs, dropped = read_pairs(files, language, most)
    device = pick_device()
    aligned = Aligner(features.model, device, pick_precision(features.settings.precision, device)).align(pairs)
    rows = [
        (SPLITS[xxhash.xxh3_64_intdigest(english.encode(), 1) % len(SPLITS)], other, *translation, english, *noun)
        for (english, other), nouns in zip(pairs, aligned, strict=True)
        for noun, translation in nouns
    ]
    if not rows:
        raise LinkdescError(f"no noun could be aligned in the {len(pairs):,} sentence pairs of {files[0]}")
    table = pa.table(list(zip(*rows, strict=True)), schema=NOUNS)
    pq.write_table(table, out / "nouns.parquet", compression="zstd")
    mentions = out / "mentions.parquet"
    pq.write_table(
        pa.table(
            [np.arange(len(table)), *table.select(["english_text", "english_start", "english_end"]).columns],
            schema=MENTIONS,
        ),
        mentions,
    )
    features.write(mentions, out / "features.parquet")
    mentions.unlink()
    shutil.copyfile(features.model.folder / "config.json", out / "config.json")
    sizes = Counter(map(len, aligned))
    return {
        "rows": len(rows),
        "pairs": len(pairs) - sizes[0],
        "pairs_with_several_nouns": len(pairs) - sizes[0] - sizes[1],
        "dropped": dropped | {"no noun aligned": sizes[0]},
    }
