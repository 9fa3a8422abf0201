"""The lexicon: the commonest English words, their senses, and each sense's kind."""

import re
from collections import Counter
from collections.abc import Mapping
from functools import cache
from typing import NamedTuple

import numpy as np
import simplemma

from linkdesc_assets.descriptions.senses.wordnet import ADJECTIVE, NOUN, VERB, Synset, WordNet
from linkdesc_assets.descriptions.words import FUNCTION_WORDS

STOP_WORDS = FUNCTION_WORDS | set(
    "a am an as at be by do he i if in is it me my no of oh on or so to up us we".split()  # noqa: SIM905
)
OTHER = "other"
# A noun's kind is that of the nearest of these above it.
_KIND_ROOTS = {
    "person": ["person 1", "people 1", "spiritual being 1", "imaginary being 1"],
    "organization": ["organization 1", "social group 1"],
    "place": [
        *("location 1", "country 1", "geological formation 1", "body of water 1", "land 4"),
        *("structure 1", "facility 1", "way 6", "celestial body 1"),
    ],
    "event": [
        *("social event 1", "happening 1", "military action 1", "meeting 1", "war 1", "election 1", "game 2"),
        *("festival 2", "celebration 2", "ceremony 1"),
    ],
    "work": [
        *("creation 2", "writing 2", "musical composition 1", "show 3", "broadcast 2", "album 1", "computer game 1"),
        "print media 1",
    ],
    "time": ["time period 1", "time unit 1", "point in time 1"],
}
_COMMUNICATION, _LOCATION, _PERSON, _TIME = 10, 15, 18, 28  # WordNet's categories
_KIND_OF_CATEGORY = {_PERSON: "person", _LOCATION: "place", _TIME: "time"}

LEAST_TEXT = 300_000  # words. A shorter text counts as this long, so that it cannot outweigh WordNet's counts
TAGGED_USE = 2  # uses in a million words, that a use in WordNet's tagged text counts as
CAPITALIZED_USE = 0.05  # of a use in lower case
LEAST_SHARE, LEAST_NOUN_SHARE = 0.04, 0.008  # of a word's uses, for a sense that the tagged text hardly has


class Sense(NamedTuple):
    word: str
    synset: Synset


@cache
def lemma_of(form: str) -> str:
    """Return the lemma of a lower-case English word."""
    return simplemma.lemmatize(form, "en").lower()


class Lexicon:
    """This numbers the senses of the `size` commonest words, by the counts of some English text and of WordNet."""

    def __init__(self, wordnet: WordNet, form_counts: Mapping[str, int], size: int) -> None:
        self.wordnet = wordnet
        self._roots = {wordnet.noun(name).id: kind for kind, names in _KIND_ROOTS.items() for name in names}
        self.frequencies = _frequencies(wordnet, form_counts, size)
        self.shares: dict[tuple[str, str], float] = {}  # of a word's uses, by word and synset
        self.senses: list[Sense] = []
        self.by_word: dict[str, list[int]] = {}
        for word in self.frequencies:
            self._add(word)
        self.index = {(word, synset.id): number for number, (word, synset) in enumerate(self.senses)}
        self.sense_shares = np.array([self.shares[key] for key in self.index])
        uses = self.sense_shares * [self.frequencies[word] for word, _ in self.senses]
        self.priors = uses / uses.sum()

    def _add(self, word: str) -> None:
        synsets = [synset for synset in self.wordnet.by_lemma[word] if _is_common(word, synset)]
        uses = [
            synset.counts[word] + (1 if word in synset.lemmas else 0.3) / synset.ranks[word] ** 0.5
            for synset in synsets
        ]
        self.by_word[word] = []
        for synset, share in zip(synsets, np.divide(uses, sum(uses)).tolist(), strict=True):
            self.shares[word, synset.id] = share
            least = LEAST_NOUN_SHARE if synset.pos == NOUN or synset.ranks[word] == 1 else LEAST_SHARE
            if synset.counts[word] > 1 or share > least:
                self.by_word[word].append(len(self.senses))
                self.senses.append(Sense(word, synset))

    def kind_of(self, synset: Synset) -> str:
        """Return person, organization, place, event, work, time or other."""
        above = (member.id for level in self.wordnet.levels(synset) for member in level)
        nearest = next((self._roots[key] for key in above if key in self._roots), None)
        return nearest or _KIND_OF_CATEGORY.get(synset.category, OTHER)

    def senses_of(self, form: str, parts_of_speech: str = "") -> list[int]:
        """Return the senses that a lower-case form can have: as it stands, and as an inflection."""
        found = self.by_word.get(form, [])
        if (lemma := lemma_of(form)) != form:
            regular = VERB if form.endswith(("ed", "ing")) else NOUN + VERB + ADJECTIVE * (not form.endswith("s"))
            inflecting = self.wordnet.irregular.get(form, regular)
            found = found + [n for n in self.by_word.get(lemma, []) if self.senses[n].synset.pos in inflecting]
        return [number for number in found if self.senses[number].synset.pos in parts_of_speech or not parts_of_speech]


def _frequencies(wordnet: WordNet, form_counts: Mapping[str, int], size: int) -> dict[str, float]:
    """Return the commonest words with their uses in a million, commonest first."""
    counts = Counter[str]()
    for form, count in form_counts.items():
        counts[lemma_of(form.lower())] += count if form.islower() else int(count * CAPITALIZED_USE)
    scale = 1e6 / max(counts.total(), LEAST_TEXT)
    frequencies = {
        word: counts[word] * scale + TAGGED_USE * sum(synset.counts[word] for synset in synsets)
        for word, synsets in wordnet.by_lemma.items()
        if re.fullmatch("(?=.*[aeiou]|.+y)[a-z]{2,}", word)  # no abbreviation, such as "yr"
        and word not in STOP_WORDS
        and any(_is_common(word, synset) for synset in synsets)
    }
    commonest = sorted(frequencies, key=lambda word: (-frequencies[word], word))[:size]
    return {word: frequencies[word] for word in commonest if frequencies[word]}


def _is_common(word: str, synset: Synset) -> bool:
    """Return whether the word is no name in this sense. "Friday" and "French" are none."""
    may_have_capital = synset.counts[word] > 0 or synset.pos == ADJECTIVE or synset.category in (_COMMUNICATION, _TIME)
    return not synset.is_instance and (
        word in synset.lemmas or (may_have_capital and word.capitalize() in synset.lemmas)
    )
