import time

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from linkdesc_assets.errors import LinkdescError
from linkdesc_assets.inference.keys import lookup_keys
from linkdesc_assets.qa.pages import TextPage
from linkdesc_assets.text.spans import to_marked
from linkdesc_assets.text.visible import MOST_ACCENTS, visible

INVISIBLE = "\u200b\u200c\u200d\u200e\u200f\u00ad\u2060\ufeff\u202a\u202c\u2066\u2069\u061c\u034f"


@pytest.mark.parametrize("character", INVISIBLE)
def test_an_invisible_character_is_left_out(character):
    assert visible(character.join(["", "Pa", "ris ", "Мос", "ква 北", "京", ""])).text == "Paris Москва 北京"
    assert lookup_keys(f"Pa{character}ris", "en") == lookup_keys("Paris", "en")
    with pytest.raises(LinkdescError, match="empty"):
        to_marked(f"a [[{character}]]")


@pytest.mark.parametrize(
    "text",
    [
        "کتاب\u200cها",
        "क्\u200dष",
        "অ্যার\u200d্যা",
        "അവന്\u200d ",
        "ශ්\u200dරී",
        "👩🏽\u200d🚀",
        "❤\ufe0f\u200d🔥",
        "ᠬᠠᠷ\u180eᠠ",
    ],
)
def test_a_joiner_that_is_spelling_stays(text):
    assert visible(text) == (text, None)


def test_a_stray_joiner_goes_in_any_script():
    assert visible("\u200cکتاب\u200f\u200c\u200cها\u200c ").text == "کتاب\u200cها "


@settings(derandomize=True, max_examples=200)
@given(st.text(INVISIBLE + "aب ्क\u0301👩", max_size=12))
def test_offsets_lead_back_to_the_original(text):
    shown = visible(text)
    spans = [(index, index + 1) for index in range(len(shown.text))]
    originals = list(map(shown.to_original, spans))
    assert "".join(text[start:end] for start, end in originals) == shown.text == visible(shown.text).text
    assert shown.from_original(originals) == spans


def test_only_the_first_accents_of_a_letter_are_read():
    assert visible("a" + "\u0301\u200b" * 1000 + "b").text == "a" + "\u0301" * MOST_ACCENTS + "b"


@pytest.mark.parametrize("character", ["๑", "🇫", "1.", "\u1100", "👩\u200d"])
def test_a_page_of_one_character_is_split_in_linear_time(character):
    start = time.process_time()
    page = TextPage(character * 50_000)
    assert page.source(*page.paragraphs) == page.text
    assert time.process_time() - start < 2
