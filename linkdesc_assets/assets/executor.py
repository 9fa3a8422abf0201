"""How steps run: in processes or on Celery workers, one run at a time, after any killed run is cleared away."""

import re
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from types import ModuleType
from typing import Any

import dagster as dg
from dagster._core.errors import raise_execution_interrupts
from dagster._core.events import EngineEventData
from dagster._core.execution.retries import RetryMode
from dagster._core.executor.multiprocess import MultiprocessExecutor
from filelock import FileLock, Timeout

from linkdesc_assets.errors import LinkdescError
from linkdesc_assets.settings import Settings, load_settings
from linkdesc_assets.stages.layout import build_lock
from linkdesc_assets.stages.publishing import publications
from linkdesc_assets.store.files import write_file

GPU = "gpu"  # the pool and the queue
GPU_TAGS = {"dagster-celery/queue": GPU}
CPU_TAGS = {"linkdesc/needs": "all cores"}
_SETTINGS = "settings.json"


def cluster() -> ModuleType:
    try:
        from linkdesc_assets.assets import cluster
    except ModuleNotFoundError as error:
        raise LinkdescError(f"Celery needs the package {error.name}: pip install 'linkdesc[celery]'") from None
    return cluster


@dg.executor(name="linkdesc", requirements=dg.multiple_process_executor_requirements())
def executor(context: dg.InitExecutorContext) -> dg.Executor:
    """The one that `execution.executor` names in the settings."""
    settings = load_settings()
    if settings.execution.executor == "celery":
        return Exclusive(cluster().executor(context), settings)
    # A step gets a process of its own, so that a model's memory goes when it ends. It is forked from one that has
    # done the imports that all steps share.
    processes = MultiprocessExecutor(
        RetryMode.ENABLED,
        max_concurrent=settings.execution.gpus,
        tag_concurrency_limits=[{"key": key, "limit": 1} for key in CPU_TAGS],
        start_method="forkserver",
        explicit_forkserver_preload=["linkdesc_assets.assets.preload"],
    )
    return Exclusive(processes, settings)


class Exclusive(dg.Executor):
    """A run holds a lock of its own while it lives, so one whose lock is free was killed."""

    def __init__(self, inner: dg.Executor, settings: Settings) -> None:
        self.inner, self.settings = inner, settings

    @property
    def retries(self) -> RetryMode:
        return self.inner.retries

    def execute(self, plan_context: Any, execution_plan: Any) -> Iterator[dg.DagsterEvent]:
        runs, lock, execution = self.settings.data_dir / "runs", build_lock(self.settings), self.settings.execution
        with _living(plan_context.run_id, self.settings):
            try:
                lock.acquire(timeout=0)
            except Timeout:
                print(waiting := "Waiting for another build of this data folder to end.", file=sys.stderr)
                yield dg.DagsterEvent.engine_event(plan_context, waiting, EngineEventData())
                with raise_execution_interrupts():
                    lock.acquire()
            try:
                for folder in set(runs.iterdir()) - {runs / plan_context.run_id}:
                    _clear_if_killed(plan_context.instance, folder)
                with suppress(LinkdescError, OSError):  # published_model reports it. This holds even if no step works
                    publications(self.settings).restore()
                if (slots := execution.gpus * execution.machines) > 1:
                    plan_context.instance.event_log_storage.set_concurrency_slots(GPU, slots)
                yield from self.inner.execute(plan_context, execution_plan)
            finally:
                lock.release()
            plan_context.instance.event_log_storage.free_concurrency_slots_for_run(plan_context.run_id)


@contextmanager
def _living(run_id: str, settings: Settings) -> Iterator[None]:
    """After an exception the run's folder stays, so that the next run clears up what this one could not."""
    file = run_settings_file(settings, run_id)
    with FileLock(file.with_name("lock")):
        frozen = settings.model_copy(update={"mirror": without_password(settings.mirror)})
        write_file(file, lambda partial: partial.write_text(frozen.model_dump_json(), "utf-8"))
        yield
        shutil.rmtree(file.parent, ignore_errors=True)


def without_password(mirror: str) -> str:
    return re.sub("://.*@", "://", mirror)


def run_settings_file(settings: Settings, run_id: str) -> Path:
    """The settings as they were when a run began. Its steps keep to them, whatever is edited meanwhile."""
    return settings.data_dir / "runs" / run_id / _SETTINGS


def _clear_if_killed(instance: dg.DagsterInstance, folder: Path) -> None:
    if (folder / _SETTINGS).exists():
        with suppress(Timeout), FileLock(folder / "lock", timeout=0):  # one that waits its turn holds the lock
            if (run := instance.get_run_by_id(folder.name)) and not run.is_finished:
                instance.report_run_failed(run, "Its process was killed. The next run goes on from what it finished.")
            instance.event_log_storage.free_concurrency_slots_for_run(folder.name)
            shutil.rmtree(folder, ignore_errors=True)
