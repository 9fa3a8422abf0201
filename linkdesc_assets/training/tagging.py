"""Fitting the tagger of names on a trained student's states."""

from collections.abc import Sequence

import numpy as np
import torch
from torch.nn import functional

from linkdesc_assets.inference.names import Tagger, pair_features
from linkdesc_assets.inference.scorer import Scorer
from linkdesc_assets.training.name_labels import UNKNOWN, Labels

HIDDEN = 64
RATE = 0.003
NAME_WEIGHT = 2.0  # of a word in a name, beside 1 for any other: many of those are names that no one linked


def fit_binary(features: np.ndarray, labels: np.ndarray, weight: float = 1, **options: float) -> Scorer:
    """Return a scorer of the logit that a label is 1. `options` are those of `Scorer.fit`."""
    targets, weights = torch.from_numpy(labels).float(), torch.tensor(weight)

    def loss(scores: torch.Tensor, batch: np.ndarray) -> torch.Tensor:
        return functional.binary_cross_entropy_with_logits(scores, targets[batch], pos_weight=weights)

    return Scorer.fit(features, loss, **options)  # type: ignore[arg-type]


def fit_tagger(features: np.ndarray, labels: Sequence[Labels]) -> Tagger:
    """Return the tagger. `features` has rows for the first sentence's links and then its words, and so on."""
    inside = np.concatenate([part for row in labels for part in (row.links, row.inside)])
    joined = np.concatenate([part for row in labels for part in ([UNKNOWN] * len(row.links), row.joined)])
    known, seconds = np.flatnonzero(inside != UNKNOWN), np.flatnonzero(joined != UNKNOWN)
    joiner = Scorer(2 * features.shape[1], 0).requires_grad_(False)
    if len(seconds):
        joiner = fit_binary(pair_features(features, seconds), joined[seconds], hidden=HIDDEN, rate=RATE, decay=1)
    return Tagger(fit_binary(features[known], inside[known], NAME_WEIGHT, hidden=HIDDEN, rate=RATE, decay=1), joiner)
