"""The baselines: the anchor's commonest article, the untrained backbone, and the prompted teacher."""

import tempfile
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import torch
from scipy import sparse
from tokenizers import Tokenizer

from linkdesc_assets.corpus.examples import NO_ITEM
from linkdesc_assets.corpus.samples import Corpus
from linkdesc_assets.descriptions.aggregate import answers_of
from linkdesc_assets.descriptions.features import Features
from linkdesc_assets.descriptions.words import display_words
from linkdesc_assets.inference.reading import chunks
from linkdesc_assets.model.hardware import pick_device, pick_precision
from linkdesc_assets.model.pretrained import Pretrained
from linkdesc_assets.model.student import Student
from linkdesc_assets.runtime.progress import progress
from linkdesc_assets.settings import Settings
from linkdesc_assets.store.schemas import MENTIONS
from linkdesc_assets.text.spans import Marked, Mention
from linkdesc_assets.text.windows import around, sentence_ends

ANY_LANGUAGE = ""


class Priors(NamedTuple):
    """It holds what training links say of each lower-cased anchor: in its language if seen there, else in any."""

    concept: np.ndarray  # its commonest concept
    article: np.ndarray  # its commonest article of any kind
    senses: np.ndarray  # how many concepts it has named, in any language


def anchor_priors(training: Corpus, anchors: Sequence[str], languages: Sequence[str]) -> Priors:
    """Return the priors of each anchor, counted from the training links."""
    table = training.query(
        "SELECT given, language, item, concept, count(*) FROM links JOIN wanted ON lower(given) = anchor "
        "GROUP BY ALL ORDER BY ALL",
        wanted=pa.table({"given": sorted(set(anchors))}),
    )
    counts: dict[tuple[str, str], Counter[int]] = defaultdict(Counter)
    concepts = set[int]()
    for anchor, language, item, is_concept, count in zip(*table.to_pydict().values(), strict=True):
        concepts.update([item] * is_concept)
        for key in (language, ANY_LANGUAGE):
            counts[anchor, key][item] += count
    rows = []
    for anchor, language in zip(anchors, languages, strict=True):
        ranked = [item for key in (language, ANY_LANGUAGE) for item, _ in counts[anchor, key].most_common()]
        concept = next((item for item in ranked if item in concepts), NO_ITEM)
        rows.append((concept, next(iter(ranked), NO_ITEM), len(concepts.intersection(ranked))))
    return Priors(*map(np.array, zip(*rows, strict=True)))


class Backbone:
    """This is the encoder before training. Each layer of its upper half gives vectors, and the best is reported."""

    def __init__(self, name: str, model: Pretrained) -> None:
        self.name = f"untrained {Path(name).name}"
        self.model = model

    @cached_property
    def student(self) -> Student:
        """Return the network, which is loaded only if a benchmark asks for vectors."""
        device = pick_device()
        return Student.of_body(self.model).place(device, pick_precision("auto", device))

    @torch.inference_mode()
    def vectors(self, mentions: Sequence[Mention]) -> list[np.ndarray]:
        """Return unit vectors for each layer. They are standardized first, which makes this baseline much stronger."""
        depth = len(self.student.encoder.layers)
        layers = range(max(depth // 2, 1), depth + 1)
        rows = {mention: row for row, mention in enumerate(dict.fromkeys(mentions))}
        texts = progress([Marked(text, [(start, end)]) for text, start, end in rows], desc=self.name, unit=" spans")
        states = torch.cat([self.student(chunk, layers).span.cpu() for chunk in chunks(texts)])
        states = states[[rows[mention] for mention in mentions]]
        states = states.sub_(states.mean(0)).div_(states.std(0, correction=0).clamp(min=1e-6))
        return [torch.nn.functional.normalize(layer).numpy() for layer in states.chunk(len(layers), 1)]


@dataclass(frozen=True)
class PromptedTeacher:
    """This is the teacher, asked about each mention where it stands, in any language. Its answers join its cache."""

    settings: Settings
    model: Pretrained
    scratch: Path

    def distributions(self, mentions: Sequence[Mention]) -> sparse.csr_array:
        """Return a row for each mention, over the teacher's tokens."""
        teacher = self.settings.teacher
        size = self.model.vocabulary_size
        rows = [
            {"item": row, **around(mention, teacher.window, sentence_ends(mention.text))._asdict()}
            for row, mention in enumerate(mentions)
        ]
        with tempfile.TemporaryDirectory(dir=self.scratch) as scratch:
            questions, features = Path(scratch, "mentions.parquet"), Path(scratch, "features.parquet")
            pq.write_table(pa.Table.from_pylist(rows, MENTIONS), questions)
            Features(
                self.settings.teacher_cache, self.model, teacher, self.settings.workers, self.settings.checksums
            ).write(questions, features)
            _, tokens, probabilities = zip(
                *answers_of(features, size, self.settings.descriptions.temperature), strict=True
            )
        coordinates = np.repeat(np.arange(len(tokens)), len(tokens[0])), np.concatenate(tokens)
        return sparse.csr_array((np.concatenate(probabilities), coordinates), shape=(len(mentions), size))

    def top_words(self, mentions: Sequence[Mention], count: int) -> list[list[str]]:
        """Return each mention's likeliest whole words, without function words, and with plurals folded."""
        distributions = self.distributions(mentions)
        totals = distributions.sum(0)
        tokens = np.argsort(-totals, kind="stable")[: np.count_nonzero(totals)].tolist()
        tokenizer = Tokenizer.from_file(str(self.model.folder / "tokenizer.json"))
        words = dict(zip(tokens, display_words(tokenizer, tokens, Counter()), strict=True))
        answers = []
        for start, end in pairwise(distributions.indptr):
            weights = Counter[str]()
            for token, probability in zip(distributions.indices[start:end], distributions.data[start:end], strict=True):
                if word := words.get(token):
                    weights[word] += probability
            answers.append([word for word, _ in weights.most_common(count)])
        return answers

    def vectors(self, mentions: Sequence[Mention]) -> sparse.csr_array:
        """Return unit rows: the square roots of the distributions."""
        roots = self.distributions(mentions).sqrt()
        return sparse.csr_array(roots * (roots.power(2).sum(1) ** -0.5)[:, None])
