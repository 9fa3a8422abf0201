"""The service and tables beside Python calls, for a built project.

    python benchmarks/serving.py linkdesc.toml --only rates
    python benchmarks/serving.py a-copy/linkdesc.toml --only soak tables

`soak` adds two concepts to the project's model, so give it a copy. The clients share the machine with the server.
"""

import argparse
import csv
import json
import random
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from itertools import cycle, islice, takewhile
from pathlib import Path

import numpy as np
import psutil
from plain import seconds
from speed import marked, run

from linkdesc_assets import Describer
from linkdesc_assets.inference.added import AddedConcept
from linkdesc_assets.settings import load_settings
from linkdesc_assets.stages import publishing
from linkdesc_assets.stages.layout import path_of
from linkdesc_assets.stages.models import ExperimentArtifacts

CLIENTS, SENTENCES, SOAK_SECONDS, ROWS = 32, 640, 600, 100_000


@contextmanager
def service(config: Path) -> Iterator[tuple[psutil.Popen, Callable[[Iterator[str]], list[int]]]]:
    """Yield the server, and a function that posts texts one by one over a connection and returns the statuses."""
    command = [sys.executable, "-m", "linkdesc_assets", "--config", config, "serve", "--port", "0"]
    with psutil.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        port = int(next(filter(None, (re.match(r"Serving on .*:(\d+)", line) for line in server.stderr)))[1])

        def post(texts: Iterator[str]) -> list[int]:
            statuses = []
            with closing(HTTPConnection("127.0.0.1", port)) as connection:
                for text in texts:
                    body = json.dumps({"texts": [text]}).encode()
                    connection.request("POST", "/describe", body, {"Content-Type": "application/json"})
                    (reply := connection.getresponse()).read()
                    statuses.append(reply.status)
            return statuses

        try:
            yield server, post
        finally:
            server.terminate()


def rates(config: Path, lines: list[str]) -> None:
    """Time many clients beside a batched call, and one client beside single calls, in turns."""
    describer = Describer.load(path_of(load_settings(config), "published_model"))
    lines = list(islice(cycle(lines), SENTENCES))
    with service(config) as (_, post), ThreadPoolExecutor(CLIENTS) as pool:
        work = [
            lambda: describer.describe(lines),
            lambda: list(pool.map(post, [iter(lines)] * CLIENTS)),
            lambda: list(map(describer.describe, lines[:50])),
            lambda: post(iter(lines[:50])),
        ]
        batched, served, call, request = np.median([list(map(seconds, work)) for _ in range(3)], 0)
    print(f"{CLIENTS} clients: {SENTENCES / served:.0f} sentences a second, {batched / served:.0%} of a batched call's")
    print(f"one client: {20 * request:.1f} ms a request, and a Python call {20 * call:.1f} ms")


def soak(config: Path, lines: list[str]) -> None:
    """Keep the clients busy while the model is published twice, and sample the server's memory each minute."""
    with service(config) as (server, post), ThreadPoolExecutor(CLIENTS) as pool:
        end = time.monotonic() + SOAK_SECONDS
        streams = (takewhile(lambda _: time.monotonic() < end, cycle(lines)) for _ in range(CLIENTS))
        clients, memory = [pool.submit(post, stream) for stream in streams], []
        for tenth in range(1, 11):
            time.sleep(max(end - SOAK_SECONDS * (1 - tenth / 10) - time.monotonic(), 0))
            memory.append(round(server.memory_info().rss / 1e6))
            if tenth in (3, 6):
                publishing.add_concepts(load_settings(config), [AddedConcept(title=f"Soak {time.time()}")])
        statuses = np.concatenate([client.result() for client in clients])
    print(f"{len(statuses):,} requests, {(statuses != 200).sum()} failed; MB by the minute: {memory}")


def tables(config: Path, lines: list[str]) -> None:
    """Time a CSV file through the command, beside a Python process that streams the same texts and writes nothing."""
    model = path_of(load_settings(config), "published_model")
    stream = """import sys, collections; from linkdesc_assets import Describer
collections.deque(Describer.load(sys.argv[1]).describe_stream(map(str.rstrip, open(sys.argv[2]))), 0)"""
    with tempfile.TemporaryDirectory() as scratch:
        table, plain, out = (Path(scratch, name) for name in ("in.csv", "lines", "out.csv"))
        for rows in (ROWS // 10, ROWS):
            plain.write_text("\n".join(islice(cycle(lines), rows)), "utf-8")
            with table.open("w", encoding="utf-8", newline="") as file:
                csv.writer(file).writerows([("id", "text"), *enumerate(islice(cycle(lines), rows))])
            options = "describe", "--model", model, "--input", table, "--column", "text", "--output", out
            (ours, peak), (python, _) = (
                run("from linkdesc_assets.cli import main; main()", *options),
                run(stream, model, plain),
            )
            print(
                f"{rows:,} rows: {rows / ours:,.0f} a second, {python / ours:.0%} of Python's rate, {peak:.2f} GB",
                flush=True,
            )


if __name__ == "__main__":
    parts = {part.__name__: part for part in (rates, soak, tables)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("config", type=Path)
    parser.add_argument("--only", nargs="+", choices=parts, default=["rates"])
    options = parser.parse_args()
    settings = load_settings(options.config)
    with tempfile.TemporaryDirectory() as folder:
        sample = ExperimentArtifacts(settings, settings.published).corpus("valid", Path(folder)).sample(100)
    random.Random(0).shuffle(sample)
    for name in options.only:
        parts[name](options.config, list(map(marked, sample)))
