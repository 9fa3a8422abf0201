"""The lexicon and the senses of linked things, on the real WordNet."""

from collections import Counter

import numpy as np
import pytest

from linkdesc_assets.descriptions.senses import tables
from linkdesc_assets.descriptions.senses.classes import Classifier
from linkdesc_assets.descriptions.senses.lexicon import Lexicon
from linkdesc_assets.descriptions.senses.wordnet import WordNet
from linkdesc_assets.inference.wording import without_generic, wording_of

COUNTS = dict.fromkeys(["cranes", "violin", "mercury", "sculptor", "singer", "band", "novel", "cheap", "bought"], 40)


@pytest.fixture(scope="module")
def lexicon():
    return Lexicon(WordNet(), COUNTS, 4000)


@pytest.fixture(scope="module")
def vocabulary(lexicon):
    return tables.vocabulary_table(lexicon)


@pytest.fixture(scope="module")
def classifier(lexicon):
    return Classifier(lexicon)


def sense(lexicon, word, defined_as):
    [number] = [n for n in lexicon.by_word[word] if defined_as in lexicon.senses[n].synset.definition]
    return number


def shown(vocabulary, senses):
    distribution = np.zeros((1, len(vocabulary)), np.float32)
    distribution[0, list(senses)] = list(senses.values())
    wording = wording_of(vocabulary)
    [words] = wording.top(distribution, 5)
    assert sum(weight for _, weight in words) == pytest.approx(1, abs=1e-3)
    return [word for word, _ in words], wording.kinds(distribution)[0]


@pytest.mark.parametrize(
    ("word", "defined_as", "first", "kind"),
    [
        ("crane", "wading bird", ["Crane", "Bird", "Animal"], "other"),
        ("crane", "lifts and moves", ["Crane", "Device"], "other"),
        ("violin", "bowed", ["Violin", "Instrument"], "other"),
        ("buy", "obtain by purchase", ["Buy", "Purchase"], "other"),
        ("country", "politically organized", ["Country", "Nation", "Place"], "place"),
        ("company", "conduct business", ["Company", "Institution", "Organization"], "organization"),
        ("singer", "a person who sings", ["Singer"], "person"),
        ("novel", "fictional work", ["Novel"], "work"),
        ("battle", "hostile meeting", ["Battle"], "event"),
        ("week", "any period of seven", ["Week"], "time"),
    ],
)
def test_a_sense_shows_its_word_and_then_true_ones(lexicon, vocabulary, word, defined_as, first, kind):
    words, found = shown(vocabulary, {sense(lexicon, word, defined_as): 1})
    assert (words[: len(first)], found) == (first, kind)
    assert not {"Entity", "Object", "Abstraction", "Sell"} & set(words)


def test_an_opposite_is_not_shown_though_it_has_some_probability(lexicon, vocabulary):
    senses = {sense(lexicon, "expensive", "high in price"): 0.7, sense(lexicon, "cheap", "low in price"): 0.3}
    words, _ = shown(vocabulary, senses)
    assert words[0] == "Expensive" and "Cheap" not in words


def test_a_rival_is_not_shown_but_the_class_that_they_share_is(lexicon, vocabulary):
    words, _ = shown(vocabulary, {sense(lexicon, "violin", "bowed"): 0.7, sense(lexicon, "piano", "keyboard"): 0.3})
    assert set(words[:2]) == {"Violin", "Instrument"} and "Piano" not in words


def test_a_dropped_word_is_shown_for_no_sense(lexicon, vocabulary):
    singer = {sense(lexicon, "singer", "a person who sings"): 1}
    assert "Person" in shown(vocabulary, singer)[0]
    assert "Person" not in shown(without_generic(vocabulary, 3, 0), singer)[0]


@pytest.mark.parametrize(
    ("opening", "classes"),
    [
        ("Ana Roig (born 3 May 1901) was a Catalan painter and sculptor who worked in Paris.", ["painter", "sculptor"]),
        ("The grey stilt is a species of bird found in marshes.", ["bird"]),
        ("Lowford is a small town in the north.", ["town"]),
        ("Nothing here defines it.", []),
    ],
)
def test_a_page_states_its_classes(classifier, opening, classes):
    assert classifier.stated_classes(opening) == classes


@pytest.mark.parametrize(
    ("title", "classes", "is_common", "among", "kind"),
    [
        ("Crane (bird)", {"animal": 1}, True, {"Crane", "Bird"}, "other"),
        ("Crane (machine)", {"device": 1}, True, {"Crane", "Device"}, "other"),
        ("Mercury (element)", {"metal": 1}, True, {"Mercury", "Metal"}, "other"),
        ("Germany", {"country": 3, "nation": 1}, False, {"Country", "Nation"}, "place"),
        ("Zorvath (band)", {"group": 2, "company": 1}, False, {"Band", "Group"}, "organization"),
        ("Battle of Zorvath", {"battle": 1, "place": 1}, False, {"Battle"}, "event"),
        ("1962", {"day": 3, "date": 2}, False, {"Year"}, "time"),
        ("Tom Violin", {"singer": 2, "person": 1}, False, {"Singer", "Person"}, "person"),
    ],
)
def test_a_linked_thing_gets_true_words(classifier, vocabulary, title, classes, is_common, among, kind):
    words, found = shown(vocabulary, classifier.describe(title, classes, is_common))
    assert (among - set(words), found) == (set(), kind)
    assert "Violin" not in words


def test_nothing_is_said_of_an_unknown_name(classifier):
    assert classifier.describe("Zorvath", {}, False) == {}


def test_filler_adjectives_and_nationalities_are_no_classes(classifier):
    found = list(map(classifier.class_of, ["cities", "name", "large", "french", "singer"]))
    assert found == ["city", None, None, None, "singer"]


def test_a_form_has_the_senses_of_its_lemma(lexicon):
    forms = {(row["form"], row["as_noun"]): row for row in tables.form_table(lexicon, COUNTS).to_pylist()}

    def senses(*key):
        return Counter((lexicon.senses[n].word, lexicon.senses[n].synset.pos) for n in forms[key]["indices"])

    assert senses("cranes", False) == {("crane", "n"): 2, ("crane", "v"): 1}
    assert senses("cranes", True) == {("crane", "n"): 2}
    assert set(senses("bought", False)) == {("buy", "v")} and ("bought", True) not in forms


def test_each_example_marks_a_form_of_its_sense(lexicon):
    rows = tables.example_table(lexicon).to_pylist()
    assert len(rows) > 10_000
    assert all(row["sense"] in lexicon.senses_of(row["text"][row["start"] : row["end"]].lower()) for row in rows)
