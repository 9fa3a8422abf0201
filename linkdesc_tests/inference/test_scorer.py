import numpy as np
import torch
from torch.nn import functional

from linkdesc_assets.inference.scorer import Scorer


def test_a_scorer_fitted_on_few_rows_is_not_sure_of_noise():
    rng = np.random.default_rng(0)
    features, labels = rng.standard_normal((40, 20)), torch.from_numpy(rng.integers(2, size=40)).float()

    def loss(scores, rows):
        return functional.binary_cross_entropy_with_logits(scores, labels[rows])

    scorer = Scorer.fit(features, loss, hidden=32)
    assert scorer(rng.standard_normal((500, 20))).abs().mean() < 5
