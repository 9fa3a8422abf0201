"""Benchmarks of entity linking: documents, and the right articles for their mentions."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar

import numpy as np

from linkdesc_assets.evaluation.benchmark_files.subset import Outcome, Subset
from linkdesc_assets.inference.results import Description
from linkdesc_assets.text.spans import Marked

if TYPE_CHECKING:
    from linkdesc_assets.inference.describer import Describer

COVERAGE = "share of links to known articles"


@dataclass(frozen=True)
class Document:
    """It holds a text and its links (start, end, right English Wikipedia titles), in order. Links may overlap.

    A link has no titles when Wikipedia has no article for it.
    """

    text: str
    links: list[tuple[int, int, frozenset[str]]]


@dataclass(frozen=True)
class Linking(Subset):
    """It holds documents for entity linking."""

    documents: list[Document]

    notes: ClassVar = {
        "precision, spans given": "How many of the articles that the model names are right, with the spans marked.",
        "recall, spans given": "How many links to articles that the model knows get that article named.",
        "precision, spans found": "With no marks: how many found mentions have a link's exact span and article.",
        "recall, spans found": "With no marks: how many links to articles that the model knows are found and named.",
        COVERAGE: "How many of the links lead to an article that the model knows.",
    }

    def score(self, describer: "Describer") -> Iterator[Outcome]:
        """Yield precision and recall. Recall is over the links to known articles, whose share stands beside it."""
        texts = [document.text for document in self.documents]
        spans = [[link[:2] for link in document.links] for document in self.documents]
        gold = {
            (number, start, end): titles
            for number, document in enumerate(self.documents)
            for start, end, titles in document.links
        }
        given = {key: title for key, title in _titles(describer.describe(texts, spans, words=1)).items() if key in gold}
        found = _titles(describer.describe_stream([Marked(text, []) for text in texts], words=1))

        known = set(describer.link_model.articles.titles)
        documents = np.array([number for number, _, _ in gold])
        reachable = np.array([bool(titles & known) for titles in gold.values()])
        yield Outcome(COVERAGE, reachable, groups=documents)
        for how, named in (("spans given", given), ("spans found", found)):
            right = np.array([title in gold.get(key, ()) for key, title in named.items()])
            yield Outcome(f"precision, {how}", right, groups=np.array([number for number, _, _ in named]))
            recalled = np.array([named.get(key) in titles for key, titles in gold.items()])
            yield Outcome(f"recall, {how}", recalled, reachable, documents)


def _titles(results: Iterable[Description]) -> dict[tuple[int, int, int], str]:
    """Return the title that is named for each (document, start, end)."""
    return {
        (number, mention["start"], mention["end"]): mention["article"]["title"]
        for number, result in enumerate(results)
        for mention in result["mentions"]
        if mention["article"]
    }
