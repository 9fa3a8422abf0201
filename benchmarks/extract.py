"""Times linkdesc beside wikiextractor: whole processes, on the same file and the same cores (Linux).

python benchmarks/extract.py prepare MIRROR FOLDER --megabytes 30 [--language en]
python benchmarks/extract.py run extract FOLDER/en-30-*.bz2 [--cores 1 2] [--runs 3]
python benchmarks/extract.py run articles FOLDER/en-500-*.bz2
"""

import argparse
import bz2
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from itertools import cycle
from pathlib import Path

from linkdesc_assets.runtime.compression import open_dump
from linkdesc_assets.wiki.chunks import read_chunks

LINKDESC = str(Path(sys.executable).with_name("linkdesc"))
WIKIEXTRACTOR = [sys.executable, "-m", "wikiextractor.WikiExtractor", "--json", "-l", "--no-templates", "--quiet"]
PAGES_PER_STREAM = 100


def prepare(mirror: Path, folder: Path, language: str, megabytes: int) -> None:
    """Write a language's pages, repeated under new titles and ids as needed, in many streams and in one."""
    parts = [open_dump(path).read() for path in sorted(mirror.rglob(f"{language}wiki-*.xml.bz2"))]
    pages = [page for part in parts for page in re.findall(rb"(?s)  <page>.*?</page>\n", part)]
    chosen = []
    size = 0
    for number, page in enumerate(cycle(pages)):
        page = re.sub(rb"<id>\d+", b"<id>%d" % (number + 1), page, count=1)
        chosen.append(page if number < len(pages) else page.replace(b"</title>", b" %d</title>" % number))
        if (size := size + len(page)) >= megabytes * 1e6:
            break
    runs = (b"".join(chosen[start : start + PAGES_PER_STREAM]) for start in range(0, len(chosen), PAGES_PER_STREAM))
    folder.mkdir(parents=True, exist_ok=True)
    stem = folder / f"{language}-{megabytes}"
    with Path(f"{stem}-multistream.bz2").open("wb") as several, bz2.open(f"{stem}-single.bz2", "wb") as single:
        for run in (parts[0][: parts[0].index(b"  <page>")], *runs, b"</mediawiki>\n"):
            several.write(bz2.compress(run))
            single.write(run)


def command(tool: str, dump: Path, cores: int, scratch: Path) -> list[str]:
    """Return the command line that runs a tool on the dump, writing under `scratch`."""
    if tool == "wikiextractor":
        return [*WIKIEXTRACTOR, "--processes", str(cores), "-o", str(scratch / "out"), str(dump)]
    if tool == "extract":
        return [LINKDESC, "extract", str(dump), "--workers", str(cores)]
    settings = scratch / "linkdesc.toml"
    settings.write_text(f'preset = "full"\nlanguages = ["en"]\nworkers = {cores}\n[files]\nen = ["{dump}"]\n')
    return [LINKDESC, "build", "--until", "articles"]


def measure(tool: str, dump: Path, cores: int) -> tuple[float, float]:
    """Return the wall seconds, and the peak MB of the largest process, of one run in an empty folder."""
    with tempfile.TemporaryDirectory() as folder, (Path(folder) / "stdout").open("wb") as out:
        pinned = ["taskset", "-c", ",".join(map(str, sorted(os.sched_getaffinity(0))[:cores]))]
        start = time.perf_counter()
        process = subprocess.Popen([*pinned, *command(tool, dump, cores, Path(folder))], cwd=folder, stdout=out)
        _, status, usage = os.wait4(process.pid, 0)
        if status:
            sys.exit(f"{tool} failed on {dump}")
        return time.perf_counter() - start, usage.ru_maxrss / 1024


def limit(dump: Path) -> float:
    """Return the seconds that it takes to decompress and parse the XML on one core, and do nothing else."""
    start = time.perf_counter()
    for chunk in read_chunks(dump, language=None):
        chunk.elements()
    return time.perf_counter() - start


def compare(tool: str, dumps: list[Path], core_counts: list[int], runs: int) -> None:
    """Print a Markdown table of the median times, with a row for each dump and number of cores."""
    print("| file | cores | wikiextractor, s | linkdesc, s | ratio | limit, s | peak MB |\n" + "| --- " * 7 + "|")
    for dump in map(Path.resolve, dumps):
        least = limit(dump)
        for cores in core_counts:
            pairs = [(*measure("wikiextractor", dump, cores), *measure(tool, dump, cores)) for _ in range(runs)]
            theirs, _, ours, memory = map(statistics.median, zip(*pairs, strict=True))
            figures = f"{theirs:.2f} | {ours:.2f} | {theirs / ours:.1f}× | {least / cores:.2f} | {memory:.0f}"
            print(f"| {dump.stem} | {cores} | {figures} |", flush=True)


def main() -> None:
    """Run the step that the command line names."""
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    steps = parser.add_subparsers(required=True)
    step = steps.add_parser("prepare")
    step.add_argument("mirror", type=Path)
    step.add_argument("folder", type=Path)
    step.add_argument("--language", default="en")
    step.add_argument("--megabytes", type=int, default=30)
    step.set_defaults(function=prepare)
    step = steps.add_parser("run")
    step.add_argument("tool", choices=["extract", "articles"])
    step.add_argument("dumps", type=Path, nargs="+")
    step.add_argument("--cores", dest="core_counts", type=int, nargs="+", default=[1, 2])
    step.add_argument("--runs", type=int, default=1)
    step.set_defaults(function=compare)
    options = vars(parser.parse_args())
    options.pop("function")(**options)


if __name__ == "__main__":
    main()
