"""Grouping mentions by meaning."""

import numpy as np
from scipy.cluster.hierarchy import cut_tree, fcluster, linkage

from linkdesc_assets.inference.comparing import Meanings

LEAST_FOR_SPECTRAL = 12  # fewer mentions show no structure, and are grouped by their similarities alone
MOST_CLUSTERED = 1500  # of more, a sample is clustered, and the rest join the nearest sense
MOST_SENSES = 10  # that are tried when the number is not given
ONE_SENSE_MARGIN = 0.1  # senses that are all this much more alike than the threshold are one
K_MEANS_ROUNDS = 10


def group(points: np.ndarray, meanings: Meanings, threshold: float, senses: int | None) -> np.ndarray:
    """Return a sense number for each of the unit vectors `points`, counted from 0 in the order of first appearance.

    `meanings` and `threshold` are those of `compare`. They group a few mentions, and tell when many have one sense.
    """
    if len(points) < 2 or senses == 1:
        labels = np.zeros(len(points), int)
    elif len(points) < LEAST_FOR_SPECTRAL:
        tree = linkage(1 - meanings.matrix(np.arange(len(points)))[np.triu_indices(len(points), 1)], "average")
        labels = cut_tree(tree, senses).ravel() if senses else fcluster(tree, 1 - threshold, "distance")
    else:
        # What all the mentions share, above all their word, says nothing of their senses.
        centred = _unit(points - points.mean(0))
        sample = np.random.default_rng(0).permutation(len(points))[: max(MOST_CLUSTERED, senses or 0)]
        sample.sort()
        labels = _spectral(centred[sample], senses, meanings.blend.sense_cost)
        if not senses and _least_alike(meanings.matrix(sample), labels) > threshold + ONE_SENSE_MARGIN:
            labels[:] = 0
        if len(sample) < len(points):
            labels = (centred @ _unit(_centres(centred[sample], labels)).T).argmax(1)
    _, firsts, inverse = np.unique(labels, return_index=True, return_inverse=True)
    return firsts.argsort().argsort()[inverse]


def _spectral(points: np.ndarray, senses: int | None, sense_cost: float) -> np.ndarray:
    """Return the labels from spectral clustering. With no number of senses, take the one with the best silhouette."""
    cosines = points @ points.T
    affinity = cosines.clip(min=0) ** 2 + 1e-6
    np.fill_diagonal(affinity, 0)
    scale = affinity.sum(1) ** -0.5
    _, eigenvectors = np.linalg.eigh(affinity * scale * scale[:, None])

    def split(count: int) -> np.ndarray:
        embedded = _unit(eigenvectors[:, -count:])
        labels = cut_tree(linkage(embedded, "ward"), count).ravel()
        for _ in range(K_MEANS_ROUNDS):  # a round is dropped if it would empty a sense
            centres = _centres(embedded, labels)
            moved = (embedded @ centres.T - (centres**2).sum(1) / 2).argmax(1)
            labels = moved if len(set(moved)) == count else labels
        return labels

    if senses:
        return split(senses)
    tried = map(split, range(2, min(MOST_SENSES, len(points) // 3) + 1))
    return max(tried, key=lambda labels: _silhouette(1 - cosines, labels) - sense_cost * labels.max())


def _silhouette(distances: np.ndarray, labels: np.ndarray) -> float:
    """Return the mean silhouette coefficient of the points."""
    members = np.eye(labels.max() + 1, dtype=bool)[labels]
    totals, sizes = distances @ members, members.sum(0)
    inside = totals[members] / np.maximum(sizes[labels] - 1, 1)
    outside = np.where(members, np.inf, totals / sizes).min(1)
    scale = np.maximum(outside, inside).clip(min=0.01)  # or rounding would tell repeated lines apart
    return float(((outside - inside) / scale * (sizes[labels] > 1)).mean())


def _least_alike(similarities: np.ndarray, labels: np.ndarray) -> float:
    """Return the lowest mean similarity between the members of two senses."""
    means = _centres(_centres(similarities, labels).T, labels)
    return float(means[np.triu_indices(len(means), 1)].min())


def _centres(points: np.ndarray, labels: np.ndarray) -> np.ndarray:
    return np.stack([points[labels == label].mean(0) for label in range(labels.max() + 1)])


def _unit(points: np.ndarray) -> np.ndarray:
    return points / np.linalg.norm(points, axis=1, keepdims=True).clip(min=1e-9)
