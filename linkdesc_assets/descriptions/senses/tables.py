"""The tables that come from the lexicon alone: the senses' words, their glosses, their examples, and word forms."""

import math
import re
from collections.abc import Iterator, Mapping
from functools import cache
from itertools import islice
from typing import Any

import pyarrow as pa

from linkdesc_assets.descriptions.senses.lexicon import STOP_WORDS, Lexicon, lemma_of
from linkdesc_assets.descriptions.senses.related import RelatedWords
from linkdesc_assets.descriptions.senses.wordnet import ADJECTIVE, NOUN, VERB, Synset
from linkdesc_assets.store.schemas import FORMS, GLOSSES, SENSE_EXAMPLES, SENSE_VOCABULARY

# The weight of a gloss's words, by where they stand.
LEMMA, HYPERNYM, DEFINITION, SIMILAR, EXAMPLE = 1.0, 0.8, 0.7, 0.5, 0.4
DEFINITION_LENGTH = 80  # characters, where one serves as an example
CANDIDATE_POWER = 0.3  # of a sense's share. The student's prior already favours the common ones
MOST_CANDIDATES = 24
COMMON_FORM = 2e-4  # the share of a text from which a form is labelled only now and then


def vocabulary_table(lexicon: Lexicon) -> pa.Table:
    """Return a row for each sense, with its kind and the words that it stands for."""
    related = RelatedWords(lexicon)
    rows = []
    for number, sense in enumerate(lexicon.senses):
        weights = related.of(sense)
        rows.append(
            {
                "id": number,
                "token": f"{sense.word}.{sense.synset.id}",
                "word": sense.word.capitalize(),
                "background": lexicon.priors[number],
                "pos": sense.synset.pos,
                "kind": lexicon.kind_of(sense.synset),
                "words": [word.capitalize() for word in weights],
                "weights": list(weights.values()),
            }
        )
    return pa.Table.from_pylist(rows, SENSE_VOCABULARY)


def gloss_table(lexicon: Lexicon) -> pa.Table:
    """Return, for each sense, the words that WordNet uses of it. Each is given by one of its senses."""

    @cache
    def sense_of(form: str, pos: str) -> int | None:
        senses = [] if form in STOP_WORDS else lexicon.by_word.get(form) or lexicon.by_word.get(lemma_of(form), [])
        order = pos + NOUN + VERB + ADJECTIVE
        return min(senses, key=lambda number: order.find(lexicon.senses[number].synset.pos) % 5, default=None)

    @cache
    def row(key: str) -> dict[str, Any]:
        synset = lexicon.wordnet.synsets[key]
        words = [
            (number, weight / math.log(20 + lexicon.frequencies[lexicon.senses[number].word]))
            for text, weight in _gloss(lexicon, synset)
            for form in re.findall("[a-z]+", text.lower())
            if (number := sense_of(form, synset.pos)) is not None
        ]
        return {"indices": [number for number, _ in words], "mean": [weight for _, weight in words]}

    return pa.Table.from_pylist([row(synset.id) for _, synset in lexicon.senses], GLOSSES)


def _gloss(lexicon: Lexicon, synset: Synset) -> Iterator[tuple[str, float]]:
    yield from ((lemma, LEMMA) for lemma in synset.lemmas)
    yield synset.definition, DEFINITION
    yield from ((example, EXAMPLE) for example in synset.examples[:2])
    for depth, level in enumerate(islice(lexicon.wordnet.levels(synset), 1, 4), 1):
        yield from ((lemma, HYPERNYM**depth) for member in level for lemma in member.lemmas[:2])
    yield from ((lexicon.wordnet.synsets[key].lemmas[0], SIMILAR) for key in synset.similar[:4])


def example_table(lexicon: Lexicon) -> pa.Table:
    """Return WordNet's example sentences with each one's word marked, and the definitions of ambiguous nouns."""
    rows = []
    for number, (word, synset) in enumerate(lexicon.senses):
        found = []
        for text in synset.examples:
            forms = re.finditer(rf"(?i)\b{word[:2]}[a-z]*", text)
            if form := next((form for form in forms if number in lexicon.senses_of(form[0].lower())), None):
                found.append((text, *form.span(), 1.0))
        if synset.pos == NOUN and len(lexicon.by_word[word]) > 1:
            definition = synset.definition.partition(";")[0][:DEFINITION_LENGTH]
            found.append((f"the {word}, {definition}", len("the "), len(f"the {word}"), 0.5))
        use = (synset.counts[word] + 1) ** 0.5
        rows += [
            {"text": text, "start": start, "end": end, "sense": number, "weight": weight * use / len(found)}
            for text, start, end, weight in found
        ]
    return pa.Table.from_pylist(rows, SENSE_EXAMPLES)


def form_table(lexicon: Lexicon, form_counts: Mapping[str, int]) -> pa.Table:
    """Return the senses that each lower-case form of the text can have: all of them, and as a noun."""
    total = sum(form_counts.values())
    rows = []
    for form in sorted(filter(str.islower, form_counts.keys() - STOP_WORDS)):
        for as_noun in (False, True):
            senses = lexicon.senses_of(form, NOUN * as_noun)
            if senses := sorted(senses, key=lambda number: -lexicon.sense_shares[number])[:MOST_CANDIDATES]:
                rate = min((COMMON_FORM * total / form_counts[form]) ** 0.5, 1)
                weights = lexicon.sense_shares[senses] ** CANDIDATE_POWER
                rows.append({"form": form, "as_noun": as_noun, "rate": rate, "indices": senses, "mean": weights})
    return pa.Table.from_pylist(rows, FORMS)
