"""The teacher's features for a table of mentions: from the cache, and from the teacher for what the cache lacks."""

import tempfile
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from linkdesc_assets.descriptions.cache import TeacherCache, answer_key
from linkdesc_assets.pretrained import Pretrained
from linkdesc_assets.progress import progress
from linkdesc_assets.settings import TeacherSettings
from linkdesc_assets.spans import Mention
from linkdesc_assets.store.schemas import MENTIONS
from linkdesc_assets.store.sql import database

VERSION = 1
PROMPTS_A_SHARD = {"cpu": 2048, "cuda": 32_768}  # the most work that a crash loses


def write_features(
    mentions: Path, out: Path, cache_root: Path, model: Pretrained, settings: TeacherSettings, workers: int
) -> dict[str, Any]:
    """Write the file `out`: each mention with its answers to all prompts, sorted by item."""
    from linkdesc_assets.descriptions.teacher import Teacher
    from linkdesc_assets.hardware import pick_device, pick_dtype

    device = pick_device()
    dtype = pick_dtype(settings.precision, device)
    precision = str(dtype).removeprefix("torch.")
    cache = TeacherCache(cache_root, revision=model.revision, top_k=settings.top_k, precision=precision)
    shards = cache.shards()
    prompts = range(len(settings.prompts))
    with tempfile.TemporaryDirectory(dir=out.parent) as folder:
        scratch = Path(folder)
        keyed, missing = scratch / "keyed.parquet", scratch / "missing.parquet"
        _write_keys(mentions, settings.prompts, keyed)
        with database(scratch, workers, keyed=[keyed]) as db:
            db.execute("CREATE TABLE known (key VARCHAR)")
            if shards:
                db.execute("INSERT INTO known SELECT key FROM read_parquet(?)", [list(map(str, shards))])
            db.execute("""
                CREATE VIEW unknown AS
                FROM (SELECT *, unnest(keys) AS key, generate_subscripts(keys, 1) - 1 AS prompt FROM keyed)
                ANTI JOIN known USING (key)
            """)
            count = "SELECT count(DISTINCT (item, keys)) FROM {}"
            total, computed = (db.sql(count.format(table)).fetchall()[0][0] for table in ("keyed", "unknown"))
            db.sql(
                'SELECT DISTINCT key, prompt, text, "start", "end" FROM unknown ORDER BY prompt, length(text), key'
            ).write_parquet(str(missing))
        if computed:
            teacher = Teacher(model, settings.top_k, device, dtype)
            source = pq.ParquetFile(missing)
            with progress(desc="teacher", total=source.metadata.num_rows, unit=" prompts") as bar:
                for batch in source.iter_batches(PROMPTS_A_SHARD[device.type]):
                    rows = zip(*batch.drop_columns("key").to_pydict().values(), strict=True)
                    answers = teacher.answer([(settings.prompts[prompt], Mention(*rest)) for prompt, *rest in rows])
                    shards.append(cache.add(batch["key"], answers))
                    bar.update(len(batch))
        with database(scratch, workers, keyed=[keyed]) as db:
            # Two builds that share a cache can both have stored a key.
            db.read_parquet(sorted(set(map(str, shards))), filename=True).create_view("stored")
            db.sql(f"""
                WITH once AS (SELECT key, min(filename) AS filename FROM stored GROUP BY key),
                cache AS NOT MATERIALIZED (SELECT key, answers FROM stored SEMI JOIN once USING (key, filename))
                SELECT item, text, "start", "end", {" || ".join(f"p{n}.answers" for n in prompts)} AS answers
                FROM (SELECT DISTINCT * FROM keyed)
                {" ".join(f"JOIN cache p{n} ON p{n}.key = keys[{n + 1}]" for n in prompts)}
                ORDER BY item, text, "start", "end"
            """).write_parquet(str(out), compression="zstd", row_group_size=8192)
    return {"rows": total, "computed": computed, "cached": total - computed, "precision": precision}


def _write_keys(mentions: Path, prompts: list[str], out: Path) -> None:
    schema = MENTIONS.append(pa.field("keys", pa.list_(pa.string())))
    with pq.ParquetWriter(out, schema) as writer:
        for batch in pq.ParquetFile(mentions).iter_batches():
            spans = map(Mention, *batch.select(Mention._fields).to_pydict().values())
            keys = [[answer_key(prompt, mention) for prompt in prompts] for mention in spans]
            writer.write_table(pa.table([*batch.columns, keys], schema=schema))
