"""Reading spans with a model: arrays in and arrays out, for the Describer, calibration and evaluation alike."""

import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple, Self, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import torch

from linkdesc_assets.inference.articles import Articles
from linkdesc_assets.inference.calibration import Calibration
from linkdesc_assets.inference.comparing import COMPARE_CONTEXT, Meanings
from linkdesc_assets.inference.finding import choose, finder_features, possible_mentions
from linkdesc_assets.inference.linking import find_candidates, link_logits
from linkdesc_assets.inference.wording import Wording
from linkdesc_assets.model.hardware import pick_device, pick_precision
from linkdesc_assets.model.student import Student
from linkdesc_assets.runtime.chunking import chunked
from linkdesc_assets.text.spans import Marked, Mention

Text = TypeVar("Text", bound=Marked | str)
SPANS_AT_ONCE = 512
CHARACTERS_AT_ONCE = 60_000
ARTICLE_SHARE = 0.6  # of a description, that comes from the named article's own when the model is sure of it


class EncodedSpans(NamedTuple):
    """A row for each span."""

    states: np.ndarray
    vectors: np.ndarray
    contexts: np.ndarray
    candidates: np.ndarray  # rows of the articles, or -1
    evidence: np.ndarray  # the features of each candidate

    def take(self, rows: np.ndarray | slice) -> "EncodedSpans":
        return EncodedSpans(*(part[rows] for part in self))

    @classmethod
    def join(cls, parts: Iterable["EncodedSpans"]) -> "EncodedSpans":
        return cls(*map(np.concatenate, zip(*parts, strict=True)))


class Links(NamedTuple):
    """For each span its best article, that one's probability and features, and whether it is sure enough to name."""

    indices: np.ndarray
    probabilities: np.ndarray
    evidence: np.ndarray
    named: np.ndarray


def chunks(texts: Iterable[Text]) -> Iterator[list[Text]]:
    """Return the texts in lists that fill a batch."""
    return chunked(texts, CHARACTERS_AT_ONCE, lambda text: len(text if isinstance(text, str) else text.text) + 20)


@torch.inference_mode()
def head_words(student: Student, states: np.ndarray) -> np.ndarray:
    """The description head's distribution for each span."""
    return student.heads.logits(torch.from_numpy(states).to(student.device)).softmax(1).cpu().numpy()


@torch.inference_mode()
def read(
    student: Student, articles: Articles, texts: Sequence[Marked], languages: Sequence[str], contexts: bool = True
) -> EncodedSpans:
    """Encode the texts' spans, of which there must be one or more. Each text has a language, or "".

    Only comparing and grouping need `contexts`, which take the last layer through every token.
    """
    texts = [text.visible() for text in texts]
    anchors = [unicodedata.normalize("NFC", text.text[start:end]) for text in texts for start, end in text.spans]
    hints = [language for text, language in zip(texts, languages, strict=True) for _ in text.spans]
    parts, done = [], 0
    for chunk in chunks(text for text in texts if text.spans):
        for states, around in zip(
            *(part.split(SPANS_AT_ONCE) for part in student(chunk, contexts=contexts)), strict=True
        ):
            own, vectors = slice(done, done := done + len(states)), student.heads.vectors(states)
            words = student.heads.logits(states).softmax(1).cpu().numpy()
            found = find_candidates(articles, anchors[own], hints[own], vectors, words)
            parts.append(EncodedSpans(states.cpu().numpy(), vectors.cpu().numpy(), around.cpu().numpy(), *found))
    return EncodedSpans.join(parts)


@dataclass
class LinkModel:
    """A whole model."""

    student: Student
    articles: Articles
    calibration: Calibration
    vocabulary: pa.Table

    @classmethod
    def load(cls, folder: Path, device: str | None = None, precision: str = "auto") -> Self:
        precision = pick_precision(precision, place := pick_device(device))
        return cls(
            Student.load(folder, place, precision),
            Articles.load(folder, place, precision),
            Calibration.load(folder),
            pq.read_table(folder / "vocabulary.parquet"),
        )

    @cached_property
    def wording(self) -> Wording:
        return Wording(self.vocabulary)

    def save(self, folder: Path) -> None:
        """All but the student, which is saved as its training ends."""
        self.articles.save(folder)
        self.calibration.save(folder)
        pq.write_table(self.vocabulary, folder / "vocabulary.parquet")

    def read(self, texts: Sequence[Marked], languages: Sequence[str], contexts: bool = True) -> EncodedSpans:
        return read(self.student, self.articles, texts, languages, contexts)

    def links(self, reading: EncodedSpans) -> Links:
        chances = link_logits(self.calibration.linker(reading.evidence), reading.candidates).softmax(1)[:, :-1].numpy()
        best = np.arange(len(chances)), chances.argmax(1)
        named = chances[best] >= self.calibration.link_threshold
        return Links(reading.candidates[best], chances[best], reading.evidence[best], named)

    def distributions(self, reading: EncodedSpans, links: Links | None = None) -> np.ndarray:
        """Each span's description: what the head makes of it, blended with that of the article it names."""
        links, words = links or self.links(reading), head_words(self.student, reading.states)
        share = (ARTICLE_SHARE * links.probabilities * links.named)[:, None]
        words *= 1 - share
        known = self.articles.described(links.indices)
        np.add.at(words, (np.arange(len(words))[:, None], known.indices), share * known.probabilities)
        return words

    def meanings(self, reading: EncodedSpans, mentions: Sequence[Mention]) -> Meanings:
        return Meanings.of(self.in_context(reading, COMPARE_CONTEXT), [mention.anchor for mention in mentions])

    def in_context(self, reading: EncodedSpans, context_weight: float) -> np.ndarray:
        """Unit vectors of each span and, with this weight, its surroundings."""
        mean, deviation = self.calibration.context.numpy()
        contexts = (reading.contexts - mean) / deviation
        contexts *= context_weight / np.linalg.norm(contexts, axis=1, keepdims=True).clip(min=1e-9)
        return np.hstack([reading.vectors, contexts]) / (1 + context_weight**2) ** 0.5

    def possible(self, texts: Sequence[str]) -> list[Marked]:
        return possible_mentions(texts, self.articles.aliases)

    def finder_scores(self, possible: Sequence[Marked], reading: EncodedSpans) -> np.ndarray:
        """How much each possible mention reads like a link. One that names no article scores 0."""
        links = self.links(reading)
        features = finder_features(possible, reading.vectors, links.evidence, links.probabilities)
        return self.calibration.finder(features).sigmoid().numpy() * links.named

    def found(self, possible: Sequence[Marked], reading: EncodedSpans) -> np.ndarray:
        """The rows of the reading that are mentions."""
        return choose(possible, self.finder_scores(possible, reading), self.calibration.find_threshold)
