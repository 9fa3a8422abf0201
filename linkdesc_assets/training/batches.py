"""Training batches: pairs of mentions of an item, beside those of an item that it is easily taken for."""

import random
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np
import torch

from linkdesc_assets.corpus.examples import NO_ITEM, Row, items_of, rows_of
from linkdesc_assets.descriptions.distributions import Distributions, Targets, codes
from linkdesc_assets.model.encoder.search import Search
from linkdesc_assets.model.hardware import pick_device
from linkdesc_assets.text.spans import Marked, Mention
from linkdesc_assets.text.windows import around
from linkdesc_assets.training.pool import Pool, item_pairs

if TYPE_CHECKING:
    from linkdesc_assets.settings.sections import TrainingSettings

NEIGHBOURS = 8
PROJECTION_WIDTH = 256  # of the descriptions, when neighbours are sought
PAIR_DRAWS = 5  # mentions among which a pair in two languages is sought
REACH = (45, 100)  # characters kept on each side of the span
CASE_SHARE = 0.15
LOWER_SHARE = 0.08
NO_TARGET = -1


@dataclass
class Batch:
    """A batch has, for each span of its texts, an item, a row of the targets, and whether its anchor is genuine."""

    texts: list[Marked] = field(default_factory=list)
    items: list[int] = field(default_factory=list)
    targets: list[int] = field(default_factory=list)
    genuine: list[bool] = field(default_factory=list)
    languages: list[str] = field(default_factory=list)  # of the texts


class Batches:
    """A step's batch depends on the seed and the step alone."""

    candidate_groups: Sequence[range] = ()

    def __init__(self, pool: Pool, targets: Targets, settings: TrainingSettings) -> None:
        self.settings = settings
        self.concepts = targets
        self.concept_count = len(targets.items)
        rows = rows_of(pool.held_out[:])
        linked = items_of(rows)
        self.held_out = Batch(
            [row.marked for row in rows], linked.tolist(), targets.indices_of(linked).tolist(), [True] * len(linked)
        )
        self.homonyms = item_pairs(pool.homonyms[:])
        self.companions = item_pairs(pool.companions[:])
        self.mentions = pool.mentions
        table = pool.mentions[:]
        items, firsts, counts = np.unique(table["item"].to_numpy(), return_index=True, return_counts=True)
        self.rows = {
            item: range(first, first + count) for item, first, count in zip(items, firsts, counts, strict=True)
        }
        self.languages = codes(table["language"])
        self.weights = np.cumsum([len(self.rows.get(item, ())) for item in targets.items]).tolist()
        self.neighbours = _neighbours(targets)

        self.words = pool.words
        words = pool.words[:]
        self.sentences = np.append(np.flatnonzero(np.diff(codes(words["text"]), prepend=-1)), len(words))
        self.distributions = targets.descriptions.then(Distributions.of(words))

    def __getitem__(self, step: int) -> Batch:
        rng = random.Random(f"{self.settings.seed}/{step}")
        plain = round(self.settings.batch * self.settings.words) if len(self.words) else 0
        chosen: list[int] = []
        while len(chosen) < self.settings.batch - plain:
            for item in self._rivals(rng):
                chosen += self._pair(item, rng)
        table = self.mentions[chosen]
        rows = [
            (row, span_index, self.concepts.indices_of(np.array(row.items)).tolist())
            for row, span_index in zip(rows_of(table), table["span_index"].to_pylist(), strict=True)
        ]
        rows += [self._plain(rng) for _ in range(plain)]
        anchors: dict[str, list[str]] = {}  # by language: a foreign word would give the swap away
        for row, span_index, _ in rows:
            anchors.setdefault(row.language, []).append(row.marked.mentions()[span_index].anchor)
        batch = Batch()
        for row, span_index, targets in rows:
            swap = rng.choice(anchors[row.language]) if rng.random() < self.settings.swap else None
            _add(batch, row, span_index, targets, swap, rng)
        return batch

    def _rivals(self, rng: random.Random) -> list[int]:
        draw = rng.random()
        if len(self.homonyms) and draw < self.settings.homonyms:
            return self.homonyms[rng.randrange(len(self.homonyms))].tolist()
        if len(self.companions) and draw > 1 - self.settings.others:
            return self.companions[rng.randrange(len(self.companions))].tolist()
        [concept] = rng.choices(range(len(self.weights)), cum_weights=self.weights)
        return self.concepts.items[[concept, rng.choice(self.neighbours[concept].tolist())]].tolist()

    def _pair(self, item: int, rng: random.Random) -> list[int]:
        """Return two of the item's mentions, in different languages if a few draws find such."""
        rows = self.rows.get(item, range(0))
        drawn = rng.sample(rows, min(len(rows), PAIR_DRAWS))
        return drawn[:1] + sorted(drawn[1:], key=lambda row: self.languages[row] == self.languages[drawn[0]])[:1]

    def _plain(self, rng: random.Random) -> tuple[Row, int, list[int]]:
        """Return a sentence with words that the teacher described where they stand."""
        sentence = rng.randrange(len(self.sentences) - 1)
        first, last = self.sentences[sentence : sentence + 2].tolist()
        words = self.words[first:last].select(Mention._fields).to_pydict()
        row = Row(
            words["text"][0], list(zip(words["start"], words["end"], strict=True)), [NO_ITEM] * (last - first), "en"
        )
        return row, rng.randrange(last - first), [len(self.concepts.items) + word for word in range(first, last)]


def _add(batch: Batch, row: Row, span_index: int, targets: list[int], swap: str | None, rng: random.Random) -> None:
    """Add the text around one span. Another anchor or another case there leaves only the context to go by."""
    start, end = row.spans[span_index]
    anchor = swap or row.text[start:end]
    if rng.random() < CASE_SHARE:
        anchor = anchor.capitalize() if anchor.islower() else anchor.lower()
    growth = len(anchor) - (end - start)
    whole = Mention(row.text[:start] + anchor + row.text[end:], start, end + growth)
    window = whole if row.items[span_index] == NO_ITEM else around(whole, rng.randint(*REACH))
    text, shift = window.text, start - window.start
    if rng.random() < LOWER_SHARE and len(text.lower()) == len(text):
        text = text.lower()
    spans = []
    for index, (first, last) in enumerate(row.spans):
        first = first - shift + growth * (index > span_index)
        last = last - shift + growth * (index >= span_index)
        if first >= 0 and last <= len(text) and (row.items[index] != NO_ITEM or targets[index] != NO_TARGET):
            spans.append((first, last))
            batch.items.append(row.items[index])
            batch.targets.append(targets[index])
            batch.genuine.append(index != span_index or swap is None)
    batch.texts.append(Marked(text, spans))
    batch.languages.append(row.language)


def _neighbours(targets: Targets) -> np.ndarray:
    """Return, for each concept, those with the most similar descriptions, by a random projection that keeps cosines."""
    vocabulary = len(targets.vocabulary)
    projection = np.random.default_rng(0).standard_normal((vocabulary, PROJECTION_WIDTH), np.float32)
    points = targets.descriptions.matrix(vocabulary).sqrt() @ projection
    points /= np.linalg.norm(points, axis=1, keepdims=True).clip(min=1e-9)
    search = Search(torch.from_numpy(points), None, pick_device(), "fp32")
    count = min(NEIGHBOURS + 1, len(points))
    nearest = torch.cat([search.top(part, count).rows for part in search.rows.split(search.at_once)]).cpu().numpy()
    itself_last = np.argsort(nearest == np.arange(len(points))[:, None], kind="stable")
    return np.take_along_axis(nearest, itself_last[:, :-1], 1)
