"""Running a model on spans: arrays in and arrays out, for the Describer, calibration and evaluation alike."""

import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple, Self, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import torch

from linkdesc_assets.descriptions.distributions import codes
from linkdesc_assets.inference.articles import Articles
from linkdesc_assets.inference.calibration import Calibration
from linkdesc_assets.inference.comparing import SENSE_BLEND, TOKEN_BLEND, Blend, Meanings
from linkdesc_assets.inference.finding import choose, finder_features, possible_mentions
from linkdesc_assets.inference.linking import find_candidates, link_logits
from linkdesc_assets.inference.wording import Wording, likeliest_senses, wording_of
from linkdesc_assets.model.hardware import pick_device, pick_precision
from linkdesc_assets.model.sense_heads import SenseHeads
from linkdesc_assets.model.student import Student
from linkdesc_assets.runtime.chunking import chunked
from linkdesc_assets.text.spans import Marked, Mention

Text = TypeVar("Text", bound=Marked | str)
SPANS_AT_ONCE = 512
CHARACTERS_AT_ONCE = 60_000
TEXT_OVERHEAD = 20  # characters that each text adds to a batch, so that a batch of tiny texts is bounded too
GLOSS_SHARPNESS = 20  # a gloss's cosine with the context, times this, is added to its sense's logit
GLOSS_WEIGHT = 0.7  # in comparing, of what a span asks of a gloss, beside 1 for its vector
SYNSET_DIGITS = 8  # that end a sense's token, such as crane.n02012849
ARTICLE_SHARE = 0.6  # of a description in tokens, that comes from its article's when the model is sure of the article


class EncodedSpans(NamedTuple):
    """Each array has a row for each span."""

    states: np.ndarray  # pooled over the span's tokens
    vectors: np.ndarray  # the states, standardized and of unit length
    contexts: np.ndarray  # pooled over the span's window. It has no columns unless contexts were asked for
    candidates: np.ndarray  # rows of the articles, or -1
    evidence: np.ndarray  # the features of each candidate

    def take(self, rows: np.ndarray | slice) -> "EncodedSpans":
        """Return the spans in these rows."""
        return EncodedSpans(*(part[rows] for part in self))

    @classmethod
    def join(cls, parts: Iterable["EncodedSpans"]) -> "EncodedSpans":
        """Return the spans of all the parts, end to end."""
        return cls(*map(np.concatenate, zip(*parts, strict=True)))


class Links(NamedTuple):
    """Holds each span's best article, its probability and features, and whether it is likely enough to be named."""

    indices: np.ndarray
    probabilities: np.ndarray
    evidence: np.ndarray
    named: np.ndarray


def plain_text(text: Marked | str) -> str:
    """Return the text without its spans."""
    return text if isinstance(text, str) else text.text


def chunks(texts: Iterable[Text]) -> Iterator[list[Text]]:
    """Return the texts in lists that fill a batch."""
    return chunked(texts, CHARACTERS_AT_ONCE, lambda text: len(plain_text(text)) + TEXT_OVERHEAD)


@torch.inference_mode()
def head_words(student: Student, states: np.ndarray) -> np.ndarray:
    """Return the description head's distribution for each span."""
    return student.heads.logits(torch.from_numpy(states).to(student.device)).softmax(1).cpu().numpy()


@torch.inference_mode()
def read(
    student: Student, articles: Articles, texts: Sequence[Marked], languages: Sequence[str], contexts: bool = True
) -> EncodedSpans:
    """Return the texts' spans, encoded. There must be one or more. Each text has a language, or "".

    `contexts` take the last layer through every token.
    """
    texts = [text.visible() for text in texts]
    anchors = [unicodedata.normalize("NFC", text.text[start:end]) for text in texts for start, end in text.spans]
    hints = [language for text, language in zip(texts, languages, strict=True) for _ in text.spans]
    parts = []
    done = 0
    for chunk in chunks(text for text in texts if text.spans):
        pooled = student(chunk, contexts=contexts)
        for states, context in zip(pooled.span.split(SPANS_AT_ONCE), pooled.context.split(SPANS_AT_ONCE), strict=True):
            rows = slice(done, done + len(states))
            done = rows.stop
            vectors = student.heads.vectors(states)
            words = student.heads.logits(states).softmax(1).cpu().numpy()
            candidates = find_candidates(articles, anchors[rows], hints[rows], vectors, words)
            parts.append(EncodedSpans(states.cpu().numpy(), vectors.cpu().numpy(), context.cpu().numpy(), *candidates))
    return EncodedSpans.join(parts)


@dataclass
class LinkModel:
    """A whole model is a student, the articles that it links to, its calibration and its descriptions' vocabulary."""

    student: Student
    articles: Articles
    calibration: Calibration
    vocabulary: pa.Table

    @classmethod
    def load(cls, folder: Path, device: str | None = None, precision: str = "auto") -> Self:
        """Return the model in a folder, ready to run on the device."""
        torch_device = pick_device(device)
        precision = pick_precision(precision, torch_device)
        return cls(
            Student.load(folder, torch_device, precision),
            Articles.load(folder, torch_device, precision),
            Calibration.load(folder),
            pq.read_table(folder / "vocabulary.parquet"),
        )

    @cached_property
    def wording(self) -> Wording:
        """Return the mapping from the vocabulary's tokens to the words that are shown."""
        return wording_of(self.vocabulary)

    def save(self, folder: Path) -> None:
        """Write all but the student, which is saved as its training ends."""
        self.articles.save(folder)
        self.calibration.save(folder)
        pq.write_table(self.vocabulary, folder / "vocabulary.parquet")

    def read(self, texts: Sequence[Marked], languages: Sequence[str], contexts: bool = True) -> EncodedSpans:
        """Return the texts' spans, encoded by the function `read` with this model's student and articles."""
        return read(self.student, self.articles, texts, languages, contexts)

    def links(self, encoded: EncodedSpans) -> Links:
        """Return the best candidate of each span."""
        logits = link_logits(self.calibration.linker(encoded.evidence), encoded.candidates)
        probabilities = logits.softmax(1)[:, :-1].numpy()  # the last column is for naming no article
        best = np.arange(len(probabilities)), probabilities.argmax(1)
        named = probabilities[best] >= self.calibration.link_threshold
        return Links(encoded.candidates[best], probabilities[best], encoded.evidence[best], named)

    def distributions(self, encoded: EncodedSpans, links: Links | None = None) -> np.ndarray:
        """Return each span's description: the head's distribution, blended with that of the article it names."""
        links = links or self.links(encoded)
        words = head_words(self.student, encoded.states)
        share = (links.probabilities * links.named)[:, None]
        if isinstance(heads := self.student.heads, SenseHeads):
            self._weigh_glosses(heads, words, encoded)
        else:
            share *= ARTICLE_SHARE
        words *= 1 - share
        known = self.articles.described(links.indices)
        np.add.at(words, (np.arange(len(words))[:, None], known.indices), share * known.probabilities)
        return words

    def _weigh_glosses(self, heads: SenseHeads, distributions: np.ndarray, encoded: EncodedSpans) -> None:
        """Move each word's probability, in place, toward those of its senses whose glosses are like the context."""
        probabilities, senses = map(torch.from_numpy, likeliest_senses(distributions))
        topics = torch.from_numpy(self._surroundings(encoded)).to(self.student.device)
        cosines = heads.gloss_cosines(topics, senses.to(topics.device)).cpu()
        moved = probabilities.double() * (GLOSS_SHARPNESS * cosines).exp()
        entries = self._entries[senses]
        same_word = (entries[:, :, None] == entries[:, None]).double()
        totals = same_word @ torch.stack([probabilities.double(), moved], 2)
        moved *= totals[:, :, 0] / totals[:, :, 1].clamp(min=1e-300)
        np.put_along_axis(distributions, senses.numpy(), moved.numpy(), 1)

    @cached_property
    def _entries(self) -> torch.Tensor:
        """Return a number for each sense, which the senses of one word and part of speech share."""
        return torch.tensor(codes(pc.utf8_slice_codeunits(self.vocabulary["token"], 0, -SYNSET_DIGITS)))

    @property
    def describes_in_context(self) -> bool:
        """Return whether `distributions` needs spans that were read with their contexts."""
        return isinstance(self.student.heads, SenseHeads)

    @property
    def blend(self) -> Blend:
        """Return what counts when this model compares and groups spans."""
        return SENSE_BLEND if self.describes_in_context else TOKEN_BLEND

    def meanings(self, encoded: EncodedSpans, mentions: Sequence[Mention]) -> Meanings:
        """Return the mentions in the form in which they are compared."""
        vectors = self.in_context(encoded, self.blend.compare_context)
        return Meanings.of(vectors, [mention.anchor for mention in mentions], self.blend)

    def in_context(self, encoded: EncodedSpans, context_weight: float) -> np.ndarray:
        """Return a unit vector for each span, joined with its surroundings at this weight."""
        vectors = encoded.vectors
        if isinstance(heads := self.student.heads, SenseHeads):
            glosses = heads.gloss_queries(torch.from_numpy(encoded.states).to(self.student.device)).cpu().numpy()
            vectors = np.hstack([vectors, GLOSS_WEIGHT * glosses]) / (1 + GLOSS_WEIGHT**2) ** 0.5
        contexts = context_weight * self._surroundings(encoded)
        return np.hstack([vectors, contexts]) / (1 + context_weight**2) ** 0.5

    def _surroundings(self, encoded: EncodedSpans) -> np.ndarray:
        """Return a unit vector for each span's context. With senses, it is in the space of their glosses."""
        mean, deviation = self.calibration.context.numpy()
        contexts = (encoded.contexts - mean) / deviation
        if isinstance(heads := self.student.heads, SenseHeads):
            contexts = contexts @ heads.topics.cpu().numpy()
        return contexts / np.linalg.norm(contexts, axis=1, keepdims=True).clip(min=1e-9)

    def possible(self, texts: Sequence[str]) -> list[Marked]:
        """Return each text with a span for every possible mention."""
        return possible_mentions(texts, self.articles.aliases)

    def finder_scores(self, possible: Sequence[Marked], encoded: EncodedSpans) -> np.ndarray:
        """Return how much each possible mention reads like a link. One that names no article scores 0."""
        links = self.links(encoded)
        features = finder_features(possible, encoded.vectors, links.evidence, links.probabilities)
        return self.calibration.finder(features).sigmoid().numpy() * links.named

    def found(self, possible: Sequence[Marked], encoded: EncodedSpans) -> np.ndarray:
        """Return the rows of the possible mentions that the finder keeps."""
        return choose(possible, self.finder_scores(possible, encoded), self.calibration.find_threshold)
