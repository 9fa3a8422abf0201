"""The names of the linker's features. A model stores those that it was fitted on, and any others count for nothing."""

from collections.abc import Sequence

import numpy as np

from linkdesc_assets.inference.keys import KEY_KINDS

SIMILARITIES = ("vector", "description", "spelling")
TOPICS = ("span topic", "context topic", "document topic")  # each one's cosine with a candidate's topic
TITLE_PARTS = ("title among words", "title's head among words", "qualifier among words", "qualified")


def _by_kind(names: Sequence[str], kinds: Sequence[str]) -> list[str]:
    return [f"{name}, {kind}" for name in names for kind in kinds]


FORMAT_1_FEATURES = (
    *SIMILARITIES,
    *(f"{name} gap" for name in SIMILARITIES),  # to the best among the span's candidates
    "log article links",
    *_by_kind(["log alias links", "commonness", "title grade"], KEY_KINDS[:3]),
    *(f"best {name}" for name in SIMILARITIES),
    "mean neighbour cosine",
    *_by_kind(["log anchor links", "log other links", "other title grade"], KEY_KINDS[:3]),
    "log anchor length",
    "has language",
)
FEATURES = (
    *FORMAT_1_FEATURES,
    *_by_kind(["log alias links", "commonness", "log anchor links"], KEY_KINDS[3:]),
    *_by_kind(["title grade"], ["plain", "placed", "trimmed"]),
    *_by_kind(["listed", "senses"], KEY_KINDS),
    *TOPICS,
    "has topic",
    "has document",
    "is concept",
    "is name",
    "wikis",
    "title's added words",
    "added words nearby",
    "several words",
    "all capitals",
    "name",
    "name for a word",
    *TITLE_PARTS,
)


def column(evidence: np.ndarray, name: str) -> np.ndarray:
    """Return one feature of all the candidates."""
    return evidence[..., FEATURES.index(name)]
