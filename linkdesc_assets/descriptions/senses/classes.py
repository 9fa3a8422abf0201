"""What a linked thing is, as senses: from the teacher's words, its title and its page's first sentence."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

import numpy as np
from textblob.en import parser

from linkdesc_assets.descriptions.senses.lexicon import OTHER, Lexicon, lemma_of
from linkdesc_assets.descriptions.senses.wordnet import ADJECTIVE, NOUN, Synset

MOST_CLASSES, MOST_SENSES = 30, 24
FAINTEST = 0.03  # of the likeliest sense's probability. Below it, the teacher's words are seldom true
STATED = 0.5  # the weight of a class that Wikipedia states, beside 1 for all the teacher's
PLAUSIBLE = 0.003  # from the teacher, for a name's last word to be its class: "Pacific Ocean", not "Tom Cruise"
LEAST_NOUN_USE = 0.3  # the share of a word's uses as a noun, for it to be a class
OWN_SENSE, OWN_CLASS = 0.85, 0.5  # of a description, for the title's sense, or else for WordNet's class of the title
NAME_AGREEMENT, WORD_AGREEMENT = 0.1, 0.3  # for a name to be WordNet's name, or its common noun, of the same spelling
ROUNDS = 3  # in which the class words agree on their senses
_FILLER = frozenset(
    """combination entity equivalent example form item kind meaning name one other part reference sort source subject
    term thing title type variant variation version way word""".split()  # noqa: SIM905
)
_COLLECTIVE = _FILLER | {"genus", "group", "member", "species"}  # "a species of bird" is a bird
_AFTER_HEAD = re.compile(r"(,| (of|in|for|on|at|and|to|from|by|with) ).*")
_DEFINITION = re.compile(r"^[^.]*(?:\.[^.]*){0,3}?\b(?:is|was|are|were) (?:an?|the|one of the) ([^.;:]*)")
_ENDS_PHRASE = ("IN", "TO", "WDT", "WP", "WRB", "VBZ", "VBD")


class Classifier:
    def __init__(self, lexicon: Lexicon) -> None:
        self.lexicon = lexicon
        self.nouns = {
            word: np.array(nouns)
            for word, senses in lexicon.by_word.items()
            if (nouns := [number for number in senses if lexicon.senses[number].synset.pos == NOUN])
        }
        self._group_numbers: dict[str | int, int] = {}
        self.groups = np.array([self._group(synset) for _, synset in lexicon.senses])

    def noun_of(self, form: str) -> str | None:
        """Return the noun of the lexicon that a lower-case form is, or is the plural of, unless it is filler."""
        noun = lemma_of(form) if form not in self.nouns and form.endswith("s") else form
        return noun if noun in self.nouns and noun not in _FILLER else None

    def class_of(self, form: str) -> str | None:
        """Return the common noun that one of the teacher's words gives as a class. "French" and "large" give none."""
        if not (noun := self.noun_of(form)) or self.lexicon.sense_shares[self.nouns[noun]].sum() < LEAST_NOUN_USE:
            return None
        synsets = [self.lexicon.senses[number].synset for number in self.lexicon.by_word[noun]]
        is_common = any(synset.pos == NOUN and noun in synset.lemmas for synset in synsets)
        is_nationality = any(synset.pos == ADJECTIVE and noun not in synset.lemmas for synset in synsets)
        return noun if is_common and not is_nationality else None

    def stated_classes(self, paragraph: str) -> list[str]:
        """Return the nouns in a page's opening "… is a French painter and sculptor who …"."""
        if not (definition := _DEFINITION.search(re.sub(r"\([^()]*\)", "", paragraph))):
            return []
        heads = [""]
        for word, tag in parser.find_tags(re.findall(r"[\w'-]+|,", definition[1])):
            if tag in ("NN", "NNS") and word.islower():
                heads[-1] = word
            elif word in (",", "and"):
                heads.append("")
            elif word == "of" and heads[-1] in _COLLECTIVE:
                heads[-1] = ""
            elif tag in _ENDS_PHRASE or (heads[-1] and tag in ("VBN", "VBG", "RB")):
                break
        return list(filter(None, map(self.noun_of, heads)))[:3]

    def describe(
        self, title: str, classes: Mapping[str, float], is_common: bool, stated: Sequence[str] = ()
    ) -> dict[int, float]:
        """Return the senses of a thing with their probabilities, likeliest first. Nothing may be known of it.

        `classes` are the teacher's, in any scale, and `is_common` says that the thing is written in lower case.
        """
        name, _, qualifier = title.lower().removesuffix(")").partition(" (")
        if name.isdigit() and not qualifier:  # the teacher takes years for days
            classes = {"year": 1}
        total = sum(classes.values()) or 1
        weights = {word: weight / total for word, weight in Counter(classes).most_common(MOST_CLASSES)}
        head = self._head(name)
        is_class = is_common or weights.get(head or "", 0) > PLAUSIBLE
        for word in filter(None, [*stated, self._head(qualifier), head if is_class else None]):
            weights[word] = weights.get(word, 0) + STATED
        if not weights:
            return {}
        total = sum(weights.values())
        weights = {word: weight / total for word, weight in weights.items()}
        senses, groups = self._senses(weights)
        if entry := self._entry(name, weights, groups, is_common):
            share, own = self._own_senses(*entry)
            senses = {number: (1 - share) * weight for number, weight in senses.items()}
            for number, prior in zip(own, self.lexicon.priors[own] / self.lexicon.priors[own].sum(), strict=True):
                senses[number] = senses.get(number, 0) + share * prior
        likeliest = Counter(senses).most_common(MOST_SENSES)
        return {number: weight for number, weight in likeliest if weight >= FAINTEST * likeliest[0][1]}

    def _head(self, phrase: str) -> str | None:
        return self.noun_of(_AFTER_HEAD.sub("", phrase).rpartition(" ")[2])

    def _group(self, synset: Synset) -> int:
        """Return a number for the synset's kind, or for its category if the kind is "other"."""
        kind = self.lexicon.kind_of(synset)
        return self._group_numbers.setdefault(synset.category if kind == OTHER else kind, len(self._group_numbers))

    def _senses(self, weights: Mapping[str, float]) -> tuple[dict[int, float], dict[int, float]]:
        """Return the probabilities of the words' senses and of their groups. Beside "singer", a "band" is people."""
        senses = np.concatenate([self.nouns[word] for word in weights])
        words = np.repeat(np.arange(len(weights)), [len(self.nouns[word]) for word in weights])
        groups, shares = self.groups[senses], self.lexicon.sense_shares[senses]
        support = np.ones(groups.max() + 1)
        for _ in range(ROUNDS):
            probabilities = shares * (support[groups] + 0.02)
            probabilities *= (list(weights.values()) / np.bincount(words, probabilities))[words]
            support = np.bincount(groups, probabilities)
        probabilities *= support[groups] ** 0.5
        return dict(zip(senses.tolist(), probabilities / probabilities.sum(), strict=True)), dict(enumerate(support))

    def _entry(
        self, name: str, weights: Mapping[str, float], groups: Mapping[int, float], is_common: bool
    ) -> tuple[str, Synset] | None:
        """Return WordNet's entry for the name that agrees best with its classes, if any agrees."""
        by_lemma = self.lexicon.wordnet.by_lemma
        lemma = name if name in by_lemma or not name else lemma_of(name)
        scored = []
        for synset in by_lemma.get(lemma, []):
            if synset.pos != NOUN or (is_common and synset.is_instance):
                continue
            said = {word.split()[-1] for member in self._above(synset) for word in member.counts}
            said = said.union(re.findall("[a-z]+", synset.definition)) - {lemma}
            agreement = sum(weights[word] for word in weights if word in said)
            agreement += 0.3 * groups.get(self._group(synset), 0)
            is_word = lemma in synset.lemmas
            if is_common or agreement >= (WORD_AGREEMENT if is_word else NAME_AGREEMENT):
                prior = ((synset.counts[lemma] + 1) / synset.ranks[lemma]) ** 0.3 * (1 if is_word == is_common else 0.3)
                scored.append(((agreement + 0.03) * prior, synset))
        return (lemma, max(scored, key=lambda pair: pair[0])[1]) if scored else None

    def _own_senses(self, lemma: str, synset: Synset) -> tuple[float, list[int]]:
        """Return an entry's share of its description, and its sense or else those of its nearest class with any."""
        index = self.lexicon.index
        if (lemma, synset.id) in index:
            return OWN_SENSE, [index[lemma, synset.id]]
        for member in self._above(synset):
            if senses := [index[word, member.id] for word in member.counts if (word, member.id) in index]:
                return OWN_CLASS, senses
        return 0, []

    def _above(self, synset: Synset) -> Iterable[Synset]:
        return (member for level in self.lexicon.wordnet.levels(synset) for member in level)
