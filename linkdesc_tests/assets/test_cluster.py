"""A toy job on real Redis and real workers, which import this module too. Patience is cut from 30 s to 2 s."""

import json
import multiprocessing
import os
import signal
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path

import dagster as dg
import psutil
import pytest
from dagster._core.instance.ref import InstanceRef

pytest.importorskip("dagster_celery")

from linkdesc_assets.assets import cluster, cluster_worker
from linkdesc_assets.errors import LinkdescError
from linkdesc_tests import servers
from linkdesc_tests.servers import until

PATIENCE = 2
ROOT = Path(__file__).parents[2]
IMPORTED_BY = os.getpid()
QUIET = {"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}}
TERMINAL = {
    "compute_logs": {"module": "dagster._core.storage.noop_compute_log_manager", "class": "NoOpComputeLogManager"},
    "python_logs": {"python_log_level": "CRITICAL"},
}

if "TOY_WORKER" in os.environ and (Path(os.environ["DAGSTER_HOME"]) / "typo").exists():
    raise LinkdescError("a typo in the settings")


def note(context, **more):
    line = {"step": context.get_step_execution_context().step.key, "pid": os.getpid(), "fresh": IMPORTED_BY, **more}
    with (Path(os.environ["DAGSTER_HOME"]) / f"{context.run_id}.notes").open("a") as file:
        print(json.dumps({**line, "worker": os.environ["TOY_WORKER"]}), file=file)


@dg.op(out=dg.DynamicOut())
def split(context):
    note(context)
    for number, item in enumerate(context.run.tags["items"].split()):
        yield dg.DynamicOutput(item, str(number))


def act(context, item):
    child = multiprocessing.get_context("fork").Process(target=time.sleep, args=(60 if item == "hang" else 0,))
    child.start()
    note(context, child=child.pid)
    child.join()
    if item == "fail":
        raise dg.Failure("no such page", allow_retries=False)
    if item == "slow":
        time.sleep(2.5 * PATIENCE)
    if item == "pool":
        for method in ("spawn", None):
            with multiprocessing.get_context(method).Pool(1) as pool:
                assert pool.map(abs, [-1]) == [1]
    return item


@dg.op(tags={"dagster-celery/queue": "gpu"}, pool="gpu")
def shard(context, item):
    return act(context, item)


@dg.op
def gather(context, items):
    note(context)
    context.add_output_metadata({"items": len(items)})


@dg.graph_asset
def features():
    return gather(split().map(shard).collect())


@dg.asset(check_specs=[dg.AssetCheckSpec("sound", asset="single")])
def single(context):
    act(context, context.run.tags["items"])
    return dg.MaterializeResult(check_results=[dg.AssetCheckResult(passed=False, description="unsound")])


class Wrapper(dg.Executor):
    def __init__(self, inner):
        self.inner = inner

    def execute(self, plan_context, execution_plan):
        return self.inner.execute(plan_context, execution_plan)

    @property
    def retries(self):
        return self.inner.retries


def toy():
    executor = dg.executor(name="toy")(lambda context: Wrapper(cluster.executor(context)))
    definitions = dg.Definitions([features, single], jobs=[dg.define_asset_job("toy")], executor=executor)
    return definitions.resolve_job_def("toy")


def instance():
    return dg.DagsterInstance.from_ref(InstanceRef.from_dir(os.environ["DAGSTER_HOME"], overrides=TERMINAL))


def run(asset, items=""):
    job = dg.build_reconstructable_job("linkdesc_tests.assets.test_cluster", "toy", None, None, str(ROOT))
    with instance() as own:
        return dg.execute_job(job, own, QUIET, {"items": items}, asset_selection=[dg.AssetKey(asset)])


def failures(result):
    return [event.step_failure_data.user_failure_data.description for event in result.get_step_failure_events()]


def notes(run_id="*"):
    files = Path(os.environ["DAGSTER_HOME"]).glob(f"{run_id}.notes")
    return [json.loads(line) for file in files for line in file.read_text().splitlines()]


def gone(*pids):
    def ended(pid):
        try:
            return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    return until(lambda: all(map(ended, pids)), 15)


def python(module, call):
    patient = f"from linkdesc_assets.assets import cluster_worker; cluster_worker.PATIENCE = {PATIENCE}"
    return [sys.executable, "-c", f"{patient}; from {module} import *; {call}"]


@contextmanager
def worker(gpu=False):
    name, home = "gpu" if gpu else "cpu", Path(os.environ["DAGSTER_HOME"])
    command = python("linkdesc_assets.assets.cluster", f"serve({gpu}, 1)")
    with servers.worker(command, home / f"{name}.log", cwd=ROOT, env={**os.environ, "TOY_WORKER": name}) as process:
        yield process


def builder(item):
    command = python("linkdesc_tests.assets.test_cluster", f"print(failures(run('single', {item!r})))")
    return servers.running(command, Path(os.environ["DAGSTER_HOME"]) / "builder.log", cwd=ROOT)


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """An instance, and Redis with a worker for the default queue on database 0."""
    home = tmp_path_factory.mktemp("cluster")
    (home / "dagster.yaml").write_text("telemetry: {enabled: false}\nconcurrency: {pools: {default_limit: 2}}\n")
    with pytest.MonkeyPatch.context() as patch, servers.redis_server(home) as redis:
        patch.setenv("DAGSTER_HOME", str(home))
        patch.setenv("LINKDESC_REDIS_URL", redis.url)
        patch.setattr(cluster_worker, "PATIENCE", PATIENCE)
        patch.setattr("dagster_celery.core_execution_loop.TICK_SECONDS", 0.1)
        with worker():
            yield home


@pytest.fixture(autouse=True)
def _no_notes(site):
    for file in site.glob("*.notes"):
        file.unlink()


@pytest.fixture
def redis(site, monkeypatch):
    """Another Redis, with no worker."""
    with servers.redis_server(site) as server:
        monkeypatch.setenv("LINKDESC_REDIS_URL", server.url)
        yield server


@pytest.fixture
def background():
    with ThreadPoolExecutor(1) as pool:
        yield pool.submit


@pytest.mark.slow
def test_steps_run_once_in_fresh_processes_on_their_own_worker_however_long_they_take(site):
    with worker(gpu=True) as gpu:
        result = run("features", "slow pool")
        family = psutil.Process(gpu.pid).children(recursive=True)
        assert not [one for process in family for one in process.net_connections() if one.status == "LISTEN"]
        assert servers.PASSWORD not in str([process.cmdline() for process in family])
    assert result.success
    steps = [(line["step"].removeprefix("features."), line["worker"]) for line in notes()]
    assert steps == [("split", "cpu"), ("shard[0]", "gpu"), ("shard[1]", "gpu"), ("gather", "cpu")]
    assert len({line["pid"] for line in notes() if line["pid"] == line["fresh"]}) == 4
    assert result.asset_materializations_for_node("features.gather")[0].metadata["items"].value == 2
    cluster_worker.connect().delete("alive:gpu")


def test_no_items_need_no_gpu_worker():
    assert run("features").success


def test_a_queue_without_a_worker_fails_its_steps_and_frees_their_pool():
    result = run("features", "a b c")
    advice = "no worker takes its queue; start one with `linkdesc worker --gpu`"
    assert sorted(failures(result)) == [f"features.shard[{number}]: {advice}" for number in range(3)]


def test_checks_and_failures_come_back():
    result = run("single")
    assert [check.description for check in result.get_asset_check_evaluations()] == ["unsound"]
    assert [event.asset_key for event in result.get_asset_materialization_events()] == [single.key]
    assert failures(run("single", "fail")) == ["no such page"]


def test_edited_settings_count_without_a_restart(site):
    (site / "typo").touch()
    result = run("single")
    (site / "typo").unlink()
    assert failures(result)[0].startswith("single: it could not start: a typo in the settings")


def test_a_killed_step_fails_and_its_children_end(background):
    result = background(run, "single", "hang")
    [step] = until(notes)
    until(lambda: not cluster_worker.connect().exists("unacked"), 10)  # what Redis would redeliver after an hour
    os.kill(step["pid"], signal.SIGKILL)
    assert failures(result.result())[0].startswith("single: its process died with exit code -9")
    assert gone(step["child"])


@pytest.mark.slow
def test_a_killed_worker_fails_its_step(redis, background):
    with worker() as process:
        result = background(run, "single", "hang")
        [step] = until(notes)
        servers.kill(process)
    assert failures(result.result()) == ["single: its worker died or lost touch with Redis"]
    assert gone(step["pid"], step["child"])
    with instance() as own:
        assert len(own.all_logs(result.result().run_id, dg.DagsterEventType.STEP_FAILURE)) == 1


@pytest.mark.slow
def test_a_dead_runs_steps_neither_go_on_nor_start():
    redis = cluster_worker.connect()
    with ExitStack() as stack:
        stack.enter_context(builder("hang"))
        [step] = until(notes)
        stack.enter_context(builder("waits"))
        [message] = until(lambda: redis.lrange("dagster", 0, -1))
    assert json.loads(message)["content-type"] == "application/json"
    with instance() as own:
        for dead in own.get_runs(dg.RunsFilter(statuses=[dg.DagsterRunStatus.STARTED])):
            redis.set(f"alive:{dead.run_id}", 1, ex=60)  # as if the next run began at once
            own.report_run_failed(dead)
    assert gone(step["pid"], step["child"])
    result = run("single")
    assert result.success
    assert len(notes()) == 1 + len(notes(result.run_id))


@pytest.mark.slow
def test_losing_redis_fails_the_step_and_stops_it(redis, background):
    with worker():
        result = background(run, "single", "hang")
        [step] = until(notes)
        servers.kill(redis)
        assert failures(result.result())[0].startswith("single: cannot use the Redis at LINKDESC_REDIS_URL: ")
        assert gone(step["pid"], step["child"])


def test_the_password_is_never_shown_or_stored(site, monkeypatch):
    url = os.environ["LINKDESC_REDIS_URL"]
    monkeypatch.setenv("LINKDESC_REDIS_URL", url.replace("@", "x@"))
    [failure] = failures(run("single"))
    assert "cannot use the Redis" in failure
    for bad, complaint in (("x@", "cannot use the Redis"), ("/x@", "percent-encoded")):
        monkeypatch.setenv("LINKDESC_REDIS_URL", url.replace("@", bad))
        with pytest.raises(LinkdescError, match=complaint) as error:
            cluster.serve(False, 1)
        assert servers.PASSWORD not in str(error.value)
    files = [file for file in site.rglob("*") if file.is_file() and file.suffix != ".conf"]
    assert not [file for file in files if servers.PASSWORD.encode() in file.read_bytes()]
