"""The teacher's features for a table of mentions: from the cache, and from the teacher for what the cache lacks."""

import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TypedDict

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq

from linkdesc_assets.descriptions.cache import TeacherCache, answer_key
from linkdesc_assets.errors import LinkdescError
from linkdesc_assets.model.pretrained import Pretrained
from linkdesc_assets.settings.sections import TeacherSettings
from linkdesc_assets.store.schemas import MENTIONS, TEACHER_CACHE
from linkdesc_assets.store.sql import database, scan
from linkdesc_assets.text.spans import Mention

VERSION = 1


class FeatureCounts(TypedDict):
    rows: int
    computed: int  # the mentions that the cache lacked


@dataclass(frozen=True)
class Features:
    """Only `answer` needs torch or a GPU."""

    cache_root: Path
    model: Pretrained
    settings: TeacherSettings
    workers: int
    memo: Path | None = None  # of the hashes of the cache's shards

    @property
    def cache(self) -> TeacherCache:
        """Return this teacher's part of the cache."""
        return TeacherCache(self.cache_root, self.model.revision, self.settings.top_k, self.memo)

    def find_missing(self, mentions: Path, folder: Path) -> int:
        """Write the questions that the cache lacks into `folder` as shards, and return their number of mentions."""
        with self._joined(mentions, folder) as db:
            db.execute(
                """
                CREATE TABLE unknown AS
                FROM (SELECT *, unnest(keys) AS key, unnest(?) AS prompt FROM keyed) ANTI JOIN stored USING (key)
                """,
                [self.settings.prompts],
            )
            missing = db.sql(
                'SELECT DISTINCT key, prompt, text, "start", "end" FROM unknown ORDER BY prompt, length(text), key'
            )
            for number, shard in enumerate(missing.to_arrow_reader(self.settings.shard)):
                pq.write_table(pa.table(shard), folder / f"{number:06}.parquet")
            return db.sql("SELECT count(DISTINCT (item, keys)) FROM unknown").fetchall()[0][0]

    def answer(self, shards: Sequence[Path]) -> None:
        """Move each shard of questions into the cache, with its answers. One that is gone is finished."""
        if not (shards := [shard for shard in shards if shard.exists()]):
            return
        from linkdesc_assets.descriptions.teacher import Teacher
        from linkdesc_assets.model.hardware import pick_device, pick_precision

        precision = pick_precision(self.settings.precision, device := pick_device())
        Teacher(self.model, self.settings.top_k, device, precision).answer_shards(shards, self.cache)

    def write(self, mentions: Path, out: Path) -> FeatureCounts:
        """Write each mention with its answers to all prompts to `out`, sorted by item, and return the counts."""
        with tempfile.TemporaryDirectory(dir=out.parent) as scratch:
            computed = self.find_missing(mentions, Path(scratch))
            self.answer(sorted(Path(scratch).iterdir()))
        prompts = range(len(self.settings.prompts))
        with self._joined(mentions, out.parent) as db:
            # A key can be stored twice: in two precisions, or by two builds that share the cache.
            db.execute("""
                CREATE TABLE once AS SELECT key, min(filename) AS filename
                FROM stored SEMI JOIN (SELECT unnest(keys) AS key FROM keyed) USING (key) GROUP BY key
            """)
            if needed := [Path(name) for (name,) in db.sql("SELECT DISTINCT filename FROM once").fetchall()]:
                db.execute(f"CREATE OR REPLACE VIEW stored AS SELECT key, answers, filename FROM {scan(needed)}")
            db.sql(f"""
                WITH cache AS NOT MATERIALIZED (SELECT key, answers FROM stored SEMI JOIN once USING (key, filename))
                SELECT item, text, "start", "end", {" || ".join(f"p{n}.answers" for n in prompts)} AS answers
                FROM (SELECT DISTINCT * FROM keyed)
                {" ".join(f"JOIN cache p{n} ON p{n}.key = keys[{n + 1}]" for n in prompts)}
                ORDER BY item, text, "start", "end"
            """).write_parquet(str(out), compression="zstd", row_group_size=8192)
            [(total,)] = db.sql("SELECT count(DISTINCT (item, keys)) FROM keyed").fetchall()
        if pq.read_metadata(out).num_rows != total:
            raise LinkdescError("part of the teacher's cache went away while it was read: build again")
        return {"rows": total, "computed": computed}

    @contextmanager
    def _joined(self, mentions: Path, scratch: Path) -> Iterator[duckdb.DuckDBPyConnection]:
        """Yield a connection with `keyed`, the mentions and their keys, and `stored`, the cache."""
        with tempfile.TemporaryDirectory(dir=scratch) as folder:
            _write_keys(mentions, self.settings.prompts, keyed := Path(folder, "keyed.parquet"))
            pq.write_table(TEACHER_CACHE.empty_table(), nothing := Path(folder, "nothing.parquet"))
            with database(scratch, self.workers, keyed=[keyed]) as db:
                shards = self.cache.shards(self.settings.precision) or [nothing]
                db.execute(f"CREATE VIEW stored AS SELECT key, answers, filename FROM {scan(shards)}")
                yield db


def _write_keys(mentions: Path, prompts: list[str], out: Path) -> None:
    schema = MENTIONS.append(pa.field("keys", pa.list_(pa.string())))
    with pq.ParquetWriter(out, schema) as writer:
        for batch in pq.ParquetFile(mentions).iter_batches():
            spans = map(Mention, *batch.select(Mention._fields).to_pydict().values(), strict=True)
            keys = [[answer_key(prompt, mention) for prompt in prompts] for mention in spans]
            writer.write_table(pa.table([*batch.columns, keys], schema=schema))
