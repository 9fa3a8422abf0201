"""From the user's files to one table of examples for each split. No question is in two."""

import math
import sys
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack
from itertools import chain, islice
from pathlib import Path
from typing import Any

import pyarrow.parquet as pq
from xxhash import xxh3_64_intdigest

from linkdesc_assets.errors import LinkdescError
from linkdesc_assets.qa.examples import ROWS_AT_ONCE, Example, table_of
from linkdesc_assets.runtime.progress import progress
from linkdesc_assets.store.hashing import digest_of
from linkdesc_assets.store.schemas import QA_EXAMPLES

SPLITS = ("test", "valid", "train")  # a question stays in the first of these that has it


def write_examples(files: Mapping[str, Sequence[Path]], out: Path, holdout: float, most: int) -> dict[str, Any]:
    """Write a Parquet file for each split, and return their counts and digests.

    A split that has no files takes the share `holdout` of the training questions, by their hash.
    The training files have equal shares of the `most` questions that are read of them. 0 reads all.
    """
    counts, answered, dropped = Counter[str](), Counter[str](), Counter[str]()
    split_by_key: dict[int, str] = {}
    waiting: dict[str, list[Example]] = {split: [] for split in SPLITS}
    held_out = [split for split in SPLITS if not files[split]]
    with ExitStack() as stack:
        writers = {
            split: stack.enter_context(pq.ParquetWriter(out / f"{split}.parquet", QA_EXAMPLES, compression="zstd"))
            for split in SPLITS
        }
        for source in SPLITS:
            share = math.ceil(most / max(len(files[source]), 1)) if source == "train" else 0
            examples = chain.from_iterable(_first(file, share) for file in files[source])
            for example in progress(examples, desc=f"{source} questions", unit=" questions"):
                key = xxh3_64_intdigest(" ".join(example.question.casefold().rstrip("?").split()).encode())
                draw = int(key / 2**64 / holdout)
                split = held_out[draw] if source == "train" and draw < len(held_out) else source
                if not (example.annotations or source == "test"):
                    raise LinkdescError(
                        f"qa.{source}: example {example.id} has no annotations, which only qa.test may lack"
                    )
                if split_by_key.setdefault(key, split) != split:
                    dropped[f"also in {split_by_key[key]}"] += 1
                    continue
                counts[split] += 1
                answered[split] += bool(example.target())
                waiting[split].append(example)
                if len(waiting[split]) == ROWS_AT_ONCE:
                    writers[split].write_table(table_of(waiting[split]))
                    waiting[split].clear()
        for split, rest in waiting.items():
            writers[split].write_table(table_of(rest))
    for split in SPLITS:
        if not (counts if split == "test" else answered)[split]:
            if split in held_out:
                advice = f"name files in qa.{split}, or raise qa.holdout"
            else:
                reasons = "".join(f"; {count:,} were {reason}" for reason, count in dropped.items())
                advice = f"give it questions of its own{reasons}"
            raise LinkdescError(f"no question with an answer is left for qa.{split}: {advice}")
    digests = {split: digest_of([out / f"{split}.parquet"]) for split in SPLITS}  # other test files train nothing again
    return {"rows": counts.total(), "digests": digests, "questions": counts, "answered": answered, "dropped": dropped}


def _first(file: Path, count: int) -> Iterator[Example]:
    """Yield a file's first `count` examples, or all for 0, and say so if it has more."""
    from linkdesc_assets.qa.files import read_examples  # a project with no reader needs none of its parsers

    examples = read_examples(file)
    yield from islice(examples, count or None)
    if next(examples, None):
        print(f"Read only the first {count:,} questions of {file.name}: qa.max_questions sets that.", file=sys.stderr)
