import math

import numpy as np
import pyarrow as pa
import pytest

from linkdesc_assets.inference.wording import Wording


def test_variants_merge_and_generic_words_sink():
    words, background = ["Type", "Fish", "Fish", None, "Sea", "Car"], [0.35, 0.01, 0.01, 0.3, 0.01, 0.32]
    wording = Wording(pa.table({"word": words, "background": background}))
    [top] = wording.top(np.array([[0.4, 0.1, 0.1, 0.29, 0.1, 0.01]]), 10)
    scores = np.array([0.2 * math.log(10), 0.1 * math.log(10), 0.4 * math.log(0.4 / 0.35)])
    assert [word for word, _ in top] == ["Fish", "Sea", "Type"]
    assert [weight for _, weight in top] == pytest.approx(scores / scores.sum(), abs=1e-4)
