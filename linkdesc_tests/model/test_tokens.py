import pytest
from tokenizers import Tokenizer

from linkdesc_assets.model.tokens import Tokens
from linkdesc_assets.text.spans import Marked, parse_marks


@pytest.fixture
def tokens(tiny_model):
    return Tokens(Tokenizer.from_file(str(tiny_model / "tokenizer.json")), 40)


def decoded(tokens, windows):
    spans = [(span.number, window.ids[span.first : span.last]) for window in windows for span in window.spans]
    return [tokens.tokenizer.decode(ids) for _, ids in sorted(spans)]


def test_spans_of_a_text_longer_than_the_window_are_all_found(tokens):
    windows = tokens.windows([parse_marks("the [[river]] is in the [[city]] of the " * 50), parse_marks("[[Paris]]")])
    assert decoded(tokens, windows) == ["river", "city"] * 50 + ["Paris"]
    assert max(len(window.ids) for window in windows) == 40


def test_a_span_longer_than_the_window_is_read_as_far_as_it_fits(tokens):
    [window] = tokens.windows([parse_marks("the " * 30 + "[[" + "river " * 99 + "]]")])
    assert set(decoded(tokens, [window])[0].split()) == {"river"}


def test_special_tokens_in_a_text_stay_text(tokens):
    [window] = tokens.windows([Marked("<mask> </s> <pad> river", [(18, 23)])])
    special = {tokens.tokenizer.token_to_id(token) for token in ("<mask>", "</s>", "<pad>")}
    assert not special & set(window.ids[1:-1])
    assert decoded(tokens, [window]) == ["river"]
