from itertools import pairwise

import numpy as np
import pytest
import torch

from linkdesc_assets.descriptions.pairs import alignment
from linkdesc_assets.descriptions.pairs.alignment import Aligner, match, other_words
from linkdesc_assets.descriptions.pairs.tagging import english_words
from linkdesc_assets.model.pretrained import locate

PAIRS = [
    ("The river runs past the city to the sea.", "El río pasa por la ciudad hasta el mar."),
    ("A fish lives in the water of the lake.", "Un pez vive en el agua del lago."),
    ("The team won the cup in Madrid.", "El equipo ganó la copa en Madrid."),
    ("The band played a song on Friday.", "La banda tocó una canción el viernes."),
    ("An apple is the fruit of a tree.", "La manzana es el fruto de un árbol."),
    ("The guitar is near the violin.", "El guitar está cerca del violin."),  # any weights align the same tokens
]


@pytest.fixture(scope="module")
def aligner(tiny_model):
    return Aligner(locate(str(tiny_model)), torch.device("cpu"), "fp32")


@pytest.mark.parametrize(
    ("sentence", "nouns"),
    [
        ("I need a drink.", ["drink"]),
        ("We don’t drink tea at work.", ["tea", "work"]),
        ("Tom wants to work in New York.", ["New York"]),
        ("Water the plants, and let's dance.", ["plants"]),
        ("Old sailors love my sister's boat.", ["sailors", "sister", "boat"]),
        ("Is anybody reading?", []),
        ("", []),
    ],
)
def test_nouns_are_told_from_verbs(sentence, nouns):
    assert [sentence[word.start : word.end] for word in english_words(sentence) if word.is_noun] == nouns


@pytest.mark.parametrize(
    ("text", "tokens", "words"),
    [
        ("Кто-то тут.", [(0, 2), (2, 6)], ["Кто-то", "тут", "."]),
        ("मेरी किताब।", [], ["मेरी", "किताब", "।"]),
        ("Ana的老师来了。", [(0, 3), (3, 4), (4, 6), (6, 9)], ["Ana", "的", "老师", "来了", "。"]),
    ],
)
def test_only_unspaced_scripts_are_cut_at_tokens(text, tokens, words):
    assert [text[word.start : word.end] for word in other_words(text, tokens)] == words


@pytest.mark.parametrize(
    ("own", "rival", "expected"),
    [
        ([0, 0, 0.8, 0, 0], [0, 0.8, 0, 0, 0], "York"),
        ([0.5, 0.7, 0.8, 0, 0], [0, 0, 0, 0.8, 0], "Nueva York"),
        ([0, 0.7, 0.8, 0, 0], [0, 0.9, 0, 0, 0], "York"),
        ([0, 0.8, 0, 0.78, 0], [0, 0, 0.8, 0, 0], None),
        ([0, 0, 0.5, 0, 0], [0, 0, 0.8, 0, 0], None),
        ([0, 0, 0, 0, 0.8], [0, 0, 0.8, 0, 0], None),
    ],
)
def test_a_match_is_mutual_and_clear(own, rival, expected):
    text = "en Nueva York llueve."
    span = match(np.array([own, rival]), 0, other_words(text, []))
    assert (span and text[slice(*span)]) == expected


def test_a_sentence_aligns_with_itself(aligner):
    english = PAIRS[0][0]
    [found] = aligner.align([(english, english)])
    assert [(english[slice(*one)], one == other) for one, other in found] == [
        (noun, True) for noun in ("river", "city", "sea")
    ]


def test_random_weights_align_something_whatever_the_batch(aligner, monkeypatch):
    together = aligner.align(PAIRS)
    assert sum(map(len, together)) >= 2
    for found in together:
        assert all(one[1] <= after[0] for one, after in pairwise(sorted(other for _, other in found)))
    monkeypatch.setattr(alignment, "PAIRS_AT_ONCE", 1)
    assert aligner.align(PAIRS) == together


def test_odd_pairs_have_no_matches(aligner):
    pairs = [("", ""), ("The river.", " "), ("The river.", "</s>" * 200), ("Go!", "¡Ve!"), ("The river.", "...")]
    assert aligner.align(pairs) == [[]] * len(pairs)
    assert aligner.align([]) == []
