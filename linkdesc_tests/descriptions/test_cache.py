"""Which files of the teacher's cache are read, and which are linkdesc's to delete."""

import shutil

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from linkdesc_assets.descriptions import cache as cache_module
from linkdesc_assets.descriptions.cache import TeacherCache
from linkdesc_assets.store.hashing import digest_of
from linkdesc_assets.store.schemas import TEACHER_CACHE

ANSWER = {"tokens": [5], "logits": [1.0], "log_normalizer": 2.0, "rest_logit": 0.0}
TABLE = pa.Table.from_pylist([{"key": "river", "answers": [ANSWER]}], TEACHER_CACHE)


def filled(root, revision="one"):
    cache = TeacherCache(root, revision, 1)
    cache.add("fp32", pa.array([revision]), TABLE["answers"])
    return cache, *cache.shards("fp32")


def named_by_hash(file):
    return file.rename(file.with_name(f"{digest_of([file])}.parquet"))


def test_a_users_files_are_neither_read_nor_moved(tmp_path):
    cache, shard = filled(tmp_path)
    pq.write_table(TABLE, mine := shard.with_name("mine.parquet"))
    (folder := shard.with_name("a" * 32 + ".parquet")).mkdir()
    assert (cache.shards("auto"), mine.exists(), folder.exists()) == ([shard], True, True)


@pytest.mark.parametrize("kind", ["text", "another table", "another teacher's shard"])
def test_a_whole_file_of_another_kind_is_not_read(tmp_path, kind):
    cache, shard = filled(tmp_path)
    file = shard.with_name("new")
    if kind == "text":
        file.write_text("Not a table.")
    elif kind == "another table":
        pq.write_table(TABLE.select(["key"]), file)
    else:
        shutil.copy(filled(tmp_path, "other")[1], file)
    named_by_hash(file)
    assert cache.shards("fp32") == [shard]


def test_a_shard_that_names_no_teacher_is_read(tmp_path):
    cache, shard = filled(tmp_path)
    pq.write_table(TABLE, file := shard.with_name("new"), compression="zstd")
    assert sorted([shard, named_by_hash(file)]) == cache.shards("fp32")


def test_only_what_linkdesc_wrote_counts_as_written(tmp_path):
    cache, damaged = filled(root := tmp_path / "cache")
    damaged.write_bytes(b"")
    assert cache.shards("fp32") == []
    _, shard = filled(root)
    (partial := shard.with_name(f".{shard.name}.0123456789ab.partial")).touch()
    _, outside = filled(tmp_path / "elsewhere", "other")
    (root / outside.parent.name).symlink_to(outside.parent)
    shard.with_name(outside.name).symlink_to(outside)
    shutil.copytree(shard.parent, root / "backup")
    for name in ("notes.txt", "mine.parquet", "mine.damaged", ".mine.partial", "b" * 32 + ".parquet"):
        shard.with_name(name).write_text("Mine.")
    (root / ("c" * 16)).mkdir()
    (root / ("c" * 16) / "teacher.json").write_text("Mine.")
    expected = [partial, shard, damaged.with_suffix(".damaged"), shard.with_name("teacher.json")]
    assert cache_module.written_files(root) == sorted(expected)
    (tmp_path / "link").symlink_to(root)
    assert cache_module.written_files(tmp_path / "link") == cache_module.written_files(tmp_path / "absent") == []
