"""A page as numbered words, some runs of which are candidates for the long answer."""

import math
from collections import Counter
from collections.abc import Sequence
from functools import cached_property, lru_cache

import numpy as np
import regex

from linkdesc_assets.text.spans import UNSPACED

Span = tuple[int, int]  # the first word, and the one after the last

# The bound on digits keeps the time linear, as does matching flags apart: for one, \X counts all those before it.
_FLAG = r"\p{Regional_Indicator}{1,2}[\p{GCB=Extend}\p{GCB=ZWJ}\p{GCB=SpacingMark}]*"
_WORD = regex.compile(rf"['’]s\b|\d{{1,100}}+(?:[.,:]\d+)+\w*|[\w--[{UNSPACED}]]+|{_FLAG}|(?=\S)\X", regex.V1)
_PARAGRAPH = regex.compile(r"\S(?:[^\r\n]++|(?>\r\n|\r|\n)(?![^\S\r\n]*(?:[\r\n]|\Z)))*+")
_TERM = regex.compile(r"(?<![<\w/])\w+")
_TAG = regex.compile(r"</?([A-Za-z]+\d?)(?:_\S*)?>")
_CELLS = dict.fromkeys(["tr", "li", "dd", "dt"], " *") | dict.fromkeys(["td", "th"], " |")
_QUOTES = {"``": '"', "''": '"', "--": "–"}
_NO_SPACE_BEFORE = {*",.;:!?)]%-/'", "''", "'s", "n't", "'re", "'ve", "'ll", "'m", "'d"}
_NO_SPACE_AFTER = {*"([$£€#-/`", "``"}


class TextPage:
    """Holds text as people write it. Blank lines separate its candidates."""

    def __init__(self, text: str) -> None:
        self.text = text
        self.offsets = np.array([word.span() for word in _WORD.finditer(text)], np.int64).reshape(-1, 2)
        self.size = len(self.offsets)

    @cached_property
    def paragraphs(self) -> list[Span]:
        """Return the words of each paragraph."""
        return [self.span_at(*paragraph.span()) for paragraph in _PARAGRAPH.finditer(self.text)]

    def span_at(self, start: int, end: int) -> Span:
        """Return the words that these characters touch."""
        return int(np.searchsorted(self.offsets[:, 1], start, "right")), int(np.searchsorted(self.offsets[:, 0], end))

    def characters(self, span: Span) -> tuple[int, int]:
        """Return the start and the end, in the text, of a span of words."""
        return int(self.offsets[span[0], 0]), int(self.offsets[span[1] - 1, 1])

    def words(self, span: Span) -> list[str]:
        """Return the span's words as a model reads them: each with the space before it, if it has one."""
        return [
            " " * (not start or self.text[start - 1].isspace()) + self.text[start:end]
            for start, end in self.offsets[slice(*span)].tolist()
        ]

    def source(self, span: Span) -> str:
        """Return the span's text as it is on the page."""
        return self.text[slice(*self.characters(span))]


class TokenPage:
    """Holds text in Natural Questions' form: words, marks and HTML tags, with one space between each two."""

    def __init__(self, text: str) -> None:
        self.tokens = text.split(" ")
        self.size = len(self.tokens)

    def words(self, span: Span) -> list[str]:
        """Return the span's words spaced as people write, so that one model reads both kinds of page. Most tags go."""
        words = []
        before = ""
        for token in self.tokens[slice(*span)]:
            if token.startswith("<") and (tag := _TAG.fullmatch(token)):
                words.append("" if token[1] == "/" else _CELLS.get(tag[1].lower(), ""))
            else:
                spaced = token not in _NO_SPACE_BEFORE and before not in _NO_SPACE_AFTER
                words.append(" " * spaced + _QUOTES.get(token, token))
            before = token
        return words

    def source(self, span: Span) -> str:
        """Return the span's text as it is on the page."""
        return " ".join(self.tokens[slice(*span)])


Page = TextPage | TokenPage
text_page = lru_cache(maxsize=1)(TextPage)  # questions on one page come one after another


def similarities(question: str, texts: Sequence[str]) -> list[float]:
    """Return the TF-IDF cosine of the question with each text. A term is rare if few of these texts have it."""
    counts = [Counter(_TERM.findall(text.lower())) for text in [question, *texts]]
    document_frequency = Counter(term for terms in counts[1:] for term in terms)
    idf = {term: math.log((len(texts) + 1) / (count + 0.5)) for term, count in document_frequency.items()}
    query, *vectors = (
        {term: (1 + math.log(count)) * idf.get(term, 0) for term, count in terms.items()} for terms in counts
    )
    query_norm = math.hypot(*query.values())
    return [
        sum(weight * vector.get(term, 0) for term, weight in query.items())
        / (query_norm * math.hypot(*vector.values()) or 1)
        for vector in vectors
    ]
