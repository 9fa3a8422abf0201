"""The teacher's cache: Parquet shards of answers, keyed by everything that changes an answer.

A folder holds one teacher (model revision, top-k and precision), and a key in it stands for a prompt and a mention.
Shards are only ever added. Each is named by the hash of its bytes, which is how a damaged one is recognized.
"""

import json
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import xxhash

from linkdesc_assets.spans import Mention
from linkdesc_assets.store.artifacts import fingerprint, write_file
from linkdesc_assets.store.schemas import TEACHER_CACHE

FORMAT = 1


def answer_key(prompt: str, mention: Mention) -> str:
    return xxhash.xxh3_128_hexdigest(f"{mention.start}\0{mention.end}\0{prompt}\0{mention.text}".encode())


class TeacherCache:
    def __init__(self, root: Path, *, revision: str, top_k: int, precision: str) -> None:
        identity = {"format": FORMAT, "revision": revision, "top_k": top_k, "precision": precision}
        self.folder = root / fingerprint(identity)[:16]
        self.folder.mkdir(parents=True, exist_ok=True)
        write_file(self.folder / "teacher.json", lambda file: file.write_text(json.dumps(identity)))

    def shards(self) -> list[Path]:
        """The sound shards. A damaged one is set aside, so its mentions are read again."""
        for shard in self.folder.glob("*.parquet"):
            if xxhash.xxh3_128_hexdigest(shard.read_bytes()) != shard.stem:
                shard.replace(shard.with_suffix(".damaged"))
        return sorted(self.folder.glob("*.parquet"))

    def add(self, keys: pa.Array, answers: pa.Array) -> Path:
        buffer = pa.BufferOutputStream()
        pq.write_table(pa.table([keys, answers], schema=TEACHER_CACHE), buffer, compression="zstd")
        content = buffer.getvalue().to_pybytes()
        shard = self.folder / f"{xxhash.xxh3_128_hexdigest(content)}.parquet"
        write_file(shard, lambda file: file.write_bytes(content))
        return shard
