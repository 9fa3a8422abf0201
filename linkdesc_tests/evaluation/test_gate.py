import numpy as np
import pytest

from linkdesc_assets.evaluation.figures import figure
from linkdesc_assets.evaluation.gate import Answers, compare_words, link_scores
from linkdesc_assets.evaluation.verdict import WORD_OVERLAP, decide, objections

LINKED, EVERY = np.array([1, 2]), np.ones(2, bool)


def night(earlier, published, new, tolerance=0.02, same_targets=True):
    scores = {WORD_OVERLAP: {"new": new, "published": published, "count": 100}}
    return decide({"scores": scores, "same_targets": same_targets}, "default", earlier, tolerance)


def test_small_losses_do_not_add_up_even_as_the_pages_change():
    first = night(None, 0.60, 0.585)
    assert list(objections(first)) == []
    [clause] = objections(night(first, 0.70, 0.685))
    assert clause.endswith("which is 0.030 under the best model published")
    assert list(objections(night(first, 0.40, 0.395))) == []


def test_a_gain_makes_up_for_losses_and_sets_a_new_bar():
    better = night(night(None, 0.60, 0.585), 0.585, 0.70)
    assert list(objections(night(better, 0.70, 0.685))) == []
    assert list(objections(night(better, 0.70, 0.65))) != []


def test_a_loss_that_the_user_let_through_and_new_targets_each_reset_the_bar():
    allowed = night(None, 0.60, 0.30, tolerance=1)
    assert night(allowed, 0.30, 0.29)["shortfalls"] == {WORD_OVERLAP: 0.01}
    assert night(night(None, 0.60, 0.585), 0.5, 0.49, same_targets=False)["shortfalls"] == {WORD_OVERLAP: 0.01}


def test_a_record_of_format_1_carries_no_loss():
    earlier = {"links": 50, "pages_held_out_by_both": True, "new": 0.9, "published": 0.95}
    assert night(earlier, 0.60, 0.59)["shortfalls"] == {WORD_OVERLAP: 0.01}


def answers(words, targets):
    return Answers(LINKED, EVERY, [set(words)] * 2, {item: set(targets) for item in (1, 2)})


def test_models_with_about_the_same_targets_are_each_scored_on_theirs():
    score, same = compare_words(answers("abcxy", "abcde"), answers("abcdf", "abcdf"), LINKED, EVERY)
    assert (score, same) == ({"new": 0.6, "published": 1, "count": 2}, True)


def test_a_new_teachers_harder_targets_are_the_measure_of_both():
    score, same = compare_words(answers("vwxqr", "vwxya"), answers("abcde", "abcde"), LINKED, EVERY)
    assert (score, same) == ({"new": 0.6, "published": 0.2, "count": 2}, False)


def test_a_model_that_names_little_loses_though_its_best_candidates_are_right():
    shy = answers("", "")._replace(named=np.array([True, False]))
    assert link_scores(shy, LINKED, EVERY, EVERY) == pytest.approx((1, 2 / 3))


def test_a_perfect_score_has_an_interval():
    [perfect] = figure("m", "s", "x", np.ones(30, bool))
    assert (perfect["low"], perfect["high"]) == (0.9, 1)
