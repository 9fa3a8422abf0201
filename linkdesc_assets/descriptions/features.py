"""The teacher's features for a table of mentions: from the cache, and from the teacher for what the cache lacks."""

import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TypedDict

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from linkdesc_assets.descriptions.cache import TeacherCache, answer_key
from linkdesc_assets.errors import LinkdescError
from linkdesc_assets.model.pretrained import Pretrained
from linkdesc_assets.settings.sections import TeacherSettings
from linkdesc_assets.store.schemas import FEATURES, MENTIONS, TEACHER_CACHE
from linkdesc_assets.store.sql import database, scan
from linkdesc_assets.text.spans import Mention

VERSION = 1
MENTIONS_A_PART, ROWS_A_GROUP = 65_536, 8192
_DEALT = pa.schema([("position", pa.int64()), TEACHER_CACHE.field("answers")])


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
        with self._joined(mentions, out.parent) as db, tempfile.TemporaryDirectory(dir=out.parent) as scratch:
            db.execute("""
                CREATE TABLE ordered AS SELECT row_number() OVER (ORDER BY item, text, "start", "end") - 1 AS number, *
                FROM (SELECT DISTINCT * FROM keyed) ORDER BY number
            """)
            [(total,)] = db.sql("SELECT count(*) FROM ordered").fetchall()
            parts = [Path(scratch, str(first)) for first in range(0, total, MENTIONS_A_PART)]
            self._deal_answers(db, parts, total)
            with pq.ParquetWriter(out, FEATURES, compression="zstd") as writer:
                for part in parts:
                    first = int(part.name)
                    own = db.table("ordered").filter(f"number >= {first} AND number < {first + MENTIONS_A_PART}")
                    rows = own.order("number").project('item, text, "start", "end"').to_arrow_table()
                    dealt = pa.ipc.open_stream(part.read_bytes()).read_all()
                    answers = dealt.sort_by("position")["answers"].combine_chunks()
                    joined = pa.ListArray.from_arrays(answers.offsets[:: len(self.settings.prompts)], answers.values)
                    writer.write_table(pa.table([*rows.columns, joined], schema=FEATURES), ROWS_A_GROUP)
        return {"rows": total, "computed": computed}

    def _deal_answers(self, db: duckdb.DuckDBPyConnection, parts: Sequence[Path], total: int) -> None:
        """Copy each answer into the part of its mention. Only keys are joined: answers would outgrow the memory."""
        prompts = len(self.settings.prompts)
        # A key can be stored twice: in two precisions, or by two builds that share the cache.
        places = db.sql(f"""
            WITH wanted AS (
                SELECT unnest(keys) AS key, number * {prompts} + generate_subscripts(keys, 1) - 1 AS position
                FROM ordered
            )
            SELECT min(place) AS place, position FROM wanted JOIN stored USING (key) GROUP BY position ORDER BY place
        """).fetchnumpy()
        if len(places["place"]) != total * prompts:
            raise LinkdescError("part of the teacher's cache went away while it was read: build again")
        shards = [Path(name) for (name,) in db.sql("SELECT path FROM shards ORDER BY number").fetchall()]
        numbers, rows = np.divmod(places["place"], 1 << 32)
        with ExitStack() as stack:
            options = pa.ipc.IpcWriteOptions(compression="lz4")
            files = (stack.enter_context(part.open("wb")) for part in parts)
            writers = [stack.enter_context(pa.ipc.new_stream(file, _DEALT, options=options)) for file in files]
            for number in np.unique(numbers):  # a shard with no wanted answer is not read
                own = slice(*np.searchsorted(numbers, [number, number + 1]))
                with shards[number].open("rb") as file:
                    answers = pq.ParquetFile(file).read(["answers"])["answers"].combine_chunks()
                positions = places["position"][own]
                part_of = positions // (prompts * MENTIONS_A_PART)
                for part in np.unique(part_of):
                    columns = [positions[part_of == part], answers.take(rows[own][part_of == part])]
                    writers[part].write_table(pa.table(columns, schema=_DEALT))

    @contextmanager
    def _joined(self, mentions: Path, scratch: Path) -> Iterator[duckdb.DuckDBPyConnection]:
        """Yield a connection with `keyed`, the mentions and their keys, and `stored`, the keys in `shards`."""
        with tempfile.TemporaryDirectory(dir=scratch) as folder:
            _write_keys(mentions, self.settings.prompts, keyed := Path(folder, "keyed.parquet"))
            pq.write_table(TEACHER_CACHE.empty_table(), nothing := Path(folder, "nothing.parquet"))
            with database(scratch, self.workers, keyed=[keyed]) as db:
                shards = self.cache.shards(self.settings.precision) or [nothing]
                db.register("shards", pa.table({"number": range(len(shards)), "path": list(map(str, shards))}))
                place = "(file_index::BIGINT << 32) + file_row_number AS place"
                db.execute(f"CREATE VIEW stored AS SELECT key, {place} FROM {scan(shards)}")
                yield db


def _write_keys(mentions: Path, prompts: list[str], out: Path) -> None:
    schema = MENTIONS.append(pa.field("keys", pa.list_(pa.string())))
    with pq.ParquetWriter(out, schema) as writer:
        for batch in pq.ParquetFile(mentions).iter_batches():
            spans = map(Mention, *batch.select(Mention._fields).to_pydict().values(), strict=True)
            keys = [[answer_key(prompt, mention) for prompt in prompts] for mention in spans]
            writer.write_table(pa.table([*batch.columns, keys], schema=schema))
