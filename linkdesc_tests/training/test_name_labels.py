from linkdesc_assets.corpus.examples import Row
from linkdesc_assets.text.spans import parse_marks
from linkdesc_assets.training.name_labels import UNKNOWN, Labeller

NAME, NOUN = 1, 2


def labels(language, *sentences):
    """The last sentence's words with their labels. Each sentence comes with its links' items."""
    rows = [Row(*parse_marks(text), items, language, "Page") for text, items in sentences]
    found = Labeller(rows, {NAME}).label(rows[-1])
    return {rows[-1].text[start:end]: label for (start, end), label in zip(found.words, found.inside, strict=True)}


def test_a_name_that_no_one_linked_is_no_negative():
    first = "Then the president of [[Peru]] saw a [[cat]], then left.", [NAME, NOUN]
    found = labels("en", first, ("Then President [[Ana Paz]] met Lee on Monday.", [NAME]))
    assert found == {
        "Then": 0,
        "President": 0,
        "Ana": 1,
        "Paz": 1,
        "met": 0,
        "Lee": 1,
        "on": UNKNOWN,
        "Monday": 0,
        ".": 0,
    }


def test_german_nouns_are_told_from_names_by_their_links():
    found = labels(
        "de", ("In [[Peru]] lebt [[Ana Paz]].", [NAME] * 2), ("Die [[Katze]] von Paz sah Peru bei Nacht", [NOUN])
    )
    assert [found[word] for word in ("Katze", "Paz", "Peru", "Nacht")] == [0, UNKNOWN, 1, 0]
