import math

import numpy as np
import pytest

from linkdesc_assets.descriptions.distributions import Distributions
from linkdesc_assets.evaluation.figures import figure
from linkdesc_assets.training.metrics import adjusted_rand_index, best_threshold, constant_scores, description_scores

TARGETS = Distributions(np.array([range(10), range(6, 16)]), np.full((2, 10), 0.1))


def test_overlap_and_kl():
    predicted = np.array([[0.08] * 10 + [0.02] * 10] * 2)
    overlap, kl, _ = description_scores(predicted.__getitem__, TARGETS, np.array([0, 1]))
    assert overlap.tolist() == [1, 0.4]
    assert kl == pytest.approx([math.log(1.25), 0.4 * math.log(1.25) + 0.6 * math.log(5)])


def test_the_constant_baseline_gives_the_commonest_tokens():
    assert constant_scores(TARGETS, np.array([0, 1, 1]), 20)[0].tolist() == [0.4, 1, 1]


def test_adjusted_rand_index():
    assert adjusted_rand_index("a a b b".split(), [1, 1, 0, 0]) == 1  # noqa: SIM905
    assert adjusted_rand_index([0, 0, 1, 1], [0, 0, 1, 2]) == pytest.approx(4 / 7)
    assert adjusted_rand_index([0, 0, 1, 1], [0, 1, 0, 1]) == pytest.approx(-0.5)


def test_the_best_threshold_lies_between_the_classes():
    assert best_threshold(np.array([0.9, 0.1, 0.3, 0.5]), np.array([True, False, False, True])) == pytest.approx(0.4)


def test_an_interval_is_wider_when_whole_pages_are_right_or_wrong():
    values = np.repeat([0.0, 1.0] * 5, 100)
    [by_link], [by_page] = (figure("m", "s", "x", values, None, groups) for groups in (None, np.arange(1000) // 100))
    assert (by_link["value"], by_link["count"]) == (0.5, 1000)
    assert (by_link["low"], by_link["high"]) == pytest.approx((0.469, 0.531), abs=0.01)
    assert (by_page["low"], by_page["high"]) == pytest.approx((0.2, 0.8), abs=0.11)
    assert figure("m", "s", "x", values, values > 1) == []
