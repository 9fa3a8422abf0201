"""Benchmarks of entity linking: documents, and the right articles for their mentions."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar

import numpy as np

from linkdesc_assets.evaluation.benchmark_files.subset import Outcome, Subset
from linkdesc_assets.inference.results import Description

if TYPE_CHECKING:
    from linkdesc_assets.inference.articles import Articles
    from linkdesc_assets.inference.describer import Describer

COVERAGE = "share of links to known articles"
ACCURACY, MENTIONS, F1 = "accuracy, spans given", "mentions found", "F1, spans found"
Key = tuple[int, int, int]  # a document's number, and a span's offsets


@dataclass(frozen=True)
class Document:
    """It holds a text and its links (start, end, right articles), in order. Links may overlap.

    An article is its Wikipedia's language and its title. A link has none when Wikipedia has no article for it.
    """

    text: str
    links: list[tuple[int, int, frozenset[tuple[str, str]]]]


@dataclass(frozen=True)
class Linking(Subset):
    """It holds documents for entity linking."""

    documents: list[Document]

    notes: ClassVar = {
        ACCURACY: "With the spans marked: how many of all links get their article named, known to the model or not.",
        "precision, spans given": "How many of the articles that the model names are right, with the spans marked.",
        "recall, spans given": "How many links to articles that the model knows get that article named.",
        MENTIONS: "With no marks: how many of the labelled spans are found exactly, with an article or without.",
        F1: "With no marks, over all links: a named article is right when both it and its span are a link's.",
        "precision, spans found": "With no marks: how many named articles have a link's exact span and article.",
        "recall, spans found": "With no marks: how many links to articles that the model knows are found and named.",
        COVERAGE: "How many of the links lead to an article that the model knows.",
    }

    def score(self, describer: Describer) -> Iterator[Outcome]:
        """Yield the outcomes with the spans given, and end to end."""
        texts = [document.text for document in self.documents]
        spans = [[link[:2] for link in document.links] for document in self.documents]
        gold = _Gold(self.documents, describer.link_model.articles)
        yield Outcome(COVERAGE, gold.is_known, gold.has_article, gold.documents)
        yield from gold.given(_named(describer.describe(texts, spans, words=0)))
        yield from gold.found(_named(describer.describe(texts, marks=False, words=0)))

    def score_anchors(self, articles: Articles) -> Iterator[Outcome]:
        """Yield the outcomes of each anchor's commonest article, where a surname takes that of its full name."""
        from linkdesc_assets.inference.keys import folded_key, stored_keys

        gold = _Gold(self.documents, articles)
        named = {}
        for number, document in enumerate(self.documents):
            anchors = [document.text[start:end] for start, end, _ in document.links]
            keys = [(stored_keys(anchor, gold.language)[0], folded_key(anchor)) for anchor in anchors]
            items = articles.commonest(np.array(keys, np.uint64).reshape(-1, 2))
            titles = articles.titles_of(np.where(items[:, 0] > 0, items[:, 0], items[:, 1]))
            pairs = list(zip(anchors, titles, strict=True))
            surnames = {
                anchor.split()[-1]: title for anchor, title in reversed(pairs) if title and " " in anchor.strip()
            }
            for (start, end, _), (anchor, title) in zip(document.links, pairs, strict=True):
                named[number, start, end] = surnames.get(anchor, title)
        return gold.given(named)


class _Gold:
    """Holds the links with their articles under a model's titles, so that a redirect or a translation is right too."""

    def __init__(self, documents: list[Document], articles: Articles) -> None:
        links = {(number, *link[:2]): link[2] for number, document in enumerate(documents) for link in document.links}
        pages = sorted(set().union(*links.values()))
        titles = dict(zip(pages, articles.titles_of(articles.items_titled(pages)), strict=True))
        self.titles = {key: {titles[page] for page in right} - {""} for key, right in links.items()}
        self.language = max((language for language, _ in pages), default="en", key=[page[0] for page in pages].count)
        self.documents = np.array([number for number, _, _ in links])
        self.has_article = np.array(list(map(bool, links.values())))
        self.is_known = np.array(list(map(bool, self.titles.values())))

    def given(self, named: dict[Key, str]) -> Iterator[Outcome]:
        """Yield the outcomes of the titles, or "", that were named for the links' own spans."""
        yield Outcome(ACCURACY, self._recalled(named), self.has_article, self.documents)
        yield from self._precision_and_recall(named, "spans given")

    def found(self, named: dict[Key, str]) -> Iterator[Outcome]:
        """Yield the outcomes of the mentions that were found."""
        yield Outcome(MENTIONS, np.array([key in named for key in self.titles]), groups=self.documents)
        # F1 is the mean of one column: a right answer counts once among the links, and once among the answers.
        right, documents = self._right(named)
        hits = np.concatenate([self._recalled(named)[self.has_article], right])
        yield Outcome(F1, hits, groups=np.concatenate([self.documents[self.has_article], documents]))
        yield from self._precision_and_recall(named, "spans found")

    def _precision_and_recall(self, named: dict[Key, str], how: str) -> Iterator[Outcome]:
        right, documents = self._right(named)
        yield Outcome(f"precision, {how}", right, groups=documents)
        yield Outcome(f"recall, {how}", self._recalled(named), self.is_known, self.documents)

    def _recalled(self, named: dict[Key, str]) -> np.ndarray:
        return np.array([named.get(key) in titles for key, titles in self.titles.items()])

    def _right(self, named: dict[Key, str]) -> tuple[np.ndarray, np.ndarray]:
        keys = [key for key, title in named.items() if title]
        return np.array([named[key] in self.titles.get(key, ()) for key in keys], bool), np.array(
            [key[0] for key in keys], int
        )


def _named(results: Iterable[Description]) -> dict[Key, str]:
    """Return the title that is named for each mention, or ""."""
    return {
        (number, mention["start"], mention["end"]): mention["article"]["title"] if mention["article"] else ""
        for number, result in enumerate(results)
        for mention in result["mentions"]
    }
