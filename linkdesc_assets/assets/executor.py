"""linkdesc's own executor: steps run in processes or on Celery workers, after any killed run is cleared away."""

import os
import shutil
import signal
import threading
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from pathlib import Path
from types import ModuleType
from typing import Any

import dagster as dg
from dagster._core.errors import raise_execution_interrupts
from dagster._core.execution.retries import RetryMode
from dagster._core.executor.multiprocess import MultiprocessExecutor
from filelock import FileLock, Timeout

from linkdesc_assets.assets.events import latest
from linkdesc_assets.assets.history import PUBLISHED, report_checks
from linkdesc_assets.assets.options import CPU_TAGS, GPU
from linkdesc_assets.assets.project import Project
from linkdesc_assets.assets.turns import RUN_ID
from linkdesc_assets.errors import LinkdescError
from linkdesc_assets.stages.publishing import publications

UI_LOCK = "LINKDESC_UI_LOCK"  # the variable that names a file which `linkdesc ui` holds until it is stopped
_ALIVE = "lock"  # a file in a run's folder, which its process holds while it lives


def cluster() -> ModuleType:
    """Return the module that runs steps on Celery, which is an extra."""
    try:
        from linkdesc_assets.assets import cluster
    except ModuleNotFoundError as error:
        raise LinkdescError(f"Celery needs the package {error.name}: pip install 'linkdesc[celery]'") from None
    return cluster


def executor_of(project: Project) -> dg.ExecutorDefinition:
    """Return the executor that `execution.executor` names in the project's settings."""

    @dg.executor(name="linkdesc", requirements=dg.multiple_process_executor_requirements())
    def executor(context: dg.InitExecutorContext) -> dg.Executor:
        if project.settings.execution.executor == "celery":
            return Exclusive(cluster().executor(context), project)
        # A step gets a process of its own, so that a model's memory goes when it ends. It is forked from one that has
        # done the imports that all steps share.
        processes = MultiprocessExecutor(
            RetryMode.ENABLED,
            max_concurrent=project.settings.execution.gpus,
            tag_concurrency_limits=[{"key": key, "limit": 1} for key in CPU_TAGS],
            start_method="forkserver",
            explicit_forkserver_preload=["linkdesc_assets.assets.preload"],
        )
        return Exclusive(processes, project)

    return executor


class Exclusive(dg.Executor):
    """Holds the data folder for a whole run."""

    def __init__(self, inner: dg.Executor, project: Project) -> None:
        self.inner, self.project = inner, project

    @property
    def retries(self) -> RetryMode:
        return self.inner.retries

    def execute(self, plan_context: Any, execution_plan: Any) -> Iterator[dg.DagsterEvent]:
        instance, run_id, execution = plan_context.instance, plan_context.run_id, self.project.settings.execution
        folder = self.project.run_folder(run_id)
        _stop_with_the_ui(instance, plan_context.dagster_run)
        with FileLock(folder / _ALIVE), ExitStack() as held:
            with raise_execution_interrupts():
                project = held.enter_context(self.project.turn(instance, run_id, plan_context.log.info, whole_run=True))
            for other in set(folder.parent.iterdir()) - {folder}:
                _clear_if_killed(instance, other)
            with suppress(LinkdescError, OSError):  # published_model reports that. This holds even if no step works
                publications(project.settings).restore()
            if (slots := execution.gpus * execution.machines) > 1:
                instance.event_log_storage.set_concurrency_slots(GPU, slots)
            yield from self.inner.execute(plan_context, execution_plan)
            instance.event_log_storage.free_concurrency_slots_for_run(run_id)
            if not _has_published(instance, run_id):
                with suppress(LinkdescError, OSError):
                    report_checks(instance, project)
        shutil.rmtree(folder, ignore_errors=True)  # after an exception it stays, and the next run clears up


def _has_published(instance: dg.DagsterInstance, run_id: str) -> bool:
    record = latest(instance, dg.AssetKey(PUBLISHED))
    return record is not None and record.run_id == run_id


def _clear_if_killed(instance: dg.DagsterInstance, folder: Path) -> None:
    if RUN_ID.fullmatch(folder.name) and (folder / _ALIVE).exists():
        with suppress(Timeout), FileLock(folder / _ALIVE, timeout=0):  # one that waits its turn holds the lock
            if (run := instance.get_run_by_id(folder.name)) and not run.is_finished:
                instance.report_run_failed(run, "Its process was killed. The next run goes on from what it finished.")
            instance.event_log_storage.free_concurrency_slots_for_run(folder.name)
            shutil.rmtree(folder, ignore_errors=True)


def _stop_with_the_ui(instance: dg.DagsterInstance, run: dg.DagsterRun) -> None:
    """Cancel a run that `linkdesc ui` launched when that command ends, so that no training goes on unseen."""

    def watch(file: str) -> None:
        with FileLock(file, poll_interval=0.5):
            if (latest_state := instance.get_run_by_id(run.run_id)) and latest_state.is_finished:
                return
            instance.report_run_canceling(run, "`linkdesc ui` was stopped. The next run goes on from what is finished.")
        os.kill(os.getpid(), signal.SIGINT)

    if file := os.environ.get(UI_LOCK):
        threading.Thread(target=watch, args=(file,), daemon=True).start()
