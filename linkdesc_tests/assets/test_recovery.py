"""Builds that are killed, run out of disk, or meet another build."""

import json
import os
import random
import re
import resource
import shutil
import signal
import subprocess
import time

import dagster as dg
import psutil
import pyarrow.parquet as pq
import pytest

from linkdesc_assets.stages.layout import need
from linkdesc_tests.builds import computed, same_tables
from linkdesc_tests.conftest import Project
from linkdesc_tests.servers import until


@pytest.fixture
def fresh(built, empty):
    shutil.copy(built.config, empty.config)
    return empty


def start(project, **options):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    return subprocess.Popen(project.command("build", "--json"), start_new_session=True, **pipes, **options)


def shards(project):
    return set(project.folder.glob("data/teacher_cache/*/*.parquet"))


def kill_build(build, whole_group):
    """Its steps die with it even when it alone is killed."""
    steps = psutil.Process(build.pid).children(recursive=True)
    (os.killpg if whole_group else os.kill)(build.pid, signal.SIGKILL)
    build.communicate(timeout=30)  # the steps hold its pipes
    until(lambda: all(not step.is_running() or step.status() == psutil.STATUS_ZOMBIE for step in steps))


def finishes_unaided(project, built):
    finished, done = shards(project), project.run("build")
    assert done.returncode == 0, done.stderr
    keys = [key for shard in shards(project) for key in pq.read_table(shard)["key"].to_pylist()]
    assert (finished <= shards(project), len(keys)) == (True, len(set(keys)))
    same_tables(project, built)
    with project.instance() as instance:
        assert not instance.event_log_storage.get_concurrency_info("gpu").claimed_slots
        assert dg.DagsterRunStatus.STARTED not in [run.status for run in instance.get_runs()]
    return done


@pytest.mark.slow
def test_a_build_killed_in_the_teacher_and_in_training_goes_on_from_there(fresh, built):
    build = start(fresh)
    until(lambda: len(shards(fresh)) >= 2, 120)
    kill_build(build, whole_group=True)
    with fresh.instance() as instance:
        assert len(instance.event_log_storage.get_concurrency_info("gpu").claimed_slots) == 1
    build = start(fresh)
    until(lambda: list(fresh.folder.glob("data/checkpoints/*/checkpoint.safetensors")), 120)
    kill_build(build, whole_group=False)
    assert "Training goes on from step" in finishes_unaided(fresh, built).stderr


@pytest.mark.slow
def test_a_run_keeps_the_settings_that_it_began_with(project):
    build = start(project)
    until(lambda: list(project.folder.glob("data/runs/*/settings.json")))
    project.edit("steps = 150", "steps = 151")
    project.edit("[teacher]", 'languages = ["de", "es", "fr"]\n[teacher]')
    out, messages = build.communicate(timeout=200)
    assert (build.returncode, computed(json.loads(out)["assets"])) == (0, {}), messages


@pytest.fixture(scope="module")
def duration(built, tmp_path_factory):
    project, started = Project(tmp_path_factory.mktemp("timed")), time.monotonic()
    shutil.copy(built.config, project.config)
    project.build()
    return time.monotonic() - started


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(20))
def test_a_build_killed_at_any_moment_is_finished_by_the_next(fresh, built, duration, seed):
    build = start(fresh)
    time.sleep((seed + random.Random(seed).random()) / 20 * duration * 0.95)
    kill_build(build, whole_group=seed % 2)
    finishes_unaided(fresh, built)


@pytest.mark.slow
def test_two_builds_at_once_take_turns_and_a_damaged_shard_is_read_again(project, built):
    for shard in shards(project):
        shard.write_bytes(shard.read_bytes()[:-20]) if pq.read_metadata(shard).num_rows < 32 else None
    shutil.rmtree(project.folder / "data" / "teacher_features")
    builds = [start(project) for _ in range(2)]
    outputs = [build.communicate(timeout=200) for build in builds]
    work = sorted((computed(json.loads(out)["assets"]) for out, _ in outputs), key=len)
    assert ([build.returncode for build in builds], work[0]) == ([0, 0], {})
    assert 0 < work[1]["teacher_features"] < need(built.settings, "teacher_features").info["rows"] / 4
    assert sum("Waiting for another build" in messages for _, messages in outputs) == 1
    same_tables(project, built)


@pytest.mark.slow
def test_a_write_that_fails_loses_nothing(project):
    before, cache = need(project.settings, "published_model"), shards(project)
    project.edit("steps = 150", "steps = 151")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    for size in (1000, 300_000):
        resource.setrlimit(resource.RLIMIT_FSIZE, (size, limits[1]))
        try:
            with pytest.raises(Exception, match="too large"):
                project.make()
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        assert (need(project.settings, "published_model"), shards(project)) == (before, cache)
    assert project.make() == ["trained_model", "evaluation_report", "published_model"]


@pytest.mark.slow
@pytest.mark.parametrize("share", [0.03, 0.3, 0.6, 0.9])
def test_a_full_disk_fails_in_one_line_and_loses_nothing(fresh, built, share):
    (data := fresh.folder / "data").mkdir()
    size = int(share * built.json("status")[0]["disk"]["total"])
    if subprocess.run(["mount", "-t", "tmpfs", "-o", f"size={size}", "tmpfs", data]).returncode:
        pytest.skip("a small file system cannot be mounted here")
    try:
        done = fresh.run("build")
        assert (done.returncode, "Traceback" in done.stderr) == (1, False), done.stderr
        assert re.search("disk is full|No space left", done.stderr.splitlines()[-1]), done.stderr
        subprocess.run(["mount", "-o", "remount,size=200M", data], check=True)
        finishes_unaided(fresh, built)
    finally:
        subprocess.run(["umount", "--lazy", data])


@pytest.mark.slow
def test_ctrl_c_in_training_exits_with_130_under_a_path_that_an_address_would_misread(built, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    project = Project(tmp_path / "parent" / "why? 100%20")
    shutil.copytree(built.folder, project.folder)
    project.edit("steps = 150", "steps = 100_000\nvalidations = 10_000")
    build = start(project)
    until(lambda: build.poll() is not None or list(project.folder.glob("data/checkpoints/*/*.safetensors")), 120)
    os.killpg(build.pid, signal.SIGINT)
    messages = build.communicate(timeout=60)[1]
    assert (build.returncode, "Dagster" in messages, "Traceback" in messages) == (130, False, False), messages
    assert list(project.folder.parent.iterdir()) == [project.folder]
