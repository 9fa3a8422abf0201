"""A Celery worker that gives each step a process of its own, and the keys in Redis that it shares with a run.

Celery only carries a step to a worker. It would not notice a dead worker, so runs, workers and running steps each keep
an `alive:` key fresh. A step's `state:` key is absent while it waits, TAKEN while it runs, then its outcome as JSON,
and CLOSED once the run has no more use for it.
"""

import json
import multiprocessing
import os
import re
import signal
import socket
import sys
import threading
import time
from contextlib import suppress
from multiprocessing.connection import Connection, wait
from typing import Any, NoReturn, Self

import dagster as dg
from celery import Celery, signals
from dagster_celery.tasks import create_task
from redis import Redis, RedisError

from linkdesc_assets.assets.options import GPU
from linkdesc_assets.errors import LinkdescError

PATIENCE = 30.0  # seconds that a key may be missing, or Redis silent, before a step is given up
BEATS = 30  # heartbeats, polls or retries within PATIENCE
EXIT_SECONDS = 5  # for a step's process to end once it has answered
CPU_QUEUE = "dagster"
KEPT = 7 * 24 * 3600  # seconds that a step's state stays in Redis
TAKEN, CLOSED = "taken", "closed"
_TIMEOUTS: dict[str, Any] = {"socket_timeout": 5, "socket_connect_timeout": 5}
_PROCESSES = multiprocessing.get_context("forkserver")


def _url() -> str:
    url = os.environ.get("LINKDESC_REDIS_URL") or "redis://127.0.0.1:6379/0"
    # The libraries' own complaints would quote parts of the password.
    if not re.fullmatch(r"rediss?://([\w.~%:!$&'()*+,;=-]*@)?([\w.-]+|\[[\w:]+\])(:\d{1,5})?(/\d*)?(\?[^@]*)?", url):
        raise LinkdescError("LINKDESC_REDIS_URL must be redis://[:PASSWORD@]HOST:PORT/DB, the password percent-encoded")
    return url


def connect() -> Redis:
    """Return a client of the Redis that LINKDESC_REDIS_URL names."""
    return Redis.from_url(_url(), decode_responses=True, **_TIMEOUTS)


def celery_settings() -> dict[str, Any]:
    """Return the Celery settings that runs and workers share."""
    return {
        "broker_read_url": _url(),  # unlike broker_url, these two win over another program's CELERY_BROKER_URL
        "broker_write_url": _url(),
        "broker_transport_options": {"max_retries": 1, "interval_start": 0, **_TIMEOUTS},
        "broker_connection_max_retries": None,
        "accept_content": ["json"],
        "task_publish_retry": False,
        "task_ignore_result": True,
        # A step stays in its queue until a slot is free and is acknowledged as it starts, so it is never redelivered.
        "worker_disable_prefetch": True,
        "worker_enable_remote_control": False,
        "worker_redirect_stdouts": False,
    }


class Heartbeat:
    """A thread that keeps `alive:<name>` in Redis. `error` is why the last beat failed, if it did."""

    def __init__(self, redis: Redis, name: str) -> None:
        self.redis = redis
        self.name = name
        self.error = ""
        self.ended = threading.Event()

    def __enter__(self) -> Self:
        self._beat()
        threading.Thread(target=self._beat_until_ended, daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self.ended.set()

    def _beat_until_ended(self) -> None:
        while not self.ended.wait(PATIENCE / BEATS):
            self._beat()

    def _beat(self) -> None:
        try:
            self.redis.set(f"alive:{self.name}", 1, px=int(PATIENCE * 1000 / 2))
            self.error = ""
        except RedisError as error:
            self.error = unreachable(error)


def unreachable(error: Exception) -> str:
    """Return the line that tells the user why Redis cannot be used."""
    return f"cannot use the Redis at LINKDESC_REDIS_URL: {error}"


def serve(gpu: bool, slots: int) -> NoReturn:
    """Run up to `slots` steps at once, until SIGINT or SIGTERM, which also stop the running steps."""
    queue = GPU if gpu else CPU_QUEUE
    app = Celery(config_source=celery_settings())
    with dg.DagsterInstance.get() as instance, Heartbeat(connect(), queue) as heartbeat:
        if heartbeat.error:
            raise LinkdescError(heartbeat.error)
        # Only libraries are imported ahead: each step reads the definitions and the settings anew.
        _PROCESSES.set_forkserver_preload(["dagster_celery.tasks", "redis", type(instance.run_storage).__module__])
        supervisor = _Supervisor(heartbeat.redis, instance)
        app.task(name="step")(supervisor.take)
        signals.worker_shutting_down.connect(lambda **_: supervisor.stopping.set(), weak=False)
        no_peers = {"without_gossip": True, "without_mingle": True, "without_heartbeat": True}
        worker = app.Worker(pool_cls="threads", concurrency=slots, queues=[queue], quiet=True, **no_peers)
        print(f"Waiting for {'GPU ' * gpu}steps, {slots} at a time.", file=sys.stderr)
        worker.start()
    sys.exit(worker.exitcode)


class _Supervisor:
    """The parent of the steps' processes. It beats for them, since a busy step can hold the GIL for minutes."""

    def __init__(self, redis: Redis, instance: dg.DagsterInstance) -> None:
        self.redis = redis
        self.instance = instance
        self.stopping = threading.Event()

    def take(self, run_id: str, task: str, arguments: dict[str, Any]) -> None:
        """Run a step that no worker has taken yet, and store its outcome in Redis."""
        if not self.redis.set(f"state:{task}", TAKEN, nx=True, ex=KEPT):
            return
        with Heartbeat(self.redis, task):
            if not self.instance.has_run(run_id):
                outcome: list[str] | str = "the worker uses another Dagster instance; give each its own Redis database"
            elif self._unwanted(run_id, task) or not self.redis.exists(f"alive:{run_id}"):
                outcome = "its run had ended"
            else:
                outcome = self._watch(run_id, task, arguments)
            if isinstance(outcome, str):
                outcome = f"{outcome} (on {socket.gethostname()})"
            for _ in range(BEATS):
                with suppress(RedisError):
                    self.redis.set(f"state:{task}", json.dumps(outcome), ex=KEPT)
                    return
                time.sleep(PATIENCE / BEATS)

    def _unwanted(self, run_id: str, task: str) -> bool:
        with suppress(Exception):  # an outage of either store is no reason to stop a step
            run = self.instance.get_run_by_id(run_id)
            return not run or run.is_finished or self.redis.get(f"state:{task}") == CLOSED
        return False

    def _watch(self, run_id: str, task: str, arguments: dict[str, Any]) -> list[str] | str:
        """Run a step in a new process, and return its events, or why there are none."""
        receiver, sender = _PROCESSES.Pipe(duplex=False)
        process = _PROCESSES.Process(target=_step, args=(arguments, sender))
        process.start()
        sender.close()
        try:
            last_beat = time.monotonic()
            while not wait([receiver, process.sentinel], PATIENCE / BEATS) or self.stopping.is_set():
                with suppress(RedisError):
                    last_beat = time.monotonic() if self.redis.exists(f"alive:{run_id}") else last_beat
                if self.stopping.is_set():
                    return "its worker was stopped"
                if self._unwanted(run_id, task) or time.monotonic() - last_beat > PATIENCE:
                    return "its worker lost touch with the run"
            outcome = None
            with suppress(EOFError, OSError):
                outcome = receiver.recv() if receiver.poll() else None
            process.join(EXIT_SECONDS)
            return outcome or f"its process died with exit code {process.exitcode}, perhaps for lack of memory"
        finally:
            process.kill()
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)  # type: ignore[arg-type]


def _step(arguments: dict[str, Any], sender: Connection) -> None:
    os.setsid()  # so that the step and its children can be killed as one
    threading.Thread(target=_die_with_worker, daemon=True).start()
    try:
        sender.send(create_task(Celery()).apply(kwargs=arguments, throw=True).result)
    except Exception as error:
        sender.send(" ".join(f"it could not start: {error.__cause__ or error}".split()))
        raise


def _die_with_worker() -> None:
    multiprocessing.parent_process().join()  # type: ignore[union-attr]
    os.killpg(0, signal.SIGKILL)
