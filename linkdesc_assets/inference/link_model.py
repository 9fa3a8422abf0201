"""Running a model on spans: arrays in and arrays out, for the Describer, calibration and evaluation alike."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple, Self, cast

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import torch

from linkdesc_assets.descriptions.distributions import Distributions, codes
from linkdesc_assets.inference.articles import FIRST_LOCAL_ITEM, Articles
from linkdesc_assets.inference.calibration import Calibration
from linkdesc_assets.inference.comparing import (
    LEAST_SURE,
    NOT_A_NAME,
    SENSE_BLEND,
    TOKEN_BLEND,
    UNLINKED,
    Blend,
    Meanings,
)
from linkdesc_assets.inference.features import TOPICS
from linkdesc_assets.inference.linking import Queries, doubts, find_candidates, link_logits
from linkdesc_assets.inference.names import name_features
from linkdesc_assets.inference.own_entities import with_own_entities
from linkdesc_assets.inference.reading import Pooled
from linkdesc_assets.inference.wording import SENSES, Described, Wording, wording_of
from linkdesc_assets.model.encoder.search import Search
from linkdesc_assets.model.hardware import pick_device, pick_precision
from linkdesc_assets.model.sense_heads import SenseHeads
from linkdesc_assets.model.student import Student
from linkdesc_assets.text.spans import Mention

SPANS_AT_ONCE = 512
SENSE_QUERIES_AT_ONCE = 64  # whose scores for all senses stay in the CPU's cache
LINKING_WORDS = 6  # of the head's, that are looked for in the candidates' titles
NO_NAME = -100.0
LEAST_BLENDED = 0.5  # the score from which a concept's own description counts
GLOSS_SHARPNESS = 20  # a gloss's cosine with the context, times this, is added to its sense's logit
GLOSS_WEIGHT = 0.7  # in comparing, of what a span asks of a gloss, beside 1 for its vector
SYNSET_DIGITS = 8  # that end a sense's token, such as crane.n02012849
ARTICLE_SHARE = 0.6  # of a description in tokens, that comes from its article's when the model is sure of the article


class EncodedSpans(NamedTuple):
    """Each array has a row for each span."""

    states: np.ndarray  # pooled over the span's tokens
    vectors: np.ndarray  # the states, standardized and of unit length
    contexts: np.ndarray  # pooled over the span's window. It has no columns unless contexts were asked for
    senses: np.ndarray  # the head's likeliest. This and the next have no columns for a model of tokens
    sense_probabilities: np.ndarray
    name_logits: np.ndarray  # of being a name. With no tagger they are far below 0
    candidates: np.ndarray  # items, or -1
    evidence: np.ndarray  # the features of each candidate

    def take(self, rows: np.ndarray | slice) -> EncodedSpans:
        """Return the spans in these rows."""
        return EncodedSpans(*(part[rows] for part in self))

    @classmethod
    def join(cls, parts: Iterable[EncodedSpans]) -> EncodedSpans:
        """Return the spans of all the parts, end to end."""
        return cls(*map(np.concatenate, zip(*parts, strict=True)))


class Links(NamedTuple):
    """Holds each span's best article, its probability and features, and whether it is likely enough to be named."""

    items: np.ndarray
    indices: np.ndarray  # among the concepts, or -1
    probabilities: np.ndarray
    evidence: np.ndarray
    named: np.ndarray
    of_candidates: np.ndarray  # the probability of each


@torch.inference_mode()
def head_words(student: Student, states: np.ndarray) -> np.ndarray:
    """Return the description head's distribution for each span."""
    return student.heads.logits(torch.from_numpy(states).to(student.device)).softmax(1).cpu().numpy()


@dataclass
class LinkModel:
    """A whole model is a student, the articles that it links to, its calibration and its descriptions' vocabulary."""

    student: Student
    articles: Articles
    calibration: Calibration
    vocabulary: pa.Table

    def __post_init__(self) -> None:
        self.student.tokens.calms_capitals = bool(self.calibration.tagger)  # format 1 reads as it was calibrated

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

    @torch.inference_mode()
    def with_candidates(
        self, pooled: Pooled, languages: Sequence[str], documents: Sequence[int], withheld: np.ndarray | None = None
    ) -> EncodedSpans:
        """Return the spans with their candidates. Each text has a language or "", and the number of its document."""
        counts = [len(text.spans) for text in pooled.texts]
        mentions = [mention for text in pooled.texts for mention in text.mentions()]
        hints = np.repeat(np.array(languages, object), counts)
        heads, tagger = self.student.heads, self.calibration.tagger
        states = torch.from_numpy(pooled.states).to(self.student.device)
        on_device = heads.vectors(states)
        vectors = on_device.cpu().numpy()
        names = np.full(len(vectors), NO_NAME, np.float32)
        if tagger:
            names = tagger.inside(name_features(pooled.texts, vectors)).numpy()
        topics = self._topics(vectors, pooled.contexts, np.repeat(documents, counts))
        withheld = np.zeros(len(vectors), int) if withheld is None else withheld
        parts = []
        for start in range(0, len(mentions), SPANS_AT_ONCE):
            rows = slice(start, start + SPANS_AT_ONCE)
            words, *likeliest = self._head(states[rows])
            best = self.wording.top(Distributions(*likeliest) if self.describes_in_context else words, LINKING_WORDS)
            top_words = [{word.lower() for word, _ in row} for row in best]
            queries = Queries(
                mentions[rows],
                hints[rows].tolist(),
                on_device[rows],
                words,
                top_words,
                topics[rows],
                names[rows],
                withheld[rows],
            )
            parts.append((*likeliest, names[rows], *find_candidates(self.articles, queries)))
        return EncodedSpans(pooled.states, vectors, pooled.contexts, *map(np.concatenate, zip(*parts, strict=True)))

    def _head(self, states: torch.Tensor) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return the head's distributions. Of senses they hold only the likeliest, which follow with their shares."""
        heads = self.student.heads
        if not isinstance(heads, SenseHeads):
            none = np.zeros((len(states), 0), np.int32)
            return heads.logits(states).softmax(1).cpu().numpy(), none, none
        search, count = self._sense_search, min(SENSES, len(self.vocabulary))
        parts = []
        for queries in heads.queries(states).split(SENSE_QUERIES_AT_ONCE):
            logits, senses, rough = search.top(queries, count)
            rough = rough.float().scatter_(1, senses, logits).sub_(logits[:, :1])
            parts.append((senses, (logits - logits[:, :1]).exp() / rough.exp_().sum(1, keepdim=True)))
        likeliest, probabilities = (torch.cat(part).cpu().numpy() for part in zip(*parts, strict=True))
        words = np.zeros((len(states), len(self.vocabulary)), np.float32)
        np.put_along_axis(words, likeliest, probabilities, 1)
        return words, likeliest.astype(np.int32), probabilities

    @cached_property
    def _sense_search(self) -> Search:
        heads, device = cast(SenseHeads, self.student.heads), self.student.device
        return Search(heads.senses, heads.log_priors, device, pick_precision(self.articles.precision, device))

    def _topics(self, vectors: np.ndarray, contexts: np.ndarray, documents: np.ndarray) -> np.ndarray:
        """Return a unit vector for each of TOPICS: of each span, its window, and the other spans of its document."""
        if not (index := self.articles.index):
            return np.zeros((len(vectors), len(TOPICS), 0), np.float32)
        axes, shift = torch.tensor(index.topic_axes).split(vectors.shape[1])
        mean, deviation = self.calibration.context
        spans = torch.from_numpy(vectors) @ axes + shift
        numbers = torch.from_numpy(documents)
        totals = spans.new_zeros(int(numbers.max()) + 1, spans.shape[1]).index_add_(0, numbers, spans)
        topics = torch.stack(
            [spans, (torch.from_numpy(contexts) - mean) / deviation @ axes, totals[numbers] - spans], 1
        )
        return torch.nn.functional.normalize(topics, dim=2).numpy()

    def links(self, encoded: EncodedSpans, threshold: float | None = None) -> Links:
        """Return the best candidate of each span. It is named from `threshold` up, by default the model's own."""
        scores = self.calibration.linker(encoded.evidence)
        if self.calibration.tagger:
            scores = scores - doubts(encoded.evidence)
            if (encoded.candidates >= FIRST_LOCAL_ITEM).any():
                scores = with_own_entities(scores, encoded.candidates, encoded.evidence)
        probabilities = link_logits(scores, encoded.candidates).softmax(1)[:, :-1].numpy()  # the last is for no article
        best = np.arange(len(probabilities)), probabilities.argmax(1)
        items = encoded.candidates[best]
        named = (probabilities[best] >= (self.calibration.link_threshold if threshold is None else threshold)) & (
            items > 0
        )
        return Links(
            items, self.articles.indices_of(items), probabilities[best], encoded.evidence[best], named, probabilities
        )

    def descriptions(self, encoded: EncodedSpans, links: Links | None = None) -> Described:
        """Return each span's description: the head's distribution, blended with that of the concept it names."""
        links = links or self.links(encoded)
        is_blended = links.named & (links.indices >= 0) & (links.probabilities >= LEAST_BLENDED)
        share = (links.probabilities * is_blended)[:, None]
        known = self.articles.described(links.indices)
        if isinstance(heads := self.student.heads, SenseHeads):
            is_shared = encoded.senses[:, :, None] == known.indices[:, None]
            own = (1 - share) * self._by_glosses(heads, encoded) + share * (
                is_shared * known.probabilities[:, None]
            ).sum(2)
            added = share * known.probabilities * ~is_shared.any(1)
            return Distributions(np.hstack([encoded.senses, known.indices]), np.hstack([own, added]))
        share *= ARTICLE_SHARE
        words = head_words(self.student, encoded.states) * (1 - share)
        np.add.at(words, (np.arange(len(words))[:, None], known.indices), share * known.probabilities)
        return words

    def distributions(self, encoded: EncodedSpans) -> np.ndarray:
        """Return the descriptions with a column for each entry of the vocabulary. What they omit is spread evenly."""
        if isinstance(described := self.descriptions(encoded), np.ndarray):
            return described
        rest = (1 - described.probabilities.sum(1, keepdims=True)).clip(min=0) / len(self.vocabulary)
        return described.matrix(len(self.vocabulary)).toarray() + rest

    def _by_glosses(self, heads: SenseHeads, encoded: EncodedSpans) -> np.ndarray:
        """Return the senses' probabilities, each word's moved toward the senses whose glosses are like the context."""
        probabilities, senses = (
            torch.from_numpy(encoded.sense_probabilities).double(),
            torch.from_numpy(encoded.senses).long(),
        )
        topics = torch.from_numpy(self._surroundings(encoded)).to(self.student.device)
        moved = probabilities * (GLOSS_SHARPNESS * heads.gloss_cosines(topics, senses.to(topics.device)).cpu()).exp()
        entries = self._entries[senses]
        totals = (entries[:, :, None] == entries[:, None]).double() @ torch.stack([probabilities, moved], 2)
        return (moved * totals[:, :, 0] / totals[:, :, 1].clamp(min=1e-300)).float().numpy()

    @cached_property
    def _entries(self) -> torch.Tensor:
        """Return a number for each sense, which the senses of one word and part of speech share."""
        return torch.tensor(codes(pc.utf8_slice_codeunits(self.vocabulary["token"], 0, -SYNSET_DIGITS)))

    @property
    def describes_in_context(self) -> bool:
        """Return whether `descriptions` needs spans that were read with their contexts."""
        return isinstance(self.student.heads, SenseHeads)

    @property
    def blend(self) -> Blend:
        """Return what counts when this model compares and groups spans."""
        return SENSE_BLEND if self.describes_in_context else TOKEN_BLEND

    def meanings(self, encoded: EncodedSpans, mentions: Sequence[Mention]) -> Meanings:
        """Return the mentions in the form in which they are compared."""
        vectors = self.in_context(encoded, self.blend.compare_context)
        links = self.links(encoded, LEAST_SURE)
        is_name = (encoded.name_logits > 0) & (~links.named | self.articles.are_names(links.items))
        names = np.where(is_name, np.where(links.named, links.items, UNLINKED), NOT_A_NAME)
        meanings = Meanings.of(vectors, [mention.anchor for mention in mentions], self.blend)
        return meanings._replace(names=names, threshold=self.calibration.same_threshold)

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
            contexts = (torch.from_numpy(contexts) @ heads.topics.cpu()).numpy()  # numpy's threads would spin
        return contexts / np.linalg.norm(contexts, axis=1, keepdims=True).clip(min=1e-9)
