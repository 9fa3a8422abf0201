"""The words that are true of a sense: its own, its synonyms and its classes."""

import math
import re
from itertools import islice

from linkdesc_assets.descriptions.senses.lexicon import Lexicon, Sense
from linkdesc_assets.descriptions.senses.wordnet import NOUN, Synset

# The weight of each relation, beside 1 for the sense's own word.
SYNONYM, NOUN_CLASS, VERB_CLASS, SIMILAR, KIND, OPPOSITE = 0.8, 0.55, 0.35, 0.45, 0.4, -1.0
CLASS_DECAY, SKIPPED_DECAY = 0.8, 0.93  # for each level of classes that has a word to show, and for each other
SECOND_NAME = 0.6  # of the weight of a class's usual word, for its next
GOOD_FIT, HEAD_FIT = 0.3, 0.9
SHARE_POWER = 0.3  # a word fits a synset less as it has other senses...
FAMILIAR = 60  # ...and as it has fewer uses than this in a million words
LEAST_USES = 3
USE_POWER = 0.15  # of a synonym's uses beside the usual word's
STEM = 5  # letters, by which "organisation" is known for a variant of "organization"
MOST_WORDS = 12
SHOWN_KINDS = ("person", "organization", "place", "event", "time")
_FILLER = {"somebody", "someone", "soul", "mortal"}  # WordNet's synonyms of "person", which say nothing of one
# These classes hold too much to describe anything, or have names that people use otherwise.
_VAGUE = [
    *("entity 1", "physical entity 1", "abstraction 6", "object 1", "whole 2", "thing 12", "matter 3", "solid 1"),
    *("living thing 1", "organism 1", "causal agent 1", "chordate 1", "vertebrate 1", "placental 1", "adult 1"),
    *("vascular plant 1", "artifact 1", "instrumentality 3", "container 1", "psychological feature 1", "cognition 1"),
    *("content 5", "attribute 2", "property 2", "state 2", "relation 1", "part 1", "measure 2", "point 2", "event 1"),
    *("act 2", "communication 2", "message 2", "unit 3", "political unit 1", "social group 1", "body 2"),
    *("administrative district 1", "district 1", "natural object 1"),
]


class RelatedWords:
    def __init__(self, lexicon: Lexicon) -> None:
        self.lexicon = lexicon
        self.wordnet = lexicon.wordnet
        self.vague = {self.wordnet.noun(name).id for name in _VAGUE}
        self._by_synset: dict[str, dict[str, float]] = {}

    def of(self, sense: Sense) -> dict[str, float]:
        """Return a sense's words with their weights, best first. Its opposites come last, with negative weights."""
        if sense.synset.id not in self._by_synset:
            self._by_synset[sense.synset.id] = self._of_synset(sense.synset)
        related = self._by_synset[sense.synset.id]
        weights = {word: related[word] for word in related if not _is_variant(word, sense.word)} | {sense.word: 1.0}
        best = {word: weights[word] for word in sorted(weights, key=lambda word: -weights[word])[:MOST_WORDS]}
        opposites = (word for key in sense.synset.antonyms for word in self._fits(self.wordnet.synsets[key]))
        return best | {word: OPPOSITE for word in opposites if word not in best}

    def _of_synset(self, synset: Synset) -> dict[str, float]:
        kind = self.lexicon.kind_of(synset)
        most = max(synset.counts.values()) + 1
        found = [
            (word, SYNONYM * fit * ((synset.counts[word] + 1) / most) ** USE_POWER)
            for word, fit in self._fits(synset).items()
        ]
        found += self._classes(synset, kind)
        for key in synset.similar:
            found += [(word, SIMILAR * fit) for word, fit in self._names(self.wordnet.synsets[key]).items()]
        found += [(kind, KIND)] * (kind in SHOWN_KINDS)
        return dict(sorted(found, key=lambda pair: pair[1]))  # a word keeps its highest weight

    def _classes(self, synset: Synset, kind: str) -> list[tuple[str, float]]:
        """Return the words of a noun's classes, or of a verb's nearest. To WordNet a country is an organization."""
        levels = list(islice(self.wordnet.levels(synset), 1, None if synset.pos == NOUN else 2))
        class_words = {
            word for level in levels for member in level if member.id not in self.vague for word in self._fits(member)
        }
        weight = NOUN_CLASS if synset.pos == NOUN else VERB_CLASS
        defining = set(re.findall("[a-z]+", synset.definition))
        found = []
        for level in levels:
            names: dict[str, float] = {}
            for member in level:
                if member.id in self.vague or (kind == "place" and self._is_group(member)):
                    continue
                names |= self._names(member)
                names |= dict.fromkeys(defining & self._fits(member).keys(), HEAD_FIT)  # "pillow: a cushion to …"
                *modifiers, head = member.lemmas[0].split()
                if modifiers and head in class_words:  # a "wading bird" is a bird
                    names[head] = HEAD_FIT
            found += [(word, weight * fit) for word, fit in names.items()]
            weight *= CLASS_DECAY if max(names.values(), default=0) > GOOD_FIT else SKIPPED_DECAY
        return found

    def _is_group(self, synset: Synset) -> bool:
        return self.lexicon.kind_of(synset) == "organization" or synset.lemmas[0] == "group"

    def _names(self, synset: Synset) -> dict[str, float]:
        """Return the synset's usual word and its next, with their fits."""
        fits = self._fits(synset)
        first = synset.lemmas[0].lower()
        ranked = sorted(fits, key=lambda word: -(synset.counts[word] + 1) * fits[word] * (1 + (word == first)))
        names = {word: fits[word] for word in ranked[:1]}
        for word in [word for word in ranked if word[:STEM] != ranked[0][:STEM]][:1]:
            use = (synset.counts[word] + 1) / (synset.counts[ranked[0]] + 1)
            names[word] = SECOND_NAME * fits[word] * min(use, 1) ** SHARE_POWER
        return names

    def _fits(self, synset: Synset) -> dict[str, float]:
        """Return how well each of the synset's words in the lexicon calls it to mind, from 0 to 1."""
        fits = {}
        for word in synset.counts:
            is_filler = word in _FILLER and synset.lemmas[0] == "person"
            if (share := self.lexicon.shares.get((word, synset.id))) and not is_filler:
                familiarity = math.log1p(self.lexicon.frequencies[word] * share + LEAST_USES) / math.log1p(FAMILIAR)
                fits[word] = share**SHARE_POWER * min(familiarity, 1)
        return fits


def _is_variant(word: str, other: str) -> bool:
    """Return whether the word is the other in another spelling or with an ending, and so says nothing more."""
    word, other = (text.replace("z", "s").replace("our", "or") for text in (word, other))
    return word in (other, f"{other}ing", f"{other}s")
