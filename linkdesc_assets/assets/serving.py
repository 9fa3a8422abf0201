"""The processes that stay up: the UI with its daemon, and Celery workers."""

import os
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import requests
from platformdirs import user_cache_path

from linkdesc_assets.assets.executor import cluster
from linkdesc_assets.settings import Settings
from linkdesc_assets.store.files import write_file
from linkdesc_assets.store.hashing import fingerprint

DEFINITIONS = "linkdesc_assets.definitions"


def enter(settings: Settings, config: Path) -> Path:
    """Point Dagster and the steps' processes at these settings, and return the instance's folder."""
    home = settings.data_dir / "dagster"
    home.mkdir(parents=True, exist_ok=True)
    if not (home / "dagster.yaml").exists():
        write_file(
            home / "dagster.yaml", lambda file: file.write_bytes(Path(__file__).with_name("dagster.yaml").read_bytes())
        )
    home = _addressable(home)
    os.environ.update(DAGSTER_HOME=str(home), LINKDESC_CONFIG=str(config), DAGSTER_DISABLE_TELEMETRY="1")
    return home


def _addressable(home: Path) -> Path:
    """Dagster puts its folder's path in SQLite addresses unescaped, so a path that they would misread gets a link."""
    if not {"?", "%"} & set(str(home)):
        return home
    link = user_cache_path("linkdesc", ensure_exists=True) / f"dagster-{fingerprint(str(home))}"
    with suppress(FileExistsError):
        link.symlink_to(home)
    return link


def serve_ui(settings: Settings, config: Path, port: int) -> int:
    """Run `dagster dev`, and have it load the definitions again when the settings file changes."""
    enter(settings, config)
    command = [sys.executable, "-m", "dagster", "dev", "-m", DEFINITIONS, "-h", "127.0.0.1", "-p", str(port)]
    loaded, session = config.read_bytes(), requests.Session()
    session.trust_env = False  # no proxy
    # A shell starts a background job with this signal ignored. Dagster would inherit that, and never stop.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    with subprocess.Popen(command) as server:
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, lambda *_: server.terminate())
        while server.poll() is None:
            with suppress(subprocess.TimeoutExpired):
                server.wait(2)
            with suppress(OSError):  # the file is being saved, or the server is not up yet
                if (content := config.read_bytes()) != loaded:
                    query = {"query": "mutation { reloadWorkspace { __typename } }"}
                    session.post(f"http://127.0.0.1:{port}/graphql", json=query, timeout=120)
                    loaded = content
    return server.returncode


def serve_steps(settings: Settings, config: Path, gpu: bool) -> None:
    enter(settings, config)
    cluster().serve(gpu, settings.execution.gpus if gpu else 1)
