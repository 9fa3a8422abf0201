import random
from collections import Counter

import numpy as np
import pytest
from tokenizers import Tokenizer

from linkdesc_assets.qa.examples import Annotation, Example
from linkdesc_assets.qa.files import read_examples
from linkdesc_assets.qa.pages import TextPage, TokenPage, similarities
from linkdesc_assets.qa.passages import SHORTEST, Passages
from linkdesc_assets.qa.training_passages import draw_epochs, hard_negatives


@pytest.fixture(params=["tiny_model", "tiny_bart"])
def passages(request):
    return Passages(Tokenizer.from_file(str(request.getfixturevalue(request.param) / "tokenizer.json")), 128)


def test_blank_lines_separate_paragraphs_however_they_are_saved():
    page = TextPage("\n One, two.\r\nStill one. \r\n \t\r\n\r\nTwo's 3,000.\n\nThree\r\rFour\n")
    assert list(map(page.source, page.paragraphs)) == ["One, two.\r\nStill one.", "Two's 3,000.", "Three", "Four"]
    assert TextPage(" \n").paragraphs == []
    assert TextPage("東京 e\u0301a").words((0, 9)) == [" 東", "京", " e\u0301a"]


def test_both_kinds_of_page_read_alike():
    tokens = TokenPage("<P> Tin 's use ( `` solder '' ) is 50 % of well - known uses , at $ 3.50 . </P>")
    text = TextPage('Tin\'s use ("solder") is 50% of well-known uses, at $3.50.')
    assert list(filter(None, tokens.words((0, tokens.size)))) == text.words((0, text.size))


def test_a_rare_shared_word_counts_most():
    common, rare, neither = similarities("the tin", ["<P> The metal </P>", "a tin can", "<P> a p </P>", "the a"])[:3]
    assert rare > common > neither == 0


@pytest.mark.parametrize("seed", range(10))
def test_every_short_span_survives_the_trip_to_pieces_and_back(passages, seed):
    rng = random.Random(seed)
    words = rng.choices(["river", "zqx", ")", ",", "<mask>", "</s>", "É", "1,000", "city", "-"], k=rng.randint(1, 400))
    page = TextPage(f"Before it.\n\n{' '.join(words)}\n\nAfter it.")
    start, end = page.paragraphs[1]
    parts = passages.of("what " * rng.choice([1, 500]), page, [(start, end)])
    assert all(len(part.ids) <= 128 for part in parts)
    for span in ((first, min(first + 2, end)) for first in range(start, end)):
        assert {part.span_of(*own) for part in parts if (own := part.pieces_of(span))} == {span}


def test_a_short_candidate_is_padded_with_its_surroundings(passages):
    page = TextPage(f"{'river ' * 99}\n\ncity\n\n{'metal ' * 99}")
    [part] = passages.of("Which?", page, page.paragraphs[1:2])
    *_, before, own, after, _ = passages.tokens.tokenizer.decode(part.ids.tolist(), False).split("</s>")
    assert [set(text.split()) for text in (before, own, after)] == [{"river"}, {"city"}, {"metal"}]
    assert len((before + own + after).split()) == SHORTEST


def test_real_gold_spans_survive_the_trip(passages, shared):
    examples = [own for file in sorted((shared / "data" / "qa").glob("nq-[os][ri]*")) for own in read_examples(file)]
    passages.tokens.limit, count = 1024, 0  # the tiny vocabularies cut words very fine
    for example in examples:
        for span in {span for own in example.annotations for span in own.short}:
            parts = passages.of(example.question, example.page, [example.candidates[example.holding(span)]])
            assert {part.span_of(*own) for part in parts if (own := part.pieces_of(span))} == {span}
            count += 1
    assert (len(examples), count >= 16) == (16, True)


def example(similarity):
    text = " ".join(["<P> river city </P>"] * len(similarity))
    candidates = [(4 * own, 4 * own + 4) for own in range(len(similarity))]
    return Example("1", "which", text, True, candidates, [Annotation((0, 4), frozenset([(2, 3)]))], similarity)


def test_each_epoch_has_the_positive_and_negatives_of_its_own(passages):
    epochs = draw_epochs([example([0.1] * 30)], passages, 5, 2, 0)
    assert [sorted(lesson.answers for lesson in own) for own in epochs] == [[False, False, True]] * 5
    negatives = {lesson.passage.candidate for own in epochs for lesson in own if not lesson.answers}
    assert (len(negatives), (0, 4) in negatives) == (10, False)
    assert {one.passage.span_of(*one.short) for own in epochs for one in own if one.answers} == {(2, 3)}


def test_negatives_like_the_question_are_drawn_more_often():
    rng, own = np.random.default_rng(0), example([0.9, 0.38, 0.18, 0.18])
    firsts = Counter(hard_negatives(own, rng)[0] for _ in range(3000))
    assert [firsts[candidate] / 3000 for candidate in range(4)] == pytest.approx([0, 4 / 6, 1 / 6, 1 / 6], abs=0.03)
