from itertools import pairwise

from hypothesis import given, settings
from hypothesis import strategies as st

from linkdesc_assets.text.spans import Mention
from linkdesc_assets.text.windows import around, cut, sentence_ends


def test_text_is_cut_into_sentences_but_not_after_initials_or_inside_a_span():
    text = "J. Smith saw St. Louis. He read Go! Now! twice. 他走了。她来了。"
    pieces = cut(text, [(text.index("Go"), text.index(" twice"))], 100, 10)
    expected = ["J. Smith saw St. Louis. ", "He read Go! Now! twice. ", "他走了。", "她来了。"]
    assert [text[start:end] for start, end in pieces] == expected


def test_a_window_keeps_whole_words_of_its_own_sentence():
    text = "First one. The quick brown fox jumps over the dog. Last one."
    fox = Mention(text, 27, 30)
    assert around(fox, 14).marked() == "quick brown [[fox]] jumps over"
    assert around(fox, 99, sentence_ends(text)).marked() == "The quick brown [[fox]] jumps over the dog."


@settings(derandomize=True, max_examples=200)
@given(st.text("ab .A。", min_size=1, max_size=120), st.data(), st.integers(4, 30), st.integers(1, 3))
def test_pieces_cover_the_text_and_keep_spans_whole(text, data, most_characters, most_spans):
    edges = sorted(data.draw(st.sets(st.integers(0, len(text)), max_size=12)))
    spans = list(zip(edges[::2], edges[1::2], strict=False))
    pieces = cut(text, spans, most_characters, most_spans)
    assert "".join(text[start:end] for start, end in pieces) == text
    assert all(first[1] == second[0] for first, second in pairwise(pieces))
    inside = [[span for span in spans if start <= span[0] and span[1] <= end] for start, end in pieces]
    assert sum(map(len, inside)) == len(spans)
    for piece, own in zip(pieces, inside, strict=True):
        assert len(own) <= most_spans
        assert piece[1] - piece[0] <= most_characters or own == [piece]
