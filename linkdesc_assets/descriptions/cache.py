"""The teacher's cache: Parquet shards of answers, keyed by everything that changes an answer.

A folder holds one teacher (model revision, top-k and precision), and a key in it stands for a prompt and a mention.
Shards are only ever added. Each is named by the hash of its bytes, which is how a damaged one is recognized.
"""

import json
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import xxhash

from linkdesc_assets.spans import Mention
from linkdesc_assets.store.artifacts import fingerprint, write_file
from linkdesc_assets.store.schemas import TEACHER_CACHE

FORMAT = 1  # raise it when the same prompt, mention and teacher would get another answer
PRECISIONS = {"bf16": "bfloat16", "int8": "int8", "fp32": "float32"}


def answer_key(prompt: str, mention: Mention) -> str:
    return xxhash.xxh3_128_hexdigest(f"{mention.start}\0{mention.end}\0{prompt}\0{mention.text}".encode())


@dataclass(frozen=True)
class TeacherCache:
    root: Path
    revision: str
    top_k: int

    def shards(self, precision: str) -> list[Path]:
        """The sound shards: for "auto", of any precision. A damaged one is set aside, to be computed again."""
        folders = [self._folder(own) for own in PRECISIONS if precision in ("auto", own)]
        for shard in [shard for folder in folders for shard in folder.glob("*.parquet")]:
            if xxhash.xxh3_128_hexdigest(shard.read_bytes()) != shard.stem:
                shard.replace(shard.with_suffix(".damaged"))
        return sorted(shard for folder in folders for shard in folder.glob("*.parquet"))

    def add(self, precision: str, keys: pa.Array, answers: pa.Array) -> None:
        (folder := self._folder(precision)).mkdir(parents=True, exist_ok=True)
        write_file(folder / "teacher.json", lambda file: file.write_text(json.dumps(self._identity(precision))))
        buffer = pa.BufferOutputStream()
        pq.write_table(pa.table([keys, answers], schema=TEACHER_CACHE), buffer, compression="zstd")
        content = buffer.getvalue().to_pybytes()
        write_file(folder / f"{xxhash.xxh3_128_hexdigest(content)}.parquet", lambda file: file.write_bytes(content))

    def _identity(self, precision: str) -> dict[str, object]:
        return {"format": FORMAT, "revision": self.revision, "top_k": self.top_k, "precision": PRECISIONS[precision]}

    def _folder(self, precision: str) -> Path:
        return self.root / fingerprint(self._identity(precision))[:16]
