"""Time and peak memory up to the datasets, on a mirror and on a corpus ten times its size.

    python benchmarks/scale.py ../shared/data/mirror /tmp/scale en es fr ru pt it de

Each copy of the mirror gets titles and Wikidata items of its own, so every table and join grows tenfold.
"""

import argparse
import json
import re
import shutil
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil
import pyarrow.parquet as pq
from isal import igzip

from linkdesc_assets.runtime.compression import open_dump
from linkdesc_assets.wiki import mirror
from linkdesc_assets.wiki.sitelinks import write_sitelinks

MARK = b"\x01"  # where a copy's suffix goes
TITLE = re.compile(rb'(<title>[^<]+|<redirect title="[^"]+)')
LINK = re.compile(rb"\[\[([^\[\]|:#\n]+)(\||\]\])")


def generate(source, folder, languages, copies):
    """Write the dumps and a settings file that names them."""
    files = {}
    suffixes = [f" C{copy}" for copy in range(copies)]
    for language in languages:
        for part, file in enumerate(mirror.find_pages(str(source), language, None).files):
            with open_dump(Path(file.location)) as stream:
                xml = TITLE.sub(rb"\1" + MARK, stream.read())
            xml = LINK.sub(lambda link: b"[[" + link[1] + MARK + b"|" + (link[1] + b"]]") * (link[2] != b"|"), xml)
            for copy, suffix in enumerate(suffixes):
                path = folder / f"{language}-{copy}-{part}.xml.gz"
                path.write_bytes(igzip.compress(xml.replace(MARK, suffix.encode()), 1))
                files.setdefault(language, []).append(path.name)
    write_sitelinks([Path(file.location) for file in mirror.find_sitelinks(str(source), None).files], folder, workers=1)
    table = pq.read_table(folder / "sitelinks.parquet").to_pydict()
    titles = [title.replace("\\", "\\\\").replace("'", "\\'") for title in table["title"]]
    with igzip.open(folder / "sitelinks.sql.gz", "wt", 1, encoding="utf-8") as out:
        for copy, suffix in enumerate(suffixes):
            rows = zip(table["item"], table["site"], titles, strict=True)
            values = ",\n".join(f"(1,{item + copy * 10**6},'{site}','{title}{suffix}')" for item, site, title in rows)
            out.write(f"INSERT INTO `wb_items_per_site` VALUES\n{values};\n")
    files["sitelinks"] = ["sitelinks.sql.gz"]
    lines = [f"languages = {json.dumps(languages)}", "max_pages = 0", f"concepts.count = {5000 * copies}", "[files]"]
    (folder / "linkdesc.toml").write_text("\n".join([*lines, *(f"{k} = {json.dumps(v)}" for k, v in files.items())]))


def build(folder, until):
    """Return each computed asset's seconds, and the peak memory of all the build's processes together, in MB."""
    command = [sys.executable, "-m", "linkdesc_assets", "build", "--until", until, "--json"]
    process = psutil.Popen(command, cwd=folder, stdout=subprocess.PIPE)
    peak = 0
    while process.poll() is None:
        with suppress(psutil.Error):
            peak = max(peak, sum(member.memory_info().rss for member in [process, *process.children(recursive=True)]))
        time.sleep(0.1)
    if process.returncode:
        sys.exit("the build failed")
    assets = json.loads(process.stdout.read())["assets"]
    return {name: work["seconds"] for name, work in assets.items() if work["computed"]}, peak / 1e6


def main():
    """Build at both sizes, and print the costs."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("mirror", type=Path)
    parser.add_argument("scratch", type=Path)
    parser.add_argument("languages", nargs="+")
    arguments = parser.parse_args()
    results = []
    for copies in (1, 10):
        (folder := arguments.scratch / str(copies)).mkdir(parents=True)
        generate(arguments.mirror.resolve(), folder, arguments.languages, copies)
        runs = [build(folder, f"{split}_dataset") for split in ("train", "valid", "test")]
        seconds = {name: value for timings, _ in runs for name, value in timings.items()}
        disk = sum(file.stat().st_size for file in (folder / "data").rglob("*.parquet")) / 1e6
        totals = {"seconds in all": sum(seconds.values()), "peak MB": max(peak for _, peak in runs), "tables MB": disk}
        results.append(seconds | totals)
        shutil.rmtree(folder)
    for name, small in results[0].items():
        print(f"{name:16} {small:8.1f} {results[1][name]:8.1f} {results[1][name] / max(small, 0.01):6.1f}×")


if __name__ == "__main__":
    main()
