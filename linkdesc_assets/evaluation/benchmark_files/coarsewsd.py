"""CoarseWSD-20: a folder for each word, with each split's sentences, their sense numbers, and the senses' names."""

import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from linkdesc_assets.errors import LinkdescError
from linkdesc_assets.evaluation.benchmark_files.records import Senses
from linkdesc_assets.evaluation.benchmark_files.sources import Source, find, require
from linkdesc_assets.text.spans import Mention

_DATA, _GOLD, _NAMES = ".data.txt", ".gold.txt", "classes_map.txt"
_TOKEN = re.compile(r"\S+")


def read(path: Path) -> Iterator[tuple[str, Path, Senses]]:
    sources = require(path, _DATA)
    around = path.parent if path.name.endswith(_DATA) else path
    others = {source.path: source for source in find(around, _GOLD, _NAMES)}
    splits: defaultdict[Path, Senses] = defaultdict(lambda: Senses({}))
    for data in sources:
        if not data.path.name.endswith(_DATA):
            raise LinkdescError(f"{data.path}: expected a folder, a tar or zip archive, or a {_DATA} file")
        folder, split = data.path.parent, data.path.name.removesuffix(_DATA)
        if (gold := others.get(folder / f"{split}{_GOLD}")) is None:
            raise LinkdescError(f"{data.path}: {split}{_GOLD} is not beside it")
        mentions, labels = _mentions(data), _labels(gold, others.get(folder / _NAMES))
        if len(mentions) != len(labels):
            raise gold.error(gold.lines()[-1][0], f"{len(labels)} senses for {len(mentions)} sentences")
        splits[folder.parent / split].words[folder.name] = list(zip(mentions, labels, strict=True))
    for place, senses in splits.items():
        yield place.name, place, senses


def _mentions(data: Source) -> list[Mention]:
    mentions = []
    for number, line in data.lines():
        index, _, text = line.strip().partition("\t")
        if not index.isdecimal() or not text:
            raise data.error(number, "expected a token's index, a tab and a sentence")
        tokens = list(_TOKEN.finditer(text))
        if int(index) >= len(tokens):
            raise data.error(number, f"there is no token {index} in a sentence of {len(tokens)}")
        mentions.append(Mention(text, *tokens[int(index)].span()))
    return mentions


def _labels(gold: Source, names_file: Source | None) -> list[str]:
    """Each sentence's sense: its name, or its number where the word has no file of names."""
    names = names_file.json() if names_file else {}
    if names_file and not isinstance(names, dict):
        raise names_file.error(1, "expected a JSON object of sense numbers and their names")
    labels = []
    for number, line in gold.lines():
        sense = line.strip()
        if not sense.isdecimal():
            raise gold.error(number, f"expected a sense number, not {sense!r}")
        if names and sense not in names:
            raise gold.error(number, f"sense {sense} is not in {_NAMES}")
        labels.append(str(names.get(sense, sense)))
    return labels
