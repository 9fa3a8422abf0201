"""`linkdesc ui`: Dagster's web server and daemon, which follow the settings file."""

import os
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import dagster as dg
import requests
from filelock import FileLock, Timeout

from linkdesc_assets.assets.catalog import load_project
from linkdesc_assets.assets.executor import UI_LOCK
from linkdesc_assets.assets.history import report_checks
from linkdesc_assets.assets.instance import enter
from linkdesc_assets.assets.report_pages import LOOPBACK, REPORTS_URL, serve_reports
from linkdesc_assets.errors import LinkdescError
from linkdesc_assets.settings import Settings
from linkdesc_assets.store.files import stamp
from linkdesc_assets.store.folders import lock

DEFINITIONS = "linkdesc_assets.definitions"
POLL_SECONDS = 2
RELOAD_TIMEOUT_SECONDS = 120


def serve_ui(settings: Settings, config: Path, port: int) -> int:
    """Run `dagster dev`, have it load the definitions again when a user's file changes, and return its exit code."""
    home = enter(settings, config)
    command = [sys.executable, "-m", "dagster", "dev", "-m", DEFINITIONS, "-h", LOOPBACK, "-p", str(port)]
    watched = (config, settings.added_concepts)
    loaded = list(map(stamp, watched))
    session = requests.Session()
    session.trust_env = False  # no proxy
    with lock(home):
        _check_again(config)
    # A shell starts a background job with this signal ignored. Dagster would inherit that, and never stop.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        held = FileLock(home / f"ui-{port}.lock").acquire(timeout=0)
    except Timeout:
        raise LinkdescError(f"this project's UI is already running at http://{LOOPBACK}:{port}") from None
    with (
        held as alive,
        serve_reports(settings) as reports,
        subprocess.Popen(command, env=os.environ | {UI_LOCK: alive.lock_file, REPORTS_URL: reports}) as server,
    ):

        def stop(*_: object) -> None:
            print("Stopping, with any run that the UI started. The next build goes on from there.", file=sys.stderr)
            alive.release(force=True)
            server.terminate()

        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, stop)
        while server.poll() is None:
            with suppress(subprocess.TimeoutExpired):
                server.wait(POLL_SECONDS)
            with suppress(OSError):  # the server is not up yet
                if (stamps := list(map(stamp, watched))) != loaded:
                    query = {"query": "mutation { reloadWorkspace { __typename } }"}
                    session.post(f"http://{LOOPBACK}:{port}/graphql", json=query, timeout=RELOAD_TIMEOUT_SECONDS)
                    loaded = stamps
                    _check_again(config)
    return server.returncode


def _check_again(config: Path) -> None:
    """Record the published model's checks under today's settings, or print why those cannot be read."""
    try:
        with dg.DagsterInstance.get() as instance:
            report_checks(instance, load_project(config))
    except LinkdescError as error:
        print(f"linkdesc: {error}", file=sys.stderr)
