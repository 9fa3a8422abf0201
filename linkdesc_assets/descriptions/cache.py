"""The teacher's cache: Parquet shards of answers, keyed by everything that changes an answer.

A folder holds one teacher (model revision, top-k and precision), and a key in it stands for a prompt and a mention.
Shards are only ever added. Each is named by the hash of its bytes, which is how a damaged one is recognized.
"""

import json
import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import xxhash

from linkdesc_assets.store.files import write_file
from linkdesc_assets.store.hashing import content_hash, digest_of, fingerprint
from linkdesc_assets.store.schemas import TEACHER_CACHE
from linkdesc_assets.text.spans import Mention

FORMAT = 1  # raise it when the same prompt, mention and teacher would get another answer
PRECISIONS = {"bf16": "bfloat16", "int8": "int8", "fp32": "float32"}
_FOLDER, _HASH, _IDENTITY = "[0-9a-f]{16}", "[0-9a-f]{32}", "teacher.json"
_LEFTOVER = rf"{_HASH}\.damaged|\.({_HASH}\.parquet|{_IDENTITY})\.[0-9a-f]{{12}}\.partial"


def answer_key(prompt: str, mention: Mention) -> str:
    """Return the cache's key for a prompt about a mention."""
    return xxhash.xxh3_128_hexdigest(f"{mention.start}\0{mention.end}\0{prompt}\0{mention.text}".encode())


@dataclass(frozen=True)
class TeacherCache:
    root: Path
    revision: str
    top_k: int
    memo: Path | None = None  # remembers the shards' hashes, so that an untouched one is not read again

    def shards(self, precision: str) -> list[Path]:
        """Return this teacher's sound shards: for "auto", of any precision. Damaged ones are set aside."""
        sound = []
        for name in PRECISIONS if precision == "auto" else [precision]:
            for shard in filter(_is_named_as_shard, self._folder(name).glob("*.parquet")):
                if not content_hash(shard, self.memo).endswith(f":{shard.stem}"):
                    with suppress(FileNotFoundError):  # a build that shares the cache came first
                        shard.replace(shard.with_suffix(".damaged"))
                elif self._holds_answers(shard, name):
                    sound.append(shard)
        return sorted(sound)

    def add(self, precision: str, keys: pa.Array, answers: pa.Array) -> None:
        """Store answers under their keys, as a new shard."""
        (folder := self._folder(precision)).mkdir(parents=True, exist_ok=True)
        write_file(folder / _IDENTITY, lambda file: file.write_text(json.dumps(self._identity(precision))))
        buffer = pa.BufferOutputStream()
        schema = TEACHER_CACHE.with_metadata({"teacher": folder.name})
        pq.write_table(pa.table([keys, answers], schema=schema), buffer, compression="zstd")
        content = buffer.getvalue().to_pybytes()
        write_file(folder / f"{xxhash.xxh3_128_hexdigest(content)}.parquet", lambda file: file.write_bytes(content))

    def _holds_answers(self, shard: Path, precision: str) -> bool:
        """Return whether a shard holds this teacher's answers. One that names no teacher is its folder's."""
        try:
            schema = pq.read_schema(shard)
        except pa.ArrowInvalid:
            return False
        teacher = self._folder(precision).name.encode()
        return schema.equals(TEACHER_CACHE) and (schema.metadata or {}).get(b"teacher", teacher) == teacher

    def _identity(self, precision: str) -> dict[str, object]:
        return {"format": FORMAT, "revision": self.revision, "top_k": self.top_k, "precision": PRECISIONS[precision]}

    def _folder(self, precision: str) -> Path:
        return self.root / fingerprint(self._identity(precision))[:16]


def written_files(teacher_cache: Path) -> list[Path]:
    """Return the files in the cache that linkdesc provably wrote. No link is followed, not even the cache's own."""
    if teacher_cache.is_symlink():
        return []
    folders = [path for path in teacher_cache.glob("*") if re.fullmatch(_FOLDER, path.name) and not path.is_symlink()]
    files = [file for folder in folders for file in folder.glob("*") if file.is_file() and not file.is_symlink()]
    return sorted(filter(_is_written, files))


def _is_named_as_shard(path: Path) -> bool:
    return bool(re.fullmatch(rf"{_HASH}\.parquet", path.name)) and path.is_file()


def _is_written(file: Path) -> bool:
    if file.name == _IDENTITY:
        with suppress(ValueError):
            return fingerprint(json.loads(file.read_bytes())).startswith(file.parent.name)
    return digest_of([file]) == file.stem if _is_named_as_shard(file) else bool(re.fullmatch(_LEFTOVER, file.name))
