import numpy as np
import pytest

from linkdesc_assets.inference.comparing import Meanings
from linkdesc_assets.inference.senses import group


def mentions(sizes):
    """Unit vectors that share a word, in senses of these sizes."""
    rng = np.random.default_rng(0)
    labels = np.repeat(np.arange(len(sizes)), sizes)
    points = np.eye(40)[labels + 1] + 0.6 * np.eye(40)[0] + 0.06 * rng.standard_normal((len(labels), 40))
    return points / np.linalg.norm(points, axis=1, keepdims=True), labels.tolist()


@pytest.mark.parametrize("sizes", [[1], [1, 1], [2, 1, 3], [30], [15, 15], [30, 8, 12, 9], [1500, 200]])
def test_senses_are_found_with_and_without_their_number(sizes):
    points, labels = mentions(sizes)
    assert group(points, Meanings.of(points, ["word"] * len(points)), 0.4, None).tolist() == labels
    assert group(points, Meanings.of(points, ["word"] * len(points)), 0.4, len(sizes)).tolist() == labels


@pytest.mark.parametrize("count", [5, 20])
def test_identical_mentions_are_one_sense(count):
    points = np.tile(np.eye(4)[0], (count, 1))
    assert group(points, Meanings.of(points, ["word"] * len(points)), 0.4, None).tolist() == [0] * count
