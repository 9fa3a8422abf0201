"""Times the sitelinks reader against mwsql, on the same rows in the same run.

    python benchmarks/sitelinks.py ../shared/data/mirror/wikidatawiki/*/*wb_items_per_site.sql.gz

mwsql takes only the layout with many rows to a line, so both layouts are written from the given dump's first 200 MB.
mwsql only yields rows of strings; linkdesc also checks them, converts them and writes Parquet.
"""

import argparse
import gzip
import statistics
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import mwsql

from linkdesc_assets.runtime.compression import open_dump
from linkdesc_assets.wiki.sitelinks import write_sitelinks

INSERT = b"INSERT INTO `wb_items_per_site` VALUES"
ROWS_IN_STATEMENT = 20_000
SAMPLE_BYTES = 200_000_000


def write_layouts(source: Path, folder: Path) -> tuple[Path, Path]:
    """Return two dumps of the source's first rows, written with many rows to a line and with one."""
    with open_dump(source) as stream:
        header, _, body = stream.read(SAMPLE_BYTES).partition(INSERT)
    rows = [line[:-1] for line in body.split(b"\n")[:-1] if line.startswith(b"(")]
    if not rows:
        raise SystemExit(f"{source}: expected a dump with one row to a line")
    paths = folder / "many-to-a-line.sql.gz", folder / "one-to-a-line.sql.gz"
    for path, space, comma in zip(paths, (b" ", b"\n"), (b",", b",\n"), strict=True):
        with gzip.open(path, "wb", compresslevel=6) as file:
            file.write(header)
            for start in range(0, len(rows), ROWS_IN_STATEMENT):
                file.write(INSERT + space + comma.join(rows[start : start + ROWS_IN_STATEMENT]) + b";\n")
            file.write(b"/*!40000 ALTER TABLE `wb_items_per_site` ENABLE KEYS */;\n")
    return paths


def with_mwsql(path: Path) -> int:
    """Return the number of rows that mwsql reads."""
    return sum(1 for _ in mwsql.Dump.from_file(path).rows())


def with_linkdesc(path: Path, workers: int) -> int:
    """Return the number of rows that linkdesc reads, kept or dropped."""
    counts = write_sitelinks([path], path.parent, workers=workers)
    return int(counts["rows"] + sum(counts["dropped"].values()))


def main() -> None:
    """Print each reader's median times, and its speed relative to mwsql's."""
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("dump", type=Path)
    parser.add_argument("--rounds", type=int, default=7)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        many_to_a_line, one_to_a_line = write_layouts(options.dump, Path(folder))
        readers: dict[str, Callable[[], int]] = {"mwsql, many to a line": partial(with_mwsql, many_to_a_line)}
        for layout, path in ("many", many_to_a_line), ("one", one_to_a_line):
            for workers in 1, 2:
                readers[f"linkdesc, {layout} to a line, workers={workers}"] = partial(with_linkdesc, path, workers)
        rows = {name: read() for name, read in readers.items()}  # also warms up imports and the page cache
        times: dict[str, list[tuple[float, float]]] = {name: [] for name in readers}
        for _ in range(options.rounds):
            for name, read in readers.items():
                cpu, wall = time.process_time(), time.perf_counter()
                read()
                times[name].append((time.process_time() - cpu, time.perf_counter() - wall))

    medians = {name: [statistics.median(clock) for clock in zip(*runs, strict=True)] for name, runs in times.items()}
    base_cpu, base_wall = medians["mwsql, many to a line"]
    print(f"{f'median of {options.rounds} alternating rounds':40}{'rows':>10}   CPU s  wall s   CPU ×  wall ×")
    for name, (cpu, wall) in medians.items():
        print(f"{name:40}{rows[name]:10,}{cpu:8.3f}{wall:8.3f}{base_cpu / cpu:8.2f}{base_wall / wall:8.2f}")


if __name__ == "__main__":
    main()
