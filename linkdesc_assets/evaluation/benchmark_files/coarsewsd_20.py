"""CoarseWSD-20: a folder for each word, with each split's sentences, their sense numbers, and the senses' names."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
from scipy import sparse
from xxhash import xxh3_64_intdigest

from linkdesc_assets.errors import LinkdescError
from linkdesc_assets.evaluation.benchmark_files.sources import Source, find, require
from linkdesc_assets.evaluation.benchmark_files.subset import Embed, Outcome, Subset
from linkdesc_assets.inference.comparing import Meanings
from linkdesc_assets.inference.senses import group
from linkdesc_assets.text.spans import Mention
from linkdesc_assets.training.metrics import adjusted_rand_index

if TYPE_CHECKING:
    from linkdesc_assets.inference.describer import Describer

GIVEN, CHOSEN = "ARI, senses given", "ARI, senses chosen"
SENTENCES_A_SENSE = 15

_DATA, _GOLD, _NAMES = ".data.txt", ".gold.txt", "classes_map.txt"
_TOKEN = re.compile(r"\S+")


@dataclass(frozen=True)
class Senses(Subset):
    """It holds each word's mentions, with the label of their sense."""

    words: dict[str, list[tuple[Mention, str]]]

    notes: ClassVar = {
        GIVEN: "How well a word's sentences are grouped by sense, told how many senses there are. The adjusted Rand "
        "index is 1 for the right groups and 0 for random ones. Each baseline gets its best layer.",
        CHOSEN: "The same index, when the model chooses how many senses there are.",
    }

    def samples(self) -> Iterator[tuple[list[Mention], list[str]]]:
        """Yield for each word a sample of each sense's sentences, chosen and ordered by hash, and their senses."""
        for examples in self.words.values():
            counts = Counter[str]()
            kept = []
            for mention, sense in sorted(examples, key=lambda pair: xxh3_64_intdigest(repr(tuple(pair[0])).encode())):
                counts[sense] += 1
                if counts[sense] <= SENTENCES_A_SENSE:
                    kept.append((mention, sense))
            yield [mention for mention, _ in kept], [sense for _, sense in kept]

    def score(self, describer: Describer) -> Iterator[Outcome]:
        """Yield the adjusted Rand index of `senses` for each word, with the number of senses and without."""
        given, chosen = [], []
        for mentions, gold in self.samples():
            encoded = describer.read(mentions)
            given.append(adjusted_rand_index(gold, describer.group(encoded, mentions, len(set(gold)))))
            chosen.append(adjusted_rand_index(gold, describer.group(encoded, mentions, None)))
        yield Outcome(GIVEN, np.array(given))
        yield Outcome(CHOSEN, np.array(chosen))

    def score_vectors(self, embed: Embed) -> Iterator[Outcome]:
        """Yield the index of the best matrix, which flatters the baseline."""
        words = list(self.samples())
        bounds = np.cumsum([0, *(len(gold) for _, gold in words)])
        attempts = [
            [_grouped(vectors[bounds[word] : bounds[word + 1]], gold) for word, (_, gold) in enumerate(words)]
            for vectors in embed([mention for mentions, _ in words for mention in mentions])
        ]
        yield Outcome(GIVEN, np.array(max(attempts, key=sum)))


def _grouped(vectors: Any, gold: list[str]) -> float:
    points = vectors[:, np.unique(vectors.indices)].toarray() if sparse.issparse(vectors) else vectors
    return adjusted_rand_index(gold, group(points, Meanings.of(points, ["word"] * len(gold)), 0, len(set(gold))))


def read(path: Path) -> Iterator[tuple[str, Path, Senses]]:
    """Yield the words of each split."""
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
    for split_path, senses in splits.items():
        yield split_path.name, split_path, senses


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
    """Return each sentence's sense: its name, or its number where the word has no file of names."""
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
