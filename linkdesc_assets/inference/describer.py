"""The Describer: a model for programs. Its results are the JSON of the commands of the same names."""

import os
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from typing import Any, Self, overload

import numpy as np

from linkdesc_assets.errors import LinkdescError
from linkdesc_assets.inference import arguments
from linkdesc_assets.inference.articles import qid_of
from linkdesc_assets.inference.link_model import SPANS_AT_ONCE, EncodedSpans, LinkModel, chunks, plain_text
from linkdesc_assets.inference.loader import Loader, Source
from linkdesc_assets.inference.results import Article, Comparison, Described, Description, Sense, Word
from linkdesc_assets.inference.senses import group
from linkdesc_assets.text.spans import Marked, Mention
from linkdesc_assets.text.visible import visible

MOST_GROUPED = 200_000  # texts, which take about 20 kB each
Spans = Iterable[Sequence[int]] | tuple[int, int]
OneSpan = str | tuple[str, int, int]
_LOADER = Loader("model", "heads.safetensors", LinkModel.load)


class Describer:
    """Describes, links, compares and groups spans. Every method takes many texts at once, which is much faster."""

    def __init__(self, link_model: LinkModel, source: Source | None = None) -> None:
        self.link_model = link_model
        self._source = source

    @classmethod
    def load(cls, path: str | os.PathLike[str], *, device: str | None = None, precision: str = "auto") -> Self:
        """Return the model in a folder: on a GPU if there is one, and in the fastest of "bf16", "int8" and "fp32"."""
        return cls(*_LOADER.load(path, device, precision))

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
        self, text: str, spans: Spans | None = None, *, language: str | None = "", words: int = 10
    ) -> Description: ...
    @overload
    def describe(
        self,
        text: Iterable[str],
        spans: Iterable[Spans | None] | None = None,
        *,
        language: str | None = "",
        words: int = 10,
    ) -> list[Description]: ...
    def describe(self, text: Any, spans: Any = None, *, language: str | None = "", words: int = 10) -> Any:
        """Return the description of a text's [[marked]] spans, or a list for several. With no marks, find the mentions.

        With `spans`, (start, end) offsets for the text or a list of them for each, only those are described, and
        brackets are plain text.
        """
        queries, several = arguments.queries(text, spans)
        results = list(self._descriptions(queries, self._hint(language), arguments.count(words, "words", 0)))
        return results if several else results[0]

    @overload
    def link(  # type: ignore[overload-overlap]
        self, text: str, spans: Spans | None = None, *, language: str | None = ""
    ) -> list[Article | None]: ...
    @overload
    def link(
        self, text: Iterable[str], spans: Iterable[Spans | None] | None = None, *, language: str | None = ""
    ) -> list[list[Article | None]]: ...
    def link(self, text: Any, spans: Any = None, *, language: str | None = "") -> Any:
        """Return the article, or None, of each span that `describe` takes. For several texts, a list for each."""
        queries, several = arguments.queries(text, spans)
        results = self._descriptions(queries, self._hint(language), 1)
        articles = [[mention["article"] for mention in result["mentions"]] for result in results]
        return articles if several else articles[0]

    def describe_stream(
        self, texts: Iterable[str | Marked], *, language: str | None = "", words: int = 10
    ) -> Iterator[Description]:
        """Return descriptions as the texts arrive, in flat memory. In one with no spans, find the mentions."""
        queries = arguments.query_stream(texts)
        return self._descriptions(queries, self._hint(language), arguments.count(words, "words", 0))

    def _descriptions(self, queries: Iterable[Marked | str], language: str, words: int) -> Iterator[Description]:
        """Yield the description of each text with its spans, and of the mentions found in each bare text."""
        for chunk in chunks(queries):
            results = [Description(text=plain_text(query), mentions=[]) for query in chunk]
            given = {index: query for index, query in enumerate(chunk) if isinstance(query, Marked)}
            bare = {index: visible(query) for index, query in enumerate(chunk) if isinstance(query, str)}
            possible = self.link_model.possible([query.text for query in bare.values()])
            for indices, texts in ((given.keys(), list(given.values())), (bare.keys(), possible)):
                spans = [(index, span) for index, text in zip(indices, texts, strict=True) for span in text.spans]
                if not spans:
                    continue
                encoded = self.link_model.read(texts, [language] * len(texts), self.link_model.describes_in_context)
                rows = self.link_model.found(texts, encoded) if texts is possible else np.arange(len(spans))
                for row, (best, kind, article) in zip(rows, self._answers(encoded.take(rows), words), strict=True):
                    index, span = spans[row]
                    start, end = bare[index].to_original(span) if index in bare else span
                    anchor = results[index]["text"][start:end]
                    results[index]["mentions"].append(
                        Described(start=start, end=end, text=anchor, words=best, kind=kind, article=article)
                    )
            yield from results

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
        """Return the encoded mentions, a row for each. One that is given twice is encoded once."""
        distinct = {mention: row for row, mention in enumerate(dict.fromkeys(mentions))}
        texts = [Marked(text, [(start, end)]) for text, start, end in distinct]
        encoded = self.link_model.read(texts, [self._hint(language)] * len(texts))
        return encoded.take(np.array([distinct[mention] for mention in mentions]))

    def _hint(self, language: str | None) -> str:
        return arguments.language_of(language, self.link_model.calibration.languages)

    def _answers(self, encoded: EncodedSpans, words: int) -> Iterator[tuple[list[Word], str | None, Article | None]]:
        """Yield each span's top words, its kind, and its article or None."""
        articles = self.link_model.articles
        for start in range(0, len(encoded.states), SPANS_AT_ONCE):
            part = encoded.take(slice(start, start + SPANS_AT_ONCE))
            links = self.link_model.links(part)
            distributions = self.link_model.distributions(part, links)
            best, kinds = self._words(distributions, words), self.link_model.wording.kinds(distributions)
            for top_words, kind, index, probability, named in zip(
                best, kinds, links.indices, links.probabilities.tolist(), links.named, strict=True
            ):
                article = Article(
                    title=articles.titles[index], qid=qid_of(articles.items[index]), score=round(probability, 4)
                )
                yield top_words, kind, article if named else None

    def _words(self, distributions: np.ndarray, count: int) -> list[list[Word]]:
        return [
            [Word(word=word, weight=weight) for word, weight in row]
            for row in self.link_model.wording.top(distributions, count)
        ]
