"""Whether a model has collapsed, judged on validation links."""

import numpy as np

from linkdesc_assets.inference.link_model import EncodedSpans, LinkModel, head_words
from linkdesc_assets.training.metrics import MOST_ALIKE, constant_scores, description_scores, share_alike
from linkdesc_assets.training.records import CollapseInfo

LEAST_GAIN = 0.02  # in top-10 overlap, over the best constant answer


def collapse_check(link_model: LinkModel, encoded: EncodedSpans, concepts: np.ndarray) -> CollapseInfo:
    """Return the head's scores and faults on links to `concepts`. Named articles would hide its faults."""
    states = encoded.states[concepts >= 0]
    concepts = concepts[concepts >= 0]
    targets = link_model.articles.descriptions
    overlap, _, tops = description_scores(lambda rows: head_words(link_model.student, states[rows]), targets, concepts)
    constant = constant_scores(targets, concepts, len(link_model.vocabulary))[0].mean()
    alike = share_alike(tops)
    faults = []
    if not overlap.mean() >= constant + LEAST_GAIN:
        faults.append(f"its top-10 overlap of {overlap.mean():.3f} does not beat one constant answer's {constant:.3f}")
    if alike > MOST_ALIKE:
        faults.append(f"it gives {alike:.0%} of spans the same answer")
    return {"overlap": float(overlap.mean()), "constant": float(constant), "alike": alike, "faults": faults}
