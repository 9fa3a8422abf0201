"""Whether a model has collapsed, judged on validation links."""

from typing import Any

import numpy as np

from linkdesc_assets.evaluation.metrics import constant_scores, description_scores
from linkdesc_assets.inference.reader import Reader, Reading, head_words

LEAST_GAIN = 0.02  # in top-10 overlap, over the best constant answer
MOST_ALIKE = 0.5  # the share of spans that may get one and the same top 10


def collapse_check(reader: Reader, reading: Reading, places: np.ndarray) -> dict[str, Any]:
    """`places` are the links' concepts. The head is judged alone: named articles would hide its faults."""
    states, places, targets = reading.states[places >= 0], places[places >= 0], reader.articles.descriptions
    overlap, _, tops = description_scores(lambda rows: head_words(reader.student, states[rows]), targets, places)
    constant = constant_scores(targets, places, len(reader.vocabulary))[0].mean()
    alike = share_alike(tops)
    faults = []
    if not overlap.mean() >= constant + LEAST_GAIN:
        faults.append(f"its top-10 overlap of {overlap.mean():.3f} does not beat one constant answer's {constant:.3f}")
    if alike > MOST_ALIKE:
        faults.append(f"it gives {alike:.0%} of spans the same answer")
    return {"overlap": float(overlap.mean()), "constant": float(constant), "alike": alike, "faults": faults}


def share_alike(tops: np.ndarray) -> float:
    """The share of spans that have the commonest set of top tokens."""
    return float(np.unique(np.sort(tops), axis=0, return_counts=True)[1].max() / len(tops))
