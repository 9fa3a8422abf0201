"""Running steps on several machines: dagster-celery's loop, made to give up on a step that cannot end."""

import json
import time
import uuid
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from typing import Any

import dagster as dg
from celery import Celery
from dagster._core.execution.context.system import PlanOrchestrationContext
from dagster._core.execution.plan.objects import StepFailureData, UserFailureData
from dagster._core.execution.plan.plan import ExecutionPlan
from dagster._core.execution.plan.state import KnownExecutionState
from dagster._core.execution.plan.step import ExecutionStep
from dagster._core.execution.retries import RetryMode
from dagster._grpc.types import ExecuteStepArgs
from dagster._serdes import pack_value, serialize_value
from dagster._utils.error import SerializableErrorInfo
from dagster_celery.core_execution_loop import core_celery_execution_loop
from dagster_celery.executor import CeleryExecutor
from kombu.exceptions import OperationalError
from redis import RedisError

from linkdesc_assets.assets import cluster_worker as worker
from linkdesc_assets.assets.cluster_worker import serve
from linkdesc_assets.assets.options import GPU

__all__ = ["executor", "serve"]


def executor(context: dg.InitExecutorContext) -> dg.Executor:
    """Return the executor that sends each step to a Celery worker."""
    return _Executor(RetryMode.ENABLED)


class _Executor(CeleryExecutor):
    def app_args(self) -> dict[str, Any]:
        """Return the arguments of the Celery app that sends the steps."""
        return {"config_source": {**worker.celery_settings(), "task_default_queue": worker.CPU_QUEUE}}

    def execute(self, plan_context: PlanOrchestrationContext, plan: ExecutionPlan) -> Iterator[dg.DagsterEvent]:
        """Yield the events of the run's steps, and tell the workers meanwhile that the run is alive."""
        # The loop asks the context's executor for app_args, and that may be a wrapper of this one.
        context = PlanOrchestrationContext(plan_context.plan_data, plan_context.log, self, plan_context.output_capture)
        with worker.connect() as redis, worker.Heartbeat(redis, context.run_id) as heartbeat:
            yield from core_celery_execution_loop(context, plan, partial(_Task, heartbeat, {}))


class _Task:
    """A step on its way through Redis, with the methods of Celery's AsyncResult that the loop calls."""

    def __init__(
        self,
        heartbeat: worker.Heartbeat,
        missing_since: dict[str, float],
        app: Celery,
        context: PlanOrchestrationContext,
        step: ExecutionStep,
        queue: str,
        priority: int,
        known_state: KnownExecutionState,
    ) -> None:
        self.heartbeat = heartbeat
        self.redis = heartbeat.redis
        self.app = app
        self.queue = queue
        # Since when Redis, a queue's workers or a step have been missing. The run's steps share it, so that a
        # thousand shards do not each wait for a worker in turn.
        self.missing_since = missing_since
        self.context = context.for_step(step)
        self.id = str(uuid.uuid4())
        self.sent = False
        self.outcome: list[str] | str = ""  # the step's events, or why there are none
        arguments = ExecuteStepArgs(
            job_origin=context.reconstructable_job.get_python_origin(),
            run_id=context.run_id,
            step_keys_to_execute=[step.key],
            instance_ref=context.instance.get_ref(),
            retry_mode=context.executor.retries.for_inner_plan(),
            known_state=known_state,
        )
        self.arguments = {
            "execute_step_args_packed": pack_value(arguments),
            "executable_dict": context.reconstructable_job.to_dict(),
        }
        self.ready()

    def ready(self) -> bool:
        """Return whether the step has ended, or has been given up."""
        if not self.outcome:
            problem = self.heartbeat.error
            try:
                self.outcome = "" if problem else self._poll()
            except (RedisError, OperationalError) as error:
                problem = worker.unreachable(error)
            if self._lapsed("redis", present=not problem):
                self.outcome = problem
        return bool(self.outcome)

    def _poll(self) -> list[str] | str:
        """Send the step if need be. Return its events, why it is given up, or "" while it goes on."""
        if not self.sent:
            # At priority 0 a queue is the one Redis list of its name.
            self.app.send_task("step", (self.context.run_id, self.id, self.arguments), queue=self.queue, priority=0)
            self.sent = True
        pipeline: Any = self.redis.pipeline().get(f"state:{self.id}")
        pipeline.llen(self.queue).exists(f"alive:{self.id}").exists(f"alive:{self.queue}")
        state, queued, running, served = pipeline.execute()
        if state not in (None, worker.TAKEN):
            return json.loads(state)
        waiting = not state and not running and queued
        if self._lapsed(self.queue, present=served) and waiting:
            return f"no worker takes its queue; start one with `linkdesc worker{' --gpu' * (self.queue == GPU)}`"
        if self._lapsed(self.id, present=running or waiting):
            return "its worker died or lost touch with Redis"
        return ""

    def _lapsed(self, name: str, present: bool) -> bool:
        """Return whether what has this name has been missing for too long."""
        if present:
            self.missing_since.pop(name, None)
            return False
        return time.monotonic() - self.missing_since.setdefault(name, time.monotonic()) > worker.PATIENCE

    def revoke(self) -> None:
        """Give the step up. Its worker stops it once `get` has closed it."""
        self.outcome = self.outcome or "the run was stopped"

    def get(self) -> list[str]:
        """Close the step, and return its serialized events: a failure, if it was given up."""
        if not self.heartbeat.error:
            with suppress(RedisError):
                self.redis.set(f"state:{self.id}", worker.CLOSED, ex=worker.KEPT)
        if isinstance(self.outcome, list):
            return self.outcome
        line = f"{self.context.step.key}: {self.outcome}"
        failure = StepFailureData(SerializableErrorInfo(line, [], "Failure"), UserFailureData("cluster", line))
        return [serialize_value(dg.DagsterEvent.step_failure_event(self.context, failure))]
