"""The Answerer: the reader for programs. Its results are the JSON of `linkdesc ask`."""

import json
import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import tee
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, NotRequired, Self, TypedDict, overload

from linkdesc_assets.errors import LinkdescError
from linkdesc_assets.inference import arguments
from linkdesc_assets.inference.loader import Loader, Source
from linkdesc_assets.inference.results import Article, Word
from linkdesc_assets.qa.ensemble import Ensemble
from linkdesc_assets.qa.pages import Span, TextPage
from linkdesc_assets.qa.scoring import Thresholds
from linkdesc_assets.runtime.chunking import chunked
from linkdesc_assets.text.visible import Visible, visible

if TYPE_CHECKING:
    from linkdesc_assets.inference.describer import Describer

FILE = "answerer.json"
DESCRIBED_AT_ONCE = 32
Folder = str | os.PathLike[str]


class Answer(TypedDict):
    """An answer is a stretch of the page. A short one has `words` and `article` if there is a describer."""

    text: str
    start: int
    end: int
    score: float
    words: NotRequired[list[Word]]
    article: NotRequired[Article | None]


class Answers(TypedDict):
    """A question has a long answer, which is a paragraph, and a short one inside that. Either can be None."""

    question: str
    long: Answer | None
    short: Answer | None


@dataclass
class _Model:
    ensemble: Ensemble
    thresholds: Thresholds

    @classmethod
    def load(cls, folder: Path, device: str | None, precision: str) -> Self:
        """Return the ensemble and the thresholds in a reader's folder."""
        facts = json.loads((folder / FILE).read_bytes())
        folders = [folder / name for name in facts["models"]]
        ensemble = Ensemble.load(folders, facts["tokens"], facts["shortlist"], device, precision)
        return cls(ensemble, Thresholds(**facts["thresholds"]))


class _Page(NamedTuple):
    """Holds a user's page, and the words of its visible characters."""

    text: str
    shown: Visible
    words: TextPage

    def answer(self, span: Span | None, score: float) -> Answer | None:
        """Return a span of words as an answer with offsets into the user's text, or None for no span."""
        if not span:
            return None
        start, end = self.shown.to_original(self.words.characters(span))
        return Answer(text=self.text[start:end], start=start, end=end, score=round(score, 4))


@lru_cache(maxsize=1)  # questions on one page come one after another
def _page(text: str) -> _Page:
    shown = visible(text)
    return _Page(text, shown, TextPage(shown.text))


_LOADER = Loader("answerer", FILE, _Model.load)


class Answerer:
    """Finds the paragraph of a page that answers a question, and the words in it that do."""

    def __init__(self, model: _Model, source: Source, describer: Describer | None, articles: Path | None) -> None:
        self._model = model
        self._source = source
        self.thresholds = model.thresholds
        self.describer = describer
        self.articles = articles

    @classmethod
    def load(
        cls,
        path: Folder,
        *,
        describer: Describer | None = None,
        articles: Folder | None = None,
        device: str | None = None,
        precision: str = "auto",
    ) -> Self:
        """Return the reader in a folder.

        With a `describer`, a short answer has its words and article. `articles` is a language's built articles.
        """
        if describer is not None and not hasattr(describer, "describe_stream"):
            raise LinkdescError(f"the describer must come from Describer.load, and is a {type(describer).__name__}")
        folder = arguments.path_of(articles) if articles else None
        return cls(*_LOADER.load(path, device, precision), describer, folder)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in sorted(vars(self).items()) if name != "_model"}

    @cached_property
    def _model(self) -> _Model:
        """Return the model of an unpickled Answerer, at its first use: an error in unpickling would hang a pool."""
        return _LOADER.restore(self._source)

    @property
    def ensemble(self) -> Ensemble:
        """Return the models that read the passages."""
        return self._model.ensemble

    @overload
    def ask(  # type: ignore[overload-overlap]
        self, question: str, page: str | None = None, *, article: str | None = None
    ) -> Answers: ...
    @overload
    def ask(
        self, question: Iterable[str], page: Iterable[str] | None = None, *, article: str | None = None
    ) -> list[Answers]: ...
    def ask(self, question: Any, page: Any = None, *, article: str | None = None) -> Any:
        """Return the answers in a page's text, where blank lines separate paragraphs, or in a title's built article.

        For several questions or pages, return a list. They are paired in order, and a single one goes with each.
        """
        if (page is None) == (article is None):
            raise LinkdescError("give either a page or an article")
        if article is not None:
            if not self.articles:
                raise LinkdescError("to read built articles, name their folder: Answerer.load(…, articles=…)")
            from linkdesc_assets.wiki.lookup import article_text  # pyarrow.dataset is slow to import

            page = article_text(self.articles, arguments.text_of(article, "an article's title"))
        pairs, several = arguments.questions(question, page)
        results = list(self._answers(pairs))
        return results if several else results[0]

    def ask_stream(self, pairs: Iterable[tuple[str, str]]) -> Iterator[Answers]:
        """Return the answers to (question, page) pairs as they arrive, in flat memory."""
        return self._answers(arguments.question_stream(pairs))

    def _answers(self, pairs: Iterable[tuple[str, str]]) -> Iterator[Answers]:
        to_read, to_report = tee((question, _page(page)) for question, page in pairs)
        shown = ((visible(question).text, page.words) for question, page in to_read)
        guesses = self.ensemble.guesses(
            (asked, page, page.paragraphs if asked.strip() else []) for asked, page in shown
        )
        results = (
            Answers(
                question=question,
                long=page.answer(guess.long, guess.long_score),
                short=page.answer(guess.short, guess.short_score),
            )
            for guess, (question, page) in zip(map(self.thresholds.apply, guesses), to_report, strict=True)
        )
        for chunk in chunked(results, DESCRIBED_AT_ONCE):
            if self.describer:
                both = [(result["long"], result["short"]) for result in chunk if result["long"] and result["short"]]
                _describe(self.describer, both)
            yield from chunk


def _describe(describer: Describer, answers: list[tuple[Answer, Answer]]) -> None:
    """Add the words and the article to the short answer of each (long, short) pair."""
    spans = [[(short["start"] - long["start"], short["end"] - long["start"])] for long, short in answers]
    descriptions = describer.describe([long["text"] for long, _ in answers], spans)
    for (_, short), description in zip(answers, descriptions, strict=True):
        mention = description["mentions"][0]
        short["words"] = mention["words"]
        short["article"] = mention["article"]
