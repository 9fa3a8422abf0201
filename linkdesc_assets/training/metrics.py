"""Measures of descriptions and of groupings."""

from collections.abc import Callable, Sequence

import numpy as np
from scipy.special import comb, xlogy

from linkdesc_assets.descriptions.distributions import Distributions
from linkdesc_assets.inference.wording import top_indices

TOP = 10
MOST_ALIKE = 0.5  # the share of spans that may get one and the same top 10
ROWS_AT_ONCE = 512


def description_scores(
    predict: Callable[[slice], np.ndarray], targets: Distributions, target_rows: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return each span's top-10 overlap and KL against its row of the targets, and its top tokens, unfiltered."""
    parts = []
    for start in range(0, len(target_rows), ROWS_AT_ONCE):
        rows = slice(start, start + ROWS_AT_ONCE)
        predicted = predict(rows)
        indices = targets.indices[target_rows[rows]]
        target = targets.probabilities[target_rows[rows]]
        top = top_indices(predicted, TOP)
        shared = (top[:, :, None] == indices[:, None, :TOP]).any(1)
        kl = xlogy(target, target) - xlogy(target, np.take_along_axis(predicted, indices, 1).clip(min=1e-9))
        parts.append(((shared * _top_shares(target)).sum(1), kl.sum(1), top))
    overlap, divergence, tops = map(np.concatenate, zip(*parts, strict=True))
    return overlap, divergence, tops


def _top_shares(probabilities: np.ndarray) -> np.ndarray:
    """Return what each of a description's first ten entries counts for: a tenth, or more where it has fewer."""
    present = probabilities[:, :TOP] > 0
    return present / present.sum(1, keepdims=True).clip(min=1)


def constant_scores(targets: Distributions, target_rows: np.ndarray, vocabulary: int) -> tuple[np.ndarray, np.ndarray]:
    """Return overlap and KL of the best constant answer for each measure, chosen on these very spans."""

    def scores(answer: np.ndarray) -> tuple[np.ndarray, ...]:
        return description_scores(
            lambda rows: np.tile(answer / answer.sum(), (len(target_rows[rows]), 1)), targets, target_rows
        )

    in_top = np.bincount(
        targets.indices[target_rows, :TOP].ravel(), _top_shares(targets.probabilities[target_rows]).ravel(), vocabulary
    )
    mean = np.bincount(targets.indices[target_rows].ravel(), targets.probabilities[target_rows].ravel(), vocabulary)
    return scores(in_top)[0], scores(mean)[1]


def share_alike(tops: np.ndarray) -> float:
    """Return the share of spans that have the commonest set of top tokens."""
    return float(np.unique(np.sort(tops), axis=0, return_counts=True)[1].max() / len(tops))


def adjusted_rand_index(first: Sequence[object] | np.ndarray, second: Sequence[object] | np.ndarray) -> float:
    """Return how well two groupings agree: 1 if they are the same, and about 0 by chance."""
    rows, columns = (np.unique(np.asarray(labels), return_inverse=True)[1] for labels in (first, second))
    table = np.zeros((rows.max() + 1, columns.max() + 1))
    np.add.at(table, (rows, columns), 1)
    both, by_row, by_column = (comb(counts, 2).sum() for counts in (table, table.sum(1), table.sum(0)))
    expected = by_row * by_column / max(comb(len(rows), 2), 1)
    most = (by_row + by_column) / 2
    return float((both - expected) / (most - expected)) if most != expected else 1.0


def best_threshold(similarities: np.ndarray, same: np.ndarray, weights: np.ndarray | None = None) -> float:
    """Return the threshold with the highest accuracy."""
    order = np.argsort(similarities)
    gains = np.where(same, -1, 1)[order] * (1 if weights is None else weights[order])
    edges = np.concatenate([[similarities.min() - 1e-3], similarities[order], [similarities.max() + 1e-3]])
    below = np.append(0, np.cumsum(gains)).argmax()
    return float(edges[below : below + 2].mean())
