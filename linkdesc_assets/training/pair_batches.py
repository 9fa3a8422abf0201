"""Training batches of translated sentences, whose nouns learn what the teacher said of the English ones."""

import random
from collections.abc import Sequence
from itertools import groupby

import xxhash
from datasets import Dataset

from linkdesc_assets.descriptions.distributions import Distributions
from linkdesc_assets.errors import LinkdescError
from linkdesc_assets.settings.sections import TrainingSettings
from linkdesc_assets.store.schemas import NOUNS
from linkdesc_assets.text.spans import Marked
from linkdesc_assets.training.batches import Batch
from linkdesc_assets.training.pool import MIN_HELD_OUT

ENGLISH_SHARE = 0.25  # of the translations, that have their English sentence beside them


class PairBatches:
    """A step's batch depends on the seed and the step alone. To the contrastive loss, an English noun is an item."""

    concept_count = 0

    candidate_groups: Sequence[range] = ()

    def __init__(self, nouns: Dataset, settings: TrainingSettings) -> None:
        self.settings = settings
        self.nouns = nouns
        table = nouns[:]
        self.distributions = Distributions.of(table)
        keys = list(zip(*table.select(["split", "text", "english_text"]).to_pydict().values(), strict=True))
        sentences: dict[str, list[list[int]]] = {"train": [], "valid": [], "test": []}
        for (split, *_), group in groupby(range(len(keys)), keys.__getitem__):
            sentences[split].append(list(group))
        if not (sentences["train"] and sentences["valid"]):
            raise LinkdescError("too few sentence pairs have an aligned noun: add pairs, or raise pairs.sentences")
        self.training, self.held_out = sentences["train"], Batch()
        for rows in random.Random(0).sample(sentences["valid"], min(MIN_HELD_OUT, len(sentences["valid"]))):
            self._add(self.held_out, rows, "")

    def __getitem__(self, step: int) -> Batch:
        rng = random.Random(f"{self.settings.seed}/{step}")
        batch = Batch()
        while len(batch.texts) < self.settings.batch:
            self._add(batch, rows := rng.choice(self.training), "")
            if rng.random() < ENGLISH_SHARE:
                self._add(batch, rows, "english_")
        return batch

    def _add(self, batch: Batch, rows: list[int], side: str) -> None:
        nouns = self.nouns[rows].select(NOUNS.names).to_pylist()
        words = [noun["english_text"][noun["english_start"] : noun["english_end"]].lower() for noun in nouns]
        batch.texts.append(
            Marked(nouns[0][f"{side}text"], [(noun[f"{side}start"], noun[f"{side}end"]) for noun in nouns])
        )
        batch.items += [xxhash.xxh32_intdigest(word.encode()) for word in words]
        batch.targets += rows
        batch.genuine += [True] * len(rows)
