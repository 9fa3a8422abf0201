"""The Answerer: the reader for programs. Its results are the JSON of `linkdesc ask`."""

import json
import os
from collections.abc import Iterable, Iterator, Sequence
from itertools import tee
from pathlib import Path
from typing import TYPE_CHECKING, Any, NotRequired, Self, TypedDict, overload

from linkdesc_assets.chunking import chunked
from linkdesc_assets.errors import LinkdescError
from linkdesc_assets.inference.results import Article, Word
from linkdesc_assets.qa.ensemble import Ensemble
from linkdesc_assets.qa.pages import Span, TextPage, text_page
from linkdesc_assets.qa.scoring import Thresholds
from linkdesc_assets.spans import checked
from linkdesc_assets.store.artifacts import whole_folder
from linkdesc_assets.wiki.lookup import article_text

if TYPE_CHECKING:
    from linkdesc_assets.inference.describer import Describer

FILE = "answerer.json"
DESCRIBED_AT_ONCE = 32
Folder = str | os.PathLike[str]


class Answer(TypedDict):
    text: str
    start: int
    end: int
    score: float
    words: NotRequired[list[Word]]
    article: NotRequired[Article | None]


class Answers(TypedDict):
    question: str
    long: Answer | None
    short: Answer | None


class Answerer:
    """Finds the paragraph of a page that answers a question, and the words in it that do."""

    def __init__(
        self, ensemble: Ensemble, thresholds: Thresholds, describer: "Describer | None", articles: Path | None
    ) -> None:
        self.ensemble, self.thresholds, self.describer, self.articles = ensemble, thresholds, describer, articles

    @classmethod
    def load(
        cls,
        path: Folder,
        *,
        describer: "Describer | None" = None,
        articles: Folder | None = None,
        device: str | None = None,
        precision: str = "auto",
    ) -> Self:
        """With a `describer`, a short answer has its words and article. `articles` is a language's built articles."""
        folder = whole_folder(path, "answerer", FILE)
        facts = json.loads((folder / FILE).read_bytes())
        folders = [folder / name for name in facts["models"]]
        ensemble = Ensemble.load(folders, facts["tokens"], facts["shortlist"], device, precision)
        return cls(ensemble, Thresholds(**facts["thresholds"]), describer, Path(articles) if articles else None)

    @overload
    def ask(self, question: str, page: str | None = None, *, article: str | None = None) -> Answers: ...
    @overload
    def ask(
        self, question: list[str], page: str | Sequence[str] | None = None, *, article: str | None = None
    ) -> list[Answers]: ...
    def ask(self, question: Any, page: Any = None, *, article: str | None = None) -> Any:
        """Answer from a page's text, in which blank lines separate paragraphs, or from the built article of a title.

        Several questions can share one page, or have one each.
        """
        if isinstance(question, str):
            return self.ask([question], page, article=article)[0]
        if (page is None) == (article is None):
            raise LinkdescError("give either a page or an article")
        if article is not None:
            if not self.articles:
                raise LinkdescError("to read built articles, name their folder: Answerer.load(…, articles=…)")
            page = article_text(self.articles, article)
        pages = [page] * len(question) if isinstance(page, str) else page
        if len(pages) != len(question):
            raise LinkdescError(f"{len(question)} questions need one page, or as many; not {len(pages)}")
        return list(self.ask_stream(zip(question, pages, strict=True)))

    def ask_stream(self, pairs: Iterable[tuple[str, str]]) -> Iterator[Answers]:
        """Answers to (question, page) pairs as they arrive, in flat memory."""
        read, kept = tee((checked(question), text_page(checked(page))) for question, page in pairs)
        guesses = self.ensemble.guesses((asked, page, page.paragraphs if asked.strip() else []) for asked, page in read)
        results = (
            Answers(question=question, long=_answer(page, *guess[:2]), short=_answer(page, *guess[2:]))
            for guess, (question, page) in zip(map(self.thresholds.apply, guesses), kept, strict=True)
        )
        for chunk in chunked(results, DESCRIBED_AT_ONCE):
            if self.describer:
                _describe(
                    self.describer, [(own["long"], own["short"]) for own in chunk if own["long"] and own["short"]]
                )
            yield from chunk


def _describe(describer: "Describer", answers: list[tuple[Answer, Answer]]) -> None:
    spans = [[(short["start"] - long["start"], short["end"] - long["start"])] for long, short in answers]
    for (_, short), result in zip(
        answers, describer.describe([long["text"] for long, _ in answers], spans), strict=True
    ):
        short["words"], short["article"] = result["mentions"][0]["words"], result["mentions"][0]["article"]


def _answer(page: TextPage, span: Span | None, score: float) -> Answer | None:
    if not span:
        return None
    start, end = page.characters(span)
    return Answer(text=page.text[start:end], start=start, end=end, score=round(score, 4))
