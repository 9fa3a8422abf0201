"""Real servers and workers for tests. Each has its own process group, which is killed when its block ends."""

import hashlib
import json
import os
import re
import shutil
import signal
import socket
import subprocess
import threading
import time
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

COMMIT = "ab" * 20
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


@contextmanager
def service(command, log, **options):
    """A `linkdesc serve` command on a free port. Yields its address, once it answers."""
    log.write_text("")
    with running([*command, "--port", 0], log, **options) as process:
        until(lambda: "startup complete" in log.read_text() or process.poll() is not None)
        assert process.poll() is None, log.read_text()
        yield re.search(r"Serving on (\S+)", log.read_text())[1]


@contextmanager
def browser_page(address, **options):
    """A page in headless Chromium. It must raise no error, and ask no other server for anything."""
    from playwright.sync_api import sync_playwright

    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("chromium is not installed")
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=chromium).new_page(**options)
        faults = []
        page.on("pageerror", faults.append)
        page.on("dialog", faults.append)
        page.on("request", lambda request: request.url.startswith(address) or faults.append(request.url))
        page.goto(address)
        yield page
        assert faults == []


@contextmanager
def hub_server(folder, cache, monkeypatch):
    """A Hugging Face hub on loopback, whose every model is this folder. It denies the files in `withheld`."""
    files = {file.relative_to(folder).as_posix(): file.read_bytes() for file in folder.rglob("*") if file.is_file()}
    hashes = {name: hashlib.sha1(content).hexdigest() for name, content in files.items()}

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            server.requests.append(path := self.path.partition("?")[0])
            name = path.partition("/resolve/")[2].partition("/")[2]
            tree = [{"type": "file", "path": one, "size": len(files[one]), "oid": hashes[one]} for one in files]
            body = files.get(name) or json.dumps(tree if "/tree/" in path else {"id": "a/b", "sha": COMMIT}).encode()
            self.send_response(404 if name in server.withheld else 200)
            for header in {"Content-Length": len(body), "ETag": hashes.get(name), "X-Repo-Commit": COMMIT}.items():
                self.send_header(*header)
            self.end_headers()
            self.wfile.write(body if self.command == "GET" else b"")

        do_HEAD = do_GET

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.requests, server.withheld, server.files = [], [], files
        address = f"http://127.0.0.1:{server.server_port}"
        template = address + "/{repo_id}/resolve/{revision}/{filename}"
        constants = {"ENDPOINT": address, "HUGGINGFACE_CO_URL_TEMPLATE": template, "HF_HUB_OFFLINE": False}
        constants |= {"HF_HUB_CACHE": str(cache), "HF_HUB_DISABLE_IMPLICIT_TOKEN": True}
        for name, value in constants.items():
            monkeypatch.setattr(f"huggingface_hub.constants.{name}", value)
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()
