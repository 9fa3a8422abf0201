"""The Describer: a model for programs. Its results are the JSON of the commands of the same names."""

import os
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from typing import Any, NamedTuple, Self, TypedDict, Unpack, cast, overload

import numpy as np

from linkdesc_assets.descriptions.distributions import Distributions
from linkdesc_assets.errors import LinkdescError
from linkdesc_assets.inference import arguments
from linkdesc_assets.inference.articles import qid_of
from linkdesc_assets.inference.documents import find_mentions, read
from linkdesc_assets.inference.link_model import SPANS_AT_ONCE, EncodedSpans, LinkModel
from linkdesc_assets.inference.loader import Loader, Source
from linkdesc_assets.inference.reading import chunks, plain_text
from linkdesc_assets.inference.results import Article, Comparison, Described, Description, Sense, Word
from linkdesc_assets.inference.senses import group
from linkdesc_assets.text.spans import Marked, Mention
from linkdesc_assets.text.visible import visible

MOST_GROUPED = 200_000  # texts, which take about 20 kB each
Spans = Iterable[Sequence[int]] | tuple[int, int]
OneSpan = str | tuple[str, int, int]
_LOADER = Loader("model", "heads.safetensors", LinkModel.load)


class Options(TypedDict, total=False):
    """These are the keyword arguments of `describe` and `describe_stream`."""

    language: str | None
    words: int
    marks: bool
    min_score: float | None
    candidates: int


class Wanted(NamedTuple):
    """Holds the checked arguments that say what a description is to have."""

    language: str
    words: int
    min_score: float | None
    candidates: int


class Describer:
    """Describes, links, compares and groups spans. Every method takes many texts at once, which is much faster."""

    def __init__(self, link_model: LinkModel, source: Source | None = None) -> None:
        self.link_model = link_model
        self._source = source

    @classmethod
    def load(cls, path: str | os.PathLike[str], *, device: str | None = None, precision: str = "auto") -> Self:
        """Return the model in a folder, or on the Hugging Face Hub as "hf://owner/name".

        It runs on a GPU if there is one, and in the fastest of "bf16", "int8" and "fp32".
        """
        return cls(*_LOADER.load(path, device, precision))

    @property
    def digest(self) -> str:
        """Return the hash of the files that the model was loaded from."""
        return self._source.digest if self._source else ""

    def __getstate__(self) -> dict[str, Any]:
        if not self._source:
            raise LinkdescError("only a model from Describer.load can be pickled")
        return {"_source": self._source}

    @cached_property
    def link_model(self) -> LinkModel:
        """Return the model of an unpickled Describer, at its first use: an error in unpickling would hang a pool."""
        assert self._source
        return _LOADER.restore(self._source)

    @overload
    def describe(  # type: ignore[overload-overlap]
        self, text: str, spans: Spans | None = None, **options: Unpack[Options]
    ) -> Description: ...
    @overload
    def describe(
        self, text: Iterable[str], spans: Iterable[Spans | None] | None = None, **options: Unpack[Options]
    ) -> list[Description]: ...
    def describe(
        self,
        text: Any,
        spans: Any = None,
        *,
        language: str | None = "",
        words: int = 10,
        marks: bool = True,
        min_score: float | None = None,
        candidates: int = 0,
    ) -> Any:
        """Return the description of a text's [[marked]] spans, or a list for several. With no marks, find the mentions.

        With `spans`, (start, end) offsets for the text or a list of them for each, only those are described. Then, and
        with `marks=False`, brackets are plain text. An article is named from `min_score` up, by default from the
        model's own threshold. `candidates` adds so many of each mention's likeliest articles.
        """
        queries, several = arguments.queries(text, spans, marks)
        results = list(self._descriptions(queries, self._wanted(language, words, min_score, candidates)))
        return results if several else results[0]

    @overload
    def link(  # type: ignore[overload-overlap]
        self,
        text: str,
        spans: Spans | None = None,
        *,
        language: str | None = "",
        marks: bool = True,
        min_score: float | None = None,
    ) -> list[Article | None]: ...
    @overload
    def link(
        self,
        text: Iterable[str],
        spans: Iterable[Spans | None] | None = None,
        *,
        language: str | None = "",
        marks: bool = True,
        min_score: float | None = None,
    ) -> list[list[Article | None]]: ...
    def link(
        self,
        text: Any,
        spans: Any = None,
        *,
        language: str | None = "",
        marks: bool = True,
        min_score: float | None = None,
    ) -> Any:
        """Return the article, or None, of each span that `describe` takes. For several texts, a list for each."""
        queries, several = arguments.queries(text, spans, marks)
        results = self._descriptions(queries, self._wanted(language, 1, min_score, 0))
        articles = [[mention["article"] for mention in result["mentions"]] for result in results]
        return articles if several else articles[0]

    def describe_stream(
        self,
        texts: Iterable[str | Marked],
        *,
        language: str | None = "",
        words: int = 10,
        marks: bool = True,
        min_score: float | None = None,
        candidates: int = 0,
    ) -> Iterator[Description]:
        """Return descriptions as the texts arrive, in flat memory. In one with no spans, find the mentions."""
        queries = arguments.query_stream(texts, marks)
        return self._descriptions(queries, self._wanted(language, words, min_score, candidates))

    def _wanted(self, language: Any, words: Any, min_score: Any, candidates: Any) -> Wanted:
        return Wanted(
            self._hint(language),
            arguments.count(words, "words", 0),
            None if min_score is None else arguments.probability(min_score, "min_score"),
            arguments.count(candidates, "candidates", 0),
        )

    def _descriptions(self, queries: Iterable[Marked | str], wanted: Wanted) -> Iterator[Description]:
        """Yield the description of each text with its spans, and of the mentions found in each bare text."""
        model = self.link_model
        for chunk in chunks(queries):
            results = [Description(text=plain_text(query), mentions=[]) for query in chunk]
            given = {index: query for index, query in enumerate(chunk) if isinstance(query, Marked) and query.spans}
            bare = {index: visible(query) for index, query in enumerate(chunk) if isinstance(query, str)}
            spans = [(index, span) for index, text in given.items() for span in text.spans]
            parts = [read(model, list(given.values()), wanted.language, model.describes_in_context)] if given else []
            if bare:
                found, encoded = find_mentions(model, [shown.text for shown in bare.values()], wanted.language)
                for (index, shown), text in zip(bare.items(), found, strict=True):
                    spans += [(index, shown.to_original(span)) for span in text.spans]
                parts += [encoded] if encoded else []
            answers = (answer for part in parts for answer in self._answers(part, wanted))
            for (index, (start, end)), answer in zip(spans, answers, strict=True):
                anchor = results[index]["text"][start:end]
                results[index]["mentions"].append(
                    cast(Described, {"start": start, "end": end, "text": anchor} | answer)
                )
            yield from results

    def embed(self, texts: OneSpan | Iterable[OneSpan], *, language: str | None = "") -> np.ndarray:
        """Return the unit vector of a text's one span, or a matrix with a row for each of several texts.

        Each is a text with one [[marked]] span, or a tuple (text, start, end). Vectors of one model compare by cosine.
        """
        mentions, several = arguments.mentions(texts)
        language = self._hint(language)
        vectors = np.empty((len(mentions), self.link_model.student.heads.width), np.float32)
        for start in range(0, len(mentions), SPANS_AT_ONCE):
            vectors[start : start + SPANS_AT_ONCE] = self.read(
                mentions[start : start + SPANS_AT_ONCE], language
            ).vectors
        return vectors if several else vectors[0]

    @overload
    def compare(  # type: ignore[overload-overlap]
        self, first: OneSpan, second: OneSpan, *, language: str | None = ""
    ) -> Comparison: ...
    @overload
    def compare(
        self, first: Iterable[Any], second: Iterable[Any], *, language: str | None = ""
    ) -> list[Comparison]: ...
    def compare(self, first: Any, second: Any, *, language: str | None = "") -> Any:
        """Return whether two spans mean the same; or a list, for two lists pair by pair or for one span and a list.

        Each is a text with one [[marked]] span, or a tuple (text, start, end).
        """
        pairs, several = arguments.mention_pairs(first, second)
        language = self._hint(language)
        results = []
        for start in range(0, len(pairs), SPANS_AT_ONCE):
            mentions = [pair[side] for side in (0, 1) for pair in pairs[start : start + SPANS_AT_ONCE]]
            meanings = self.link_model.meanings(self.read(mentions, language), mentions)
            for similarity in meanings.pairs(*np.arange(len(mentions)).reshape(2, -1)).astype(float).round(4).tolist():
                results.append(
                    Comparison(similarity=similarity, same=similarity >= self.link_model.calibration.same_threshold)
                )
        return results if several else results[0]

    def senses(
        self, texts: Iterable[OneSpan], senses: int | None = None, *, language: str | None = "", words: int = 10
    ) -> list[Sense]:
        """Return the sense of each text's one span, among `senses` meanings or as many as the texts show."""
        mentions, _ = arguments.mentions(texts)
        language = self._hint(language)
        words = arguments.count(words, "words", 0)
        senses = None if senses is None else arguments.count(senses, "senses", 1)
        if not mentions:
            return []
        if len(mentions) > MOST_GROUPED:
            raise LinkdescError(f"cannot group {len(mentions):,} texts at once: the limit is {MOST_GROUPED:,}")
        if senses and senses > len(mentions):
            raise LinkdescError(f"cannot group {len(mentions)} texts into {senses} senses")
        encoded = self.read(mentions, language)
        labels = self.group(encoded, mentions, senses)
        totals = np.zeros((labels.max() + 1, len(self.link_model.vocabulary)), np.float32)
        for start in range(0, len(mentions), SPANS_AT_ONCE):
            rows = slice(start, start + SPANS_AT_ONCE)
            membership = labels[rows] == np.arange(len(totals))[:, None]
            totals += membership @ self.link_model.distributions(encoded.take(rows))
        best = self._words(totals / totals.sum(1, keepdims=True), words)
        return [
            Sense(text=text, start=start, end=end, sense=label, words=best[label])
            for (text, start, end), label in zip(mentions, labels.tolist(), strict=True)
        ]

    def group(self, encoded: EncodedSpans, mentions: Sequence[Mention], senses: int | None) -> np.ndarray:
        """Return a sense number for each mention, counted from 0 in the order of first appearance."""
        points = self.link_model.in_context(encoded, self.link_model.blend.senses_context)
        meanings = self.link_model.meanings(encoded, mentions)
        return group(points, meanings, self.link_model.calibration.same_threshold, senses)

    def read(self, mentions: Sequence[Mention], language: str = "") -> EncodedSpans:
        """Return the encoded mentions, a row for each. Those of one text are read together, and each only once."""
        spans = defaultdict[str, list[tuple[int, int]]](list)
        for text, start, end in dict.fromkeys(mentions):
            spans[text].append((start, end))
        texts = [Marked(*pair) for pair in spans.items()]
        rows = {mention: row for row, mention in enumerate(mention for text in texts for mention in text.mentions())}
        return read(self.link_model, texts, self._hint(language)).take(
            np.array([rows[mention] for mention in mentions])
        )

    def _hint(self, language: str | None) -> str:
        return arguments.language_of(language, self.link_model.calibration.languages)

    def _answers(self, encoded: EncodedSpans, wanted: Wanted) -> Iterator[dict[str, Any]]:
        """Yield each span's top words, its kind, its article or None, and its candidates if they are wanted."""
        model = self.link_model
        for start in range(0, len(encoded.states), SPANS_AT_ONCE):
            part = encoded.take(slice(start, start + SPANS_AT_ONCE))
            links = model.links(part, wanted.min_score)
            distributions = model.descriptions(part, links)
            best, kinds = self._words(distributions, wanted.words), model.wording.kinds(distributions)
            order = np.argsort(-links.of_candidates, axis=1, kind="stable")[:, : max(wanted.candidates, 1)]
            ranked = self._articles(
                *(np.take_along_axis(values, order, 1) for values in (part.candidates, links.of_candidates))
            )
            for words, kind, articles, named in zip(best, kinds, ranked, links.named, strict=True):
                answer: dict[str, Any] = {
                    "words": words,
                    "kind": kind,
                    "article": articles[0].copy() if named else None,
                }
                yield answer | {"candidates": articles} if wanted.candidates else answer

    def _articles(self, items: np.ndarray, probabilities: np.ndarray) -> Iterator[list[Article]]:
        articles = self.link_model.articles
        for row in zip(items.tolist(), articles.titles_of(items), probabilities.tolist(), strict=True):
            listed = {
                item: Article(title=title, qid=qid_of(item), score=round(score, 4))
                for item, title, score in zip(*row, strict=True)
                if item > 0
            }
            for item in listed.keys() & articles.ids.keys():
                listed[item]["id"] = articles.ids[item]
            yield list(listed.values())

    def _words(self, distributions: np.ndarray | Distributions, count: int) -> list[list[Word]]:
        return [
            [Word(word=word, weight=weight) for word, weight in row]
            for row in self.link_model.wording.top(distributions, count)
        ]
