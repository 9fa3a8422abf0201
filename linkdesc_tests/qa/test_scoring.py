"""Cases worked out from the scorers' rules."""

import itertools

import numpy as np
import pytest

from linkdesc_assets.qa.examples import Annotation, Example
from linkdesc_assets.qa.scoring import Guess, Marks, Thresholds, mark, passing, pooled, tune, write_submission

A, B, X, Y = (0, 10), (10, 20), (1, 2), (4, 6)
NOTHING = Annotation()


def said(long, *short, yes_no=False):
    return Annotation(long, frozenset(short), yes_no)


def marks(*cases):
    return mark((Example("", "", "", True, [A, B], annotations), guess) for annotations, guess in cases)


@pytest.mark.parametrize(
    ("annotations", "guess", "long", "short"),  # each: gold, given, right
    [
        ([said(A, X), said(B, Y), NOTHING], Guess(B, 1, Y, 1), (1, 1, 1), (1, 1, 1)),  # any one annotator's
        ([said(A, X), NOTHING, NOTHING], Guess(A, 1, X, 1), (0, 1, 0), (0, 1, 0)),  # one of several is not enough
        ([said(A, X)], Guess(A, 1, X, 1), (1, 1, 1), (1, 1, 1)),  # but the only one is
        ([said(A, X), said(A)], Guess(A, 1, X, 1), (1, 1, 1), (0, 1, 0)),  # long and short count apart
        ([said(A, X, Y), said(A, X, Y)], Guess(A, 1, X, 1), (1, 1, 1), (1, 1, 0)),  # the whole set of spans
        ([said(A, X), said(A, yes_no=True)], Guess(A, 1, X, 1), (1, 1, 1), (1, 1, 1)),  # a yes is a short answer
        ([said(A, yes_no=True)], Guess(A, 1), (1, 1, 1), (1, 0, 0)),
        ([said(A, Y)], Guess((0, 9), 1, (4, 5), 1), (1, 1, 0), (1, 1, 0)),  # an overlap earns nothing
        ([NOTHING], Guess(), (0, 0, 0), (0, 0, 0)),
    ],
)
def test_one_answer_is_marked_by_the_rules(annotations, guess, long, short):
    assert [tuple(part[0] for part in own[:3]) for own in marks((annotations, guess))] == [long, short]


CASES = [
    ([said(A, X)], Guess(A, 0.9, X, 0.8)),
    ([said(A, X)], Guess(A, 0.7, Y, 0.1)),
    ([said(A)], Guess(B, 0.4, Y, 0.2)),
    ([NOTHING], Guess(A, 0.2, X, 0.15)),
]


def test_the_official_f1_is_at_the_best_threshold_and_kaggles_pools_all_rows():
    long, short = marks(*CASES)
    assert long.best.f1 == pytest.approx(0.8)  # precision 2/2, recall 2/3
    assert short.best.f1 == pytest.approx(2 / 3)  # 1/1 and 1/2
    assert pooled(long, short).f1 == pytest.approx(6 / 13)  # 3/8 and 3/5
    assert tune(long, short) == pytest.approx((0.55, 0.45))


def test_no_threshold_parts_equal_scores():
    long, _ = marks(([said(A)], Guess(A, 0.5)), ([NOTHING], Guess(A, 0.5)))
    assert long.best.f1 == pytest.approx(2 / 3)


@pytest.mark.parametrize("seed", range(10))
def test_tuning_finds_the_best_of_all_pairs(seed):
    rng = np.random.default_rng(seed)
    long, short = (
        Marks(gold, np.ones(12, bool), gold & (rng.random(12) < 0.7), rng.integers(1, 9, 12) / 10)
        for gold in rng.random((2, 12)) < 0.7
    )
    pairs = itertools.product(np.arange(0.05, 0.8, 0.1), repeat=2)
    best = max(pooled(*own).f1 for pair in pairs if (own := passing(long, short, Thresholds(*pair)))[1].given.any())
    assert pooled(*passing(long, short, tune(long, short))).f1 >= best


def test_the_submission_has_two_rows_an_example(tmp_path):
    guesses = [Thresholds(0.5, 0.5).apply(guess) for _, guess in CASES[:3]]
    write_submission(["-12", "7", "=1+1"], guesses, tmp_path / "s.csv")
    assert (tmp_path / "s.csv").read_text().splitlines() == [
        "example_id,PredictionString",
        *("-12_long,0:10", "-12_short,1:2", "7_long,0:10", "7_short,", "'=1+1_long,", "'=1+1_short,"),
    ]
