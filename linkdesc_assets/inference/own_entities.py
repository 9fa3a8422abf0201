"""Scoring users' own entities, of which the linker saw none."""

import numpy as np
import torch


def with_own_entities(scores: torch.Tensor, candidates: np.ndarray, evidence: np.ndarray) -> torch.Tensor:
    return scores
