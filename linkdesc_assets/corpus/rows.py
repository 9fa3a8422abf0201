"""The datasets: sentences with every link in them as a labelled span."""

import tempfile
from collections import Counter
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from itertools import pairwise
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from linkdesc_assets.runtime.cores import end_with_parent
from linkdesc_assets.runtime.progress import progress
from linkdesc_assets.settings.sections import DatasetSettings
from linkdesc_assets.store.schemas import ROWS
from linkdesc_assets.store.sql import database, scan
from linkdesc_assets.text.windows import cut
from linkdesc_assets.wiki.splits import define_split

VERSION = 1


def write_rows(
    paragraphs: Sequence[Path],
    titles: Path,
    concepts: Path,
    out: Path,
    *,
    language: str,
    split: str,
    settings: DatasetSettings,
    workers: int,
) -> dict[str, Any]:
    """Write one file of rows for each file of paragraphs, and return the counts of rows and links.

    Links to articles outside the concepts stay, unmarked: they teach the model when to name no article.
    """
    with tempfile.TemporaryDirectory(dir=out) as scratch:
        lookups = Path(scratch, "lookups.parquet")
        with database(out, workers, titles=[titles], concepts=[concepts]) as db:
            define_split(db, settings.holdout)
            # For each file, what it needs of the title map: its pages in this split, and their links' targets.
            db.execute(
                f"""
                COPY (
                    WITH in_split AS (
                        SELECT file_index AS shard, title, links
                        FROM {scan(paragraphs)} LEFT JOIN titles USING (title) WHERE split_of(item, title) = $split
                    )
                    SELECT DISTINCT shard, title, true AS page, NULL AS item, false AS concept FROM in_split
                    UNION ALL
                    SELECT shard, title, false, item, item IN (SELECT item FROM concepts)
                    FROM (SELECT DISTINCT shard, unnest(links).target AS title FROM in_split) JOIN titles USING (title)
                    ORDER BY shard
                ) TO $lookups (FORMAT parquet)
                """,
                {"split": split, "lookups": str(lookups)},
            )
        write = partial(_write_shard, lookups=lookups, out=out, language=language, settings=settings)
        jobs = list(enumerate(paragraphs))
        if min(workers, len(jobs)) > 1:
            with ProcessPoolExecutor(workers, get_context("spawn"), end_with_parent) as pool:
                results = list(progress(pool.map(write, jobs), desc=f"{split} rows, {language}", total=len(jobs)))
        else:
            results = list(map(write, progress(jobs, desc=f"{split} rows, {language}")))
    counts = sum(results, Counter[str]())
    kept = {name: counts[name] for name in ("rows", "links", "concept_links")}
    return kept | {"dropped": {"too few links": counts["too few links"]}}


def _write_shard(
    job: tuple[int, Path], lookups: Path, out: Path, language: str, settings: DatasetSettings
) -> Counter[str]:
    shard, source = job
    counts = Counter[str]()
    with pq.ParquetWriter(out / f"rows-{shard:05}.parquet", ROWS, compression="zstd") as writer:
        if not len(lookup := pq.read_table(lookups, filters=pc.field("shard") == shard)):
            return counts
        pages = lookup.filter(pc.field("page"))["title"]
        targets = lookup.filter(~pc.field("page"))
        for batch in pq.ParquetFile(source).iter_batches(8192, columns=["title", "text", "links"]):
            batch = batch.filter(pc.is_in(batch["title"], pages))
            links = batch["links"].flatten()
            labels = targets.take(pc.index_in(links.field("target"), targets["title"]))
            rows = _rows(batch, labels, language, settings, counts)
            if len(rows):
                writer.write_table(rows)
    return counts


def _rows(
    batch: pa.RecordBatch, labels: pa.Table, language: str, settings: DatasetSettings, counts: Counter[str]
) -> pa.Table:
    """Cut a batch of paragraphs. `labels` has a line for each of its links."""
    links = batch["links"].flatten()
    spans = list(zip(links.field("start").to_pylist(), links.field("end").to_pylist(), strict=True))
    bounds = pc.subtract(batch["links"].offsets, batch["links"].offsets[0]).to_pylist()
    kept: list[int] = []
    sources, texts, shifts, offsets = [], [], [], [0]
    for source, (text, (first, last)) in enumerate(zip(batch["text"].to_pylist(), pairwise(bounds), strict=True)):
        for start, end in cut(text, spans[first:last], settings.max_characters, settings.max_links):
            after = first
            while after < last and spans[after][0] < end:
                after += 1
            if after - first >= settings.min_links:
                sources.append(source)
                texts.append(text[start:end].rstrip())
                kept += range(first, after)
                shifts += [start] * (after - first)
                offsets.append(len(kept))
            else:
                counts["too few links"] += 1
            first = after
    index = pa.array(kept, pa.int32())
    shift = pa.array(shifts, pa.int32())
    concept = labels["concept"].take(index).fill_null(False).combine_chunks()
    labelled = pa.StructArray.from_arrays(
        [
            *(pc.subtract(links.field(edge).take(index), shift) for edge in ("start", "end")),
            labels["item"].take(index).combine_chunks(),
            concept,
        ],
        fields=list(ROWS.field("spans").type.value_type),
    )
    counts.update(rows=len(texts), links=len(kept), concept_links=concept.true_count)
    pages = batch["title"].take(pa.array(sources, pa.int32()))
    return pa.table([[language] * len(texts), pages, texts, pa.ListArray.from_arrays(offsets, labelled)], schema=ROWS)
