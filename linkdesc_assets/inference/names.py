"""Tagging names, known or not, from the states of their words."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import dropwhile
from typing import NamedTuple

import numpy as np
import regex

from linkdesc_assets.inference.scorer import Scorer
from linkdesc_assets.text.languages import ENGLISH_DATES, HONORIFICS
from linkdesc_assets.text.spans import Marked
from linkdesc_assets.text.visible import Span
from linkdesc_assets.text.words import is_caseless

REACH = 40  # characters before a span, in which its shape is read
CASE_REACH = 300  # characters around the spans, in which a capital shows that the writer uses them
WAVERING = 2.0  # below 0, of the logit of one character within a name
SHORTEST_WRAPPED = 40  # characters of a line that may have been wrapped in the middle of a name
_SENTENCE_START = regex.compile(r"(?r)(?:^|[.!?:…。\n\"“«(])\W*$")
_AFTER_CAPITAL = regex.compile(r"(?r)\p{Lu}\w*\.?\s?$")
_BEFORE_CAPITAL = regex.compile(r"\.?\s?\p{Lu}")
_ABBREVIATED = regex.compile(r"(?r)(?:\.\p{L}|\s(?:Inc|Corp|Co|Cos|Ltd|Jr|Sr|Bros))\.$")
_HAN = regex.compile(r"\p{Han}")
_KATAKANA = regex.compile(r"[\p{Katakana}ー]+")
_KATAKANA_BEFORE = regex.compile(r"(?r)[\p{Katakana}ー]*$")
_ARTICLE = regex.compile(r"(?r)\b[AaEe]l-$")


class Shape(NamedTuple):
    """These are a span's features that need no model. Stored taggers depend on their order."""

    capitalized: bool
    has_capital: bool
    all_capitals: bool
    caseless: bool  # by its script, or since the text around it has no capital
    has_letter: bool
    has_digit: bool
    one_character: bool
    starts_sentence: bool
    capitalized_within_sentence: bool
    after_capital: bool
    before_capital: bool
    touches_left: bool
    touches_right: bool


def starts_sentence(text: str, offset: int) -> bool:
    """Return whether a word at this offset would be capitalized whatever it is."""
    return bool(_SENTENCE_START.search(text[max(offset - REACH, 0) : offset]))


def _shapes(marked: Marked) -> Iterator[Shape]:
    text = marked.text
    starts, ends = zip(*marked.spans or [(0, 0)], strict=True)
    no_capitals = text[max(min(starts) - CASE_REACH, 0) : max(ends) + CASE_REACH].islower()
    for start, end in marked.spans:
        word = text[start:end]
        capitalized, first = word[:1].isupper(), starts_sentence(text, start)
        yield Shape(
            capitalized=capitalized,
            has_capital=word != word.lower(),
            all_capitals=word.isupper(),
            caseless=no_capitals or is_caseless(word),
            has_letter=any(map(str.isalpha, word)),
            has_digit=any(map(str.isdigit, word)),
            one_character=len(word) == 1,
            starts_sentence=first,
            capitalized_within_sentence=capitalized and not first,
            after_capital=bool(_AFTER_CAPITAL.search(text[max(start - REACH, 0) : start])),
            before_capital=bool(_BEFORE_CAPITAL.match(text, end)),
            touches_left=bool(text[start - 1 : start].strip()),
            touches_right=bool(text[end : end + 1].strip()),
        )


def name_features(texts: Sequence[Marked], vectors: np.ndarray) -> np.ndarray:
    """Return the tagger's features for each span, which is a word or a whole mention."""
    shapes = np.array([shape for text in texts for shape in _shapes(text)], np.float32)
    return np.hstack([vectors, shapes.reshape(len(vectors), len(Shape._fields))])


def pair_features(features: np.ndarray, seconds: np.ndarray) -> np.ndarray:
    """Return the features of the words in the rows `seconds`, each beside those of the word before it."""
    return np.hstack([features[seconds - 1], features[seconds]])


class Tagger(NamedTuple):
    """One scorer says whether a span is a name or part of one, and the other whether two such words are one name."""

    inside: Scorer
    joined: Scorer

    def tag(self, words: Marked, vectors: np.ndarray) -> tuple[list[range], np.ndarray]:
        """Return the runs of the text's words that are names, and each word's logit of being in one."""
        features = name_features([words], vectors)
        logits = self.inside(features).numpy()
        inside = (logits > 0) & np.array([words.text[start] != "," for start, _ in words.spans])
        # Where words have no spaces, the tagger wavers from one character to the next.
        is_han = np.array([bool(_HAN.match(words.text, start)) for start, _ in words.spans])
        after_name = np.append(False, (inside & is_han)[:-1]) & is_han
        inside[:-1] |= (after_name & (logits > -WAVERING))[:-1] & (inside & is_han)[1:]
        seconds = np.flatnonzero(inside[1:] & inside[:-1]) + 1
        continues = np.zeros(len(inside), bool)
        continues[seconds] = self.joined(pair_features(features, seconds)).numpy() > 0
        continues[seconds] |= is_han[seconds] & is_han[seconds - 1]
        runs: list[range] = []
        for word in np.flatnonzero(inside).tolist():
            if continues[word] and not _breaks(words.text, words.spans[word - 1][1], words.spans[word][0]):
                runs[-1] = range(runs[-1].start, word + 1)
            else:
                runs.append(range(word, word + 1))
        return list(filter(None, (_without_trimmings(words, run) for run in runs))), logits


def _breaks(text: str, start: int, end: int) -> bool:
    """Return whether the space between two words ends a paragraph, a cell or a line of a list."""
    gap = text[start:end]
    is_wrapped = (
        gap.count("\n") == 1 and start >= SHORTEST_WRAPPED and "\n" not in text[start - SHORTEST_WRAPPED : start]
    )
    return "\t" in gap or ("\n" in gap and not is_wrapped)


def _without_trimmings(words: Marked, run: range) -> range:
    """Return the run from its first to its last letter or digit, less honorifics. A date or a number has none."""
    texts = {word: words.text[slice(*words.spans[word])] for word in run}
    kept = list(
        dropwhile(
            lambda word: texts[word].lower() in HONORIFICS and not texts[word].isupper(),
            (word for word in run if texts[word][0].isalnum()),
        )
    )
    is_name = any(any(map(str.isalpha, texts[word])) and texts[word] not in ENGLISH_DATES for word in kept)
    return range(kept[0], kept[-1] + 1) if is_name else range(0)


def completed(text: str, spans: Iterable[Span]) -> list[Span]:
    """Return the names in order, each whole: with the article of al-Sadr, the stop of U.S., and all its katakana."""
    names: list[Span] = []
    for start, end in sorted(spans):
        if names and start < names[-1][1]:  # the last one's word went on
            start, end = names[-1][0], max(end, names.pop()[1])
        elif _KATAKANA.match(text, start):
            start -= len(_KATAKANA_BEFORE.search(text[max(start - REACH, names[-1][1] if names else 0) : start])[0])
        if word := _KATAKANA.match(text, end - 1, end + REACH):
            end = word.end()
        if article := _ARTICLE.search(text[max(start - REACH, names[-1][1] if names else 0) : start]):
            start -= len(article[0])
            if names and text[names[-1][1] : start] == " ":
                start = names.pop()[0]
        is_abbreviated = text[end : end + 1] == "." and _ABBREVIATED.search(text[start : end + 1])
        names.append((start, end + bool(is_abbreviated)))
    return names
