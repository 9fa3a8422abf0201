"""Batches of links that also label their sentences' English words and noun phrases, beside WordNet's examples.

Such a label is a set of candidates: any sense that the word can have. It costs no teacher, and no more encoding.
"""

import random
import re
from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa
from textblob.en import parser

from linkdesc_assets.corpus.examples import NO_ITEM
from linkdesc_assets.descriptions.distributions import Distributions, Targets
from linkdesc_assets.text.spans import Marked
from linkdesc_assets.training.batches import NO_TARGET, Batch, Batches
from linkdesc_assets.training.pool import Pool

if TYPE_CHECKING:
    from linkdesc_assets.settings.sections import TrainingSettings

Label = tuple[tuple[int, int], int]  # a span, and its row of the distributions

WORDS_A_TEXT, PHRASES_A_TEXT = 3, 4
EXAMPLE_SHARE = 0.8  # examples for each of a batch's sentences, which are four times as long
WHOLE_START, WHOLE_END = 0.7, 0.6  # how often a phrase keeps all before its head, and all after it
LONGEST_PHRASE = 7  # words
_WORD = re.compile(r"(?<![\w-])[a-z]{2,}(?![\w-])")
_TOKEN = re.compile(r"['’]s\b|\w+(?:-\w+)*|\S")
# A letter for each word: determiner, 's, adjective, participle, noun, proper noun, or one such as "of".
_LETTERS = {"DT": "d", "PRP$": "d", "VBN": "v", "NN": "n", "NNS": "n", "NNP": "p", "NNPS": "p"}
_LETTERS |= dict.fromkeys(["JJ", "JJR", "JJS", "CD"], "j")
_WORD_LETTERS = dict.fromkeys(["of", "in", "for", "from"], "o") | dict.fromkeys(["'s", "’s"], "s")
_NOUN_PHRASE = re.compile(r"(?:(?:d?[jnp]+s|d)v?)?[jnp]*(?P<head>n)(?![nps])(?:od?[jnp]*[np])?")


class WordBatches(Batches):
    def __init__(
        self, pool: Pool, targets: Targets, settings: TrainingSettings, forms: pa.Table, examples: pa.Table
    ) -> None:
        super().__init__(pool, targets, settings)
        first_form = len(self.distributions.indices)
        self.first_example = first_form + len(forms)
        self.candidate_groups = [range(first_form, self.first_example), range(self.first_example, 2**62)]
        senses = examples["sense"].to_numpy()[:, None]
        self.distributions = self.distributions.then(Distributions.of(forms)).then(
            Distributions(senses, np.ones(senses.shape, np.float32))
        )
        self.forms = {
            (form, as_noun): (first_form + row, rate)
            for row, (form, as_noun, rate) in enumerate(
                zip(*forms.select(["form", "as_noun", "rate"]).to_pydict().values(), strict=True)
            )
        }
        self.examples = examples.select(["text", "start", "end"]).to_pylist()
        self.example_weights = np.cumsum(examples["weight"].to_numpy(), dtype=float).tolist()

    def __getitem__(self, step: int) -> Batch:
        rng = random.Random(f"{self.settings.seed}/{step}/words")
        links, batch, first = super().__getitem__(step), Batch(), 0
        for text, language in zip(links.texts, links.languages, strict=True):
            rows = slice(first, first + len(text.spans))
            first = rows.stop
            batch.items += links.items[rows]
            batch.targets += links.targets[rows]
            batch.genuine += links.genuine[rows]
            labelled = zip(text.spans, links.targets[rows], links.genuine[rows], strict=True)
            taken = [span for span, target, genuine in labelled if target != NO_TARGET or not genuine]
            _add(batch, text, self.labels(text.text, taken, rng) if language == "en" else [], language)
        count = round(EXAMPLE_SHARE * self.settings.batch)
        for row in rng.choices(range(len(self.examples)), cum_weights=self.example_weights, k=count):
            example = self.examples[row]
            label = (example["start"], example["end"]), self.first_example + row
            _add(batch, Marked(example["text"], []), [label], "en")
        return batch

    def labels(self, text: str, taken: list[tuple[int, int]], rng: random.Random) -> list[Label]:
        """Return a few of an English text's words, outside the `taken` spans, and a few of its noun phrases."""
        words = []
        for word in _WORD.finditer(text):
            row, rate = self.forms.get((word[0], False), (NO_TARGET, 0))
            if rng.random() < rate and not any(word.start() < end and start < word.end() for start, end in taken):
                words.append((word.span(), row))
        phrases = list(self._phrases(text, rng))
        return [
            *rng.sample(words, min(len(words), WORDS_A_TEXT)),
            *rng.sample(phrases, min(len(phrases), PHRASES_A_TEXT)),
        ]

    def _phrases(self, text: str, rng: random.Random) -> Iterator[Label]:
        """Yield noun phrases of several words, each labelled as its head: "the members of his party" are members."""
        tokens = list(_TOKEN.finditer(text))
        tagged = parser.find_tags([token[0] for token in tokens])
        letters = "".join(_WORD_LETTERS.get(word) or _LETTERS.get(tag, "x") for word, tag in tagged)
        for phrase in _NOUN_PHRASE.finditer(letters):
            head = phrase.start("head")
            first = phrase.start() if rng.random() < WHOLE_START else rng.randint(phrase.start(), head)
            is_whole = rng.random() < WHOLE_END and phrase.end() - first <= LONGEST_PHRASE
            last = phrase.end() - 1 if is_whole else head
            if first < last and (found := self.forms.get((tokens[head][0], True))):
                yield (tokens[first].start(), tokens[last].end()), found[0]


def _add(batch: Batch, text: Marked, labels: list[Label], language: str) -> None:
    """Add a text, and the labels that follow the spans that it has."""
    batch.texts.append(Marked(text.text, [*text.spans, *(span for span, _ in labels)]))
    batch.languages.append(language)
    batch.items += [NO_ITEM] * len(labels)
    batch.targets += [row for _, row in labels]
    batch.genuine += [True] * len(labels)
