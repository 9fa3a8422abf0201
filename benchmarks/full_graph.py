"""Time and peak memory of the whole graph at the `full` preset's sizes, with the tests' tiny model.

    PYTHONPATH=. python benchmarks/full_graph.py /tmp/full 0.1 1

At size 1 the generated wiki has 100,000 concepts, 4 million mentions for the teacher and 10 million distinct anchors.
"""

import argparse
import json
import os
import re
import shutil
from pathlib import Path

import numpy as np
from isal import igzip
from scale import build
from tokenizers import Tokenizer

from linkdesc_tests.conftest import save_tiny_model

CONCEPTS, OTHERS, MENTIONS = 100_000, 700_000, 40
LINKS_A_CONCEPT, LINKS_AN_OTHER = 42, 9
LINKS_A_SENTENCE, SENTENCES_A_PAGE = 5, 10
SETTINGS = """
preset = "full"
languages = ["en"]
workers = {workers}
execution.device = "cpu"
files = {{en = ["pages.xml.gz"], sitelinks = ["sitelinks.sql.gz"]}}
concepts.count = {concepts}
descriptions.lemmas = 1500
datasets.holdout = 0.01
[teacher]
model = "./tiny"
prompts = ["{{span}}<mask>"]
mentions = {mentions}
names = 0
words = 0
window = 30
precision = "fp32"
[training]
targets = "{targets}"
precision = "fp32"
backbone = "./tiny"
depth = 1
steps = 300
batch = 48
rate = 2e-3
validations = 2
vector_mentions = 3
"""


def generate(folder: Path, size: float) -> None:
    """Write a wiki in which an anchor is its article's three words and a random one."""
    save_tiny_model(folder / "tiny")
    vocabulary = Tokenizer.from_file(str(folder / "tiny" / "tokenizer.json")).get_vocab()
    words = sorted(token[1:] for token in vocabulary if re.fullmatch("▁[a-z]{3,}", token))
    rng = np.random.default_rng(0)
    concepts, others = round(CONCEPTS * size), round(OTHERS * size)
    count = len(words)
    titles = [
        f"{words[n % count].title()} {words[n // count % count]} {words[n // count**2]}"
        for n in rng.choice(count**3, concepts + others, replace=False).tolist()
    ]
    targets = rng.permutation(np.arange(len(titles)).repeat([LINKS_A_CONCEPT] * concepts + [LINKS_AN_OTHER] * others))
    pages = targets[: len(targets) // 50 * 50].reshape(-1, SENTENCES_A_PAGE, LINKS_A_SENTENCE)
    with igzip.open(folder / "pages.xml.gz", "wt", 1, encoding="utf-8") as out:
        out.write("<mediawiki><siteinfo><dbname>enwiki</dbname></siteinfo>\n")
        for number, page in enumerate(pages):
            extras = iter(rng.integers(count, size=page.size).tolist())
            sentences = (
                " and ".join(f"[[{titles[n]}|{titles[n]} {words[next(extras)]}]]" for n in row) for row in page.tolist()
            )
            text = "\n\n".join(f"The {sentence}." for sentence in sentences)
            out.write(f"<page><title>{titles[number]}</title><ns>0</ns><id>{number + 1}</id>")
            out.write(f"<revision><text>{text}</text></revision></page>\n")
        out.write("</mediawiki>\n")
    with igzip.open(folder / "sitelinks.sql.gz", "wt", 1, encoding="utf-8") as out:
        values = ",\n".join(f"(1,{item},'enwiki','{title}')" for item, title in enumerate(titles, 1))
        out.write(f"INSERT INTO `wb_items_per_site` VALUES\n{values};\n")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("scratch", type=Path)
    parser.add_argument("sizes", type=float, nargs="+")
    parser.add_argument("--workers", type=int, default=os.cpu_count())
    parser.add_argument("--keep", action="store_true", help="keep each project, and go on with one that is there")
    options = parser.parse_args()
    for size in options.sizes:
        if not (folder := options.scratch / str(size)).exists():
            folder.mkdir(parents=True)
            generate(folder, size)
        seconds, peak = {}, 0
        # A random teacher's senses cannot be learned, so the model that is published learns its tokens.
        for targets, until in (("teacher", "published_model"), ("senses", "sense_descriptions")):
            keys = {"concepts": round(CONCEPTS * size), "mentions": MENTIONS, "workers": options.workers}
            (folder / "linkdesc.toml").write_text(SETTINGS.format(targets=targets, **keys))
            times, memory = build(folder, until)
            seconds, peak = seconds | times, max(peak, memory)
        teacher = json.loads((folder / "data" / "teacher_features" / "manifest.json").read_bytes())["info"]["rows"]
        print(f"size {size}: {teacher:,} teacher mentions, {sum(seconds.values()):.0f} s, {peak / 1000:.1f} GB")
        print("  " + ", ".join(f"{name} {value:.0f}" for name, value in seconds.items()), flush=True)
        if not options.keep:
            shutil.rmtree(folder)
