"""The Describer: a model for programs. Its results are the JSON of the commands of the same names."""

import os
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Self, overload

import numpy as np

from linkdesc_assets.errors import LinkdescError
from linkdesc_assets.inference.articles import qid_of
from linkdesc_assets.inference.comparing import SENSES_CONTEXT
from linkdesc_assets.inference.reader import SPANS_AT_ONCE, Reader, Reading, chunks
from linkdesc_assets.inference.results import Article, Comparison, Described, Description, Sense, Word
from linkdesc_assets.inference.senses import group
from linkdesc_assets.inference.wording import Wording
from linkdesc_assets.spans import Marked, Mention, to_marked, to_mention
from linkdesc_assets.store.artifacts import whole_folder

MOST_GROUPED = 200_000  # texts, which take about 20 kB each
Spans = Sequence[tuple[int, int]]
OneSpan = str | tuple[str, int, int]


class Describer:
    """Describes, links, compares and groups spans. Every method takes many texts at once, which is much faster."""

    def __init__(self, reader: Reader) -> None:
        self.reader = reader
        self.wording = Wording(reader.vocabulary)

    @classmethod
    def load(cls, path: str | os.PathLike[str], *, device: str | None = None, precision: str = "auto") -> Self:
        """Load a model's folder: on a GPU if there is one, and in the fastest of "bf16", "int8" and "fp32"."""
        return cls(Reader.load(whole_folder(path, "model", "heads.safetensors"), device, precision))

    @overload
    def describe(
        self, text: str, spans: Spans | None = None, *, language: str = "", words: int = 10
    ) -> Description: ...
    @overload
    def describe(
        self, text: list[str], spans: Sequence[Spans] | None = None, *, language: str = "", words: int = 10
    ) -> list[Description]: ...
    def describe(self, text: Any, spans: Any = None, *, language: str = "", words: int = 10) -> Any:
        """Describe the [[marked]] spans of a text, or of each of several; in one with no marks, find the mentions.

        With `spans`, (start, end) offsets for the text or a list of them for each, brackets are plain text.
        """
        if isinstance(text, str):
            return self.describe([text], None if spans is None else [spans], language=language, words=words)[0]
        if spans is not None and len(spans) != len(text):
            raise LinkdescError(f"{len(text)} texts need as many lists of spans, not {len(spans)}")
        texts = map(to_marked, text) if spans is None else (to_marked(*own) for own in zip(text, spans, strict=True))
        return list(self.describe_stream(texts, language=language, words=words))

    def link(self, text: str, spans: Spans | None = None, *, language: str = "") -> list[Article | None]:
        """The article of each span."""
        return [mention["article"] for mention in self.describe(text, spans, language=language, words=1)["mentions"]]

    def describe_stream(self, texts: Iterable[Marked], *, language: str = "", words: int = 10) -> Iterator[Description]:
        """Descriptions as the texts arrive, in flat memory."""
        for chunk in chunks(texts):
            results = [Description(text=text.text, mentions=[]) for text in chunk]
            marked = [index for index, text in enumerate(chunk) if text.spans]
            plain = [index for index, text in enumerate(chunk) if not text.spans]
            possible = self.reader.possible([chunk[index].text for index in plain])
            for indices, own in ((marked, [chunk[index] for index in marked]), (plain, possible)):
                spans = [(index, span) for index, text in zip(indices, own, strict=True) for span in text.spans]
                if not spans:
                    continue
                reading = self._read(own, language, contexts=False)
                rows = self.reader.found(own, reading) if own is possible else np.arange(len(spans))
                for row, (best, article) in zip(rows, self._answers(reading.take(rows), words), strict=True):
                    index, (start, end) = spans[row]
                    anchor = chunk[index].text[start:end]
                    results[index]["mentions"].append(
                        Described(start=start, end=end, text=anchor, words=best, article=article)
                    )
            yield from results

    @overload
    def compare(self, first: OneSpan, second: OneSpan, *, language: str = "") -> Comparison: ...
    @overload
    def compare(self, first: list[Any], second: list[Any], *, language: str = "") -> list[Comparison]: ...
    def compare(self, first: Any, second: Any, *, language: str = "") -> Any:
        """Whether two spans mean the same, or those of two lists pair by pair.

        Each is a text with one [[marked]] span, or a tuple (text, start, end).
        """
        if isinstance(first, str) or (isinstance(first, tuple) and first and not isinstance(first[-1], str | tuple)):
            return self.compare([first], [second], language=language)[0]
        firsts, seconds = list(map(to_mention, first)), list(map(to_mention, second))
        if len(firsts) != len(seconds):
            raise LinkdescError(f"cannot pair {len(firsts)} texts with {len(seconds)}")
        results = []
        for start in range(0, len(firsts), SPANS_AT_ONCE):
            mentions = firsts[start : start + SPANS_AT_ONCE] + seconds[start : start + SPANS_AT_ONCE]
            meanings = self.reader.meanings(self.read(mentions, language), mentions)
            for similarity in meanings.pairs(*np.arange(len(mentions)).reshape(2, -1)).astype(float).round(4).tolist():
                results.append(
                    Comparison(similarity=similarity, same=similarity >= self.reader.calibration.same_threshold)
                )
        return results

    def senses(
        self, texts: Iterable[OneSpan], senses: int | None = None, *, language: str = "", words: int = 10
    ) -> list[Sense]:
        """Group texts, each with one span, into `senses` meanings, or as many as they show."""
        mentions = list(map(to_mention, [texts] if isinstance(texts, str) else texts))
        if not mentions:
            return []
        if len(mentions) > MOST_GROUPED:
            raise LinkdescError(f"cannot group {len(mentions):,} texts at once: the limit is {MOST_GROUPED:,}")
        if senses is not None and not 1 <= senses <= len(mentions):
            raise LinkdescError(f"cannot group {len(mentions)} texts into {senses} senses")
        reading = self.read(mentions, language)
        labels = self.group(reading, mentions, senses)
        totals = np.zeros((labels.max() + 1, len(self.reader.vocabulary)), np.float32)
        for start in range(0, len(mentions), SPANS_AT_ONCE):
            rows = slice(start, start + SPANS_AT_ONCE)
            totals += (labels[rows] == np.arange(len(totals))[:, None]) @ self.reader.distributions(reading.take(rows))
        best = self._words(totals / totals.sum(1, keepdims=True), words)
        return [
            Sense(text=text, start=start, end=end, sense=label, words=best[label])
            for (text, start, end), label in zip(mentions, labels.tolist(), strict=True)
        ]

    def group(self, reading: Reading, mentions: Sequence[Mention], senses: int | None) -> np.ndarray:
        points, meanings = self.reader.in_context(reading, SENSES_CONTEXT), self.reader.meanings(reading, mentions)
        return group(points, meanings, self.reader.calibration.same_threshold, senses)

    def read(self, mentions: Sequence[Mention], language: str = "") -> Reading:
        """A row for each mention. One that is given twice is read once."""
        distinct = {mention: row for row, mention in enumerate(dict.fromkeys(mentions))}
        reading = self._read([Marked(text, [(start, end)]) for text, start, end in distinct], language)
        return reading.take(np.array([distinct[mention] for mention in mentions]))

    def _read(self, texts: Sequence[Marked], language: str, contexts: bool = True) -> Reading:
        known = language.lower() if language.lower() in self.reader.calibration.languages else ""
        return self.reader.read(texts, [known] * len(texts), contexts)

    def _answers(self, reading: Reading, words: int) -> Iterator[tuple[list[Word], Article | None]]:
        articles = self.reader.articles
        for start in range(0, len(reading.states), SPANS_AT_ONCE):
            part = reading.take(slice(start, start + SPANS_AT_ONCE))
            links = self.reader.links(part)
            best = self._words(self.reader.distributions(part, links), words)
            for own, place, chance, named in zip(best, links.places, links.chances.tolist(), links.named, strict=True):
                article = Article(
                    title=articles.titles[place], qid=qid_of(articles.items[place]), score=round(chance, 4)
                )
                yield own, article if named else None

    def _words(self, distributions: np.ndarray, count: int) -> list[list[Word]]:
        return [
            [Word(word=word, weight=weight) for word, weight in row] for row in self.wording.top(distributions, count)
        ]
