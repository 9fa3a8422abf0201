import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from linkdesc_assets.errors import LinkdescError
from linkdesc_assets.text.spans import MOST_CHARACTERS, Mention, parse_marks, to_marked, to_mention


def test_offsets_count_characters_of_the_text_without_brackets():
    assert parse_marks("😀 [[a]] b [[cd]]") == ("😀 a b cd", [(2, 3), (6, 8)])


def test_a_bracket_beside_a_mark_stays_text():
    assert parse_marks("[see [[this]]] and [[[that]]]") == ("[see this] and [that]", [(5, 9), (16, 20)])


@pytest.mark.parametrize(
    ("text", "cause"),
    [("a [[b", "never closed"), ("a ]] b", "character 3"), ("[[a [[b]] ]]", "character 5"), ("a [[ ]]", "empty")],
)
def test_bad_marks_are_named(text, cause):
    with pytest.raises(LinkdescError, match=cause):
        parse_marks(text)


def test_with_offsets_brackets_are_text():
    assert to_mention(("x[[0]] = y", 9, 10)).anchor == "y"
    with pytest.raises(LinkdescError, match="outside a text of 3"):
        to_marked("abc", [(1, 4)])


def test_an_overlong_text_is_refused():
    with pytest.raises(LinkdescError, match="limit is 1,000,000"):
        to_marked("a" * (MOST_CHARACTERS + 1))


words = st.text(st.characters(exclude_characters="[]", exclude_categories=["Cs"]), max_size=8)


@settings(derandomize=True, max_examples=100)
@given(words, words.filter(str.strip), words)
def test_marking_and_parsing_undo_each_other(before, anchor, after):
    mention = Mention(before + anchor + after, len(before), len(before + anchor))
    assert to_mention(mention.marked()) == mention
