"""Counts the paragraphs that hold leftover markup, and prints some to read.

python benchmarks/leftovers.py data/articles/en data/articles/fr [--examples 5] [--sample 50]
"""

import argparse
import random
import re
from pathlib import Path

import pyarrow.parquet as pq

# Written apart from the parser, and wider than what it removes. Prose that really holds these signs counts too.
SIGNS = {
    "brackets": r"\[\[|\]\]|\{\{|\}\}|\{\||\|\}",
    "pipe": r"\|",
    "tag": r"</?[A-Za-z][^<>]*>|<!--|-->|<ref",
    "entity": r"&#?\w+;",
    "quotes": r"''",
    "heading or switch": r"==|__\w+__",
    "list mark": r"^[*#:;!]",
    "attribute": r"\b(?:style|class|align|colspan|rowspan|width|bgcolor)\s*=|\b\d+px\b",
    "file": r"(?i)\.(?:jpe?g|png|svg|gif|ogg)\b",
    "address": r"\[(?:https?:)?//",
    "empty brackets": r"\([\s,;:]*\)|«\s*»",
    "loose punctuation": r"[,;]\s*[,;]|\(\s*[,;]|[,;]\s*\)|^[,.)]",
    "control character": r"[\x00-\x1f]",
}


def main() -> None:
    """Print each folder's counts of leftovers, and the examples that are asked for."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="+", type=Path, help="folders that hold paragraphs-*.parquet")
    parser.add_argument("--examples", type=int, default=0, help="leftovers to print of each kind")
    parser.add_argument("--sample", type=int, default=0, help="random paragraphs to print")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    rng = random.Random(options.seed)
    for folder in options.folders:
        files = sorted(folder.glob("paragraphs-*.parquet"))
        texts = pq.read_table(files, columns=["text"], partitioning=None)["text"].to_pylist()
        found = {kind: list(filter(None, map(re.compile(sign).search, texts))) for kind, sign in SIGNS.items()}
        count = len({id(match.string) for matches in found.values() for match in matches})
        print(f"{folder.name}: {count} of {len(texts)} paragraphs ({count / len(texts):.3%})")
        for kind, matches in found.items():
            if matches:
                print(f"  {kind}: {len(matches)}")
            for match in rng.sample(matches, min(options.examples, len(matches))):
                print(f"      {match.string[max(0, match.start() - 50) : match.end() + 50]!r}")
        for text in rng.sample(texts, min(options.sample, len(texts))):
            print(">", text)


if __name__ == "__main__":
    main()
