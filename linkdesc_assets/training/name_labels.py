"""Labels for the tagger of names, from Wikipedia's sentences.

Editors link only the first mention of a thing, so a word with no link may well be a name. Its label comes from how the
language capitalizes it, and from the names on its page. Where those leave doubt, it has none.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np

from linkdesc_assets.corpus.examples import NO_ITEM, Row
from linkdesc_assets.inference.keys import unqualified
from linkdesc_assets.inference.names import starts_sentence
from linkdesc_assets.text.languages import CAPITALIZED_NOUNS, ENGLISH_DATES
from linkdesc_assets.text.visible import Span
from linkdesc_assets.text.words import is_caseless, word_spans

UNKNOWN = -1
LONGEST_CONNECTOR = 3  # letters of a small word within a name: of, de, von


class Labels(NamedTuple):
    """Holds a row's words with their labels, and those of its links. Each is 1, 0 or UNKNOWN."""

    words: list[Span]
    inside: np.ndarray
    joined: np.ndarray  # to the word before
    links: list[int]


class Labeller:
    """Counts how some rows write each word, and labels them by that. `names` are the items of named things."""

    def __init__(self, rows: Sequence[Row], names: Collection[int]) -> None:
        self.names = names
        self.small, self.capital = Counter[tuple[str, str]](), Counter[tuple[str, str]]()  # in mid-sentence
        self.on_page: dict[tuple[str, str], set[str]] = defaultdict(set)
        self.name_words = set[str]()
        for row in rows:
            for start, end in word_spans(row.text):
                word = row.text[start:end]
                if word.islower():
                    self.small[row.language, word] += 1
                elif word[0].isupper() and not starts_sentence(row.text, start):
                    self.capital[row.language, word.lower()] += 1
            anchors = [
                row.text[slice(*span)] for span, label in zip(row.spans, self._links(row), strict=True) if label == 1
            ]
            self.on_page[row.language, row.page].update(anchors)
            self.name_words.update(word for name in [*anchors, unqualified(row.page)] for word in name.split()[-1:])

    def _links(self, row: Row) -> list[int]:
        labels = []
        for (start, end), item in zip(row.spans, row.items, strict=True):
            anchor = row.text[start:end]
            is_name = UNKNOWN if item == NO_ITEM else int(item in self.names)
            if anchor.islower() or not any(map(str.isalpha, anchor)) or anchor in ENGLISH_DATES:
                is_name = 0
            elif not is_caseless(anchor):
                if item == NO_ITEM and row.language not in CAPITALIZED_NOUNS and not starts_sentence(row.text, start):
                    is_name = 1
                is_phrase = not anchor[0].isupper() or (row.language == "en" and anchor.split()[-1].islower())
                if is_phrase or (
                    not is_name and row.language not in CAPITALIZED_NOUNS and not starts_sentence(row.text, start)
                ):
                    is_name = UNKNOWN
            labels.append(is_name)
        return labels

    def label(self, row: Row) -> Labels:
        """Return the labels of a row's words and links."""
        words = word_spans(row.text)
        starts = np.array([start for start, _ in words])
        texts = [row.text[start:end] for start, end in words]
        inside = np.array([self._unlinked(row, texts, nth, start) for nth, start in enumerate(starts.tolist())])
        groups = np.zeros(len(words), int)  # the number of the link or the repeated name that holds each word
        links = self._links(row)
        names = sorted(self.on_page[row.language, row.page], key=lambda name: (len(name), name))
        repeats = [
            ((start, start + len(name)), 1) for name in names if len(name) > 1 and (start := row.text.find(name)) >= 0
        ]
        for number, ((start, end), label) in enumerate([*repeats, *zip(row.spans, links, strict=True)], 1):
            first, last = np.searchsorted(starts, [start, end])
            if number <= len(repeats) and (inside[first:last] != 0).all() and not is_caseless(row.text[start:end]):
                inside[first:last] = 1  # it may be part of a longer name, so its boundaries are not known
            elif label == UNKNOWN:
                inside[first:last] = np.where(inside[first:last] == 1, 1, UNKNOWN)
                groups[first:last] = UNKNOWN
            elif first < last and (number > len(repeats) or (starts[first], words[last - 1][1]) == (start, end)):
                inside[first:last], groups[first:last] = label, number
                is_title = (
                    label and first and not groups[first - 1] and self.small[row.language, texts[first - 1].lower()]
                )
                if is_title and number > len(repeats):
                    inside[first - 1] = 0  # President, before a linked name
        is_beside_link = np.convolve(groups > len(repeats), [1, 0, 1])[1:-1] > 0
        inside[is_beside_link & (groups == 0) & np.array([word == word.lower() for word in texts])] = 0
        joined = np.full(len(words), UNKNOWN)
        is_pair = (inside[1:] == 1) & (inside[:-1] == 1) & (groups[1:] != UNKNOWN) & (groups[:-1] != UNKNOWN)
        joined[1:][is_pair] = (groups[1:] == groups[:-1])[is_pair]
        return Labels(words, inside, joined, links)

    def _unlinked(self, row: Row, texts: list[str], nth: int, start: int) -> int:
        word = texts[nth]
        if word == word.lower():
            before, after = texts[max(nth - 2, 0) : nth], texts[nth + 1 : nth + 3]
            is_between = all(any(other[0].isupper() for other in side) for side in (before, after))
            is_connector = (
                len(word) <= LONGEST_CONNECTOR and word not in ",;()" and row.language not in CAPITALIZED_NOUNS
            )
            return UNKNOWN if is_between and is_connector and before[-1][0].isupper() and after[0][0].isupper() else 0
        if word in ENGLISH_DATES or word == "I":
            return 0
        if row.language in CAPITALIZED_NOUNS:
            return UNKNOWN if word in self.name_words or word.isupper() else 0
        small, capital = (counts[row.language, word.lower()] for counts in (self.small, self.capital))
        if starts_sentence(row.text, start):
            return UNKNOWN if small == capital else int(capital > small)
        return UNKNOWN if small else 1
