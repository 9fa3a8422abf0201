"""Real servers and workers for tests. Each has its own process group, which is killed when its block ends."""

import os
import shutil
import signal
import socket
import subprocess
import time
from contextlib import contextmanager, suppress

import pytest

PASSWORD = "sesame-7f3a"


def until(condition, seconds=60):
    """Wait until `condition()` is true, and return its value."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"still waiting after {seconds} s"
        time.sleep(0.05)
    return value


def kill(process):
    with suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGKILL)
    process.wait()


@contextmanager
def running(command, log, seconds=600, **options):
    """Run a command with its output added to the file `log`. It is killed after `seconds`, even if pytest is gone."""
    with log.open("ab") as output:
        command = ["timeout", "--signal=KILL", str(seconds), *map(str, command)]
        process = subprocess.Popen(command, stdout=output, stderr=output, start_new_session=True, **options)
    try:
        yield process
    finally:
        kill(process)


@contextmanager
def redis_server(folder, seconds=600):
    """Redis with a password on a free loopback port. Its `url` is for LINKDESC_REDIS_URL."""
    if not shutil.which("redis-server"):
        pytest.skip("redis-server is not installed")
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    config, log = folder / f"redis-{port}.conf", folder / f"redis-{port}.log"
    config.write_text(f'bind 127.0.0.1\nport {port}\nrequirepass {PASSWORD}\nsave ""\n')
    with running(["redis-server", config], log, seconds, cwd=folder) as process:
        until(lambda: "Ready to accept" in log.read_text() or process.poll() is not None)
        assert process.poll() is None, log.read_text()
        process.url = f"redis://:{PASSWORD}@127.0.0.1:{port}/0"
        yield process


@contextmanager
def worker(command, log, seconds=600, **options):
    """A command such as `linkdesc worker --gpu`, once it has reached Redis."""
    log.write_text("")
    with running(command, log, seconds, **options) as process:
        until(lambda: "Waiting for" in log.read_text() or process.poll() is not None)
        assert process.poll() is None, log.read_text()
        yield process
