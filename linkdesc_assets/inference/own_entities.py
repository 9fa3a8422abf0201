"""Scoring users' own entities. The linker saw none like them, so a rule does it.

An entity is a candidate only by one of its names. Its whole name is enough.
A short form has to read as it did in the entity's sentences: Mercury as a company, and not as a planet.
"""

from functools import partial

import numpy as np
import torch

from linkdesc_assets.inference.aliases import EXACT_TITLE
from linkdesc_assets.inference.articles import FIRST_LOCAL_ITEM
from linkdesc_assets.inference.features import column
from linkdesc_assets.inference.linking import ABSENT_LOGIT

# Each similarity adds to the logit its weight times its distance from the value at which the odds are even.
SIMILARITIES = {"vector": (20, 0.57), "description": (10, 0.26), "vector gap": (10, 0)}
NAME_WEIGHT = 3  # against a named entity, of a span that does not read as a name
WHOLE_NAME, UNIQUE = 8, 1  # for a whole name of several words, and for one that no article has


def with_own_entities(scores: torch.Tensor, candidates: np.ndarray, evidence: np.ndarray) -> torch.Tensor:
    """Return the linker's scores, with those of users' entities set so that the rule gives their probability."""
    feature = partial(column, evidence)
    is_own = candidates >= FIRST_LOCAL_ITEM
    is_named = sum(feature(f"listed, {kind}") for kind in ("plain", "trimmed", "stems")) > 0
    is_spelled = feature("listed, plain") + feature("listed, trimmed") > 0
    is_whole = (feature("title grade, plain") == EXACT_TITLE) | (feature("title grade, trimmed") == EXACT_TITLE)
    is_unique = np.maximum(feature("senses, plain"), feature("senses, trimmed")) + feature("senses, surname") <= 1
    logits = sum(weight * (feature(name) - even) for name, (weight, even) in SIMILARITIES.items())
    logits += NAME_WEIGHT * feature("name").clip(max=0) * feature("is name")
    is_plain_word = feature("is name") * feature("name") < 0
    logits += is_spelled * (WHOLE_NAME * is_whole * feature("several words") + UNIQUE * (is_unique & ~is_plain_word))
    others = scores.masked_fill(torch.from_numpy(is_own | (candidates < 0)), ABSENT_LOGIT)
    rivals = torch.nn.functional.pad(others, (0, 1)).logsumexp(1, keepdim=True)
    return torch.where(torch.from_numpy(is_own & is_named), torch.from_numpy(logits).float() + rivals, others)
