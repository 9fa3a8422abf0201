"""The heads on a span's pooled state: its description, and its vector."""

from typing import Self

import torch
from torch import Tensor, nn
from torch.nn import functional

LEAST_SPREAD = 0.1  # of the median channel's


def floored(spreads: Tensor) -> Tensor:
    """Return channels' spreads with none near 0. Dividing by one would blow up the rounding of a constant channel."""
    return spreads.clamp(min=max(LEAST_SPREAD * spreads.median().item(), 1e-6))


class BaseHeads(nn.Module):
    linear = False  # whether it gives a span the mean of its tokens' logits

    def __init__(self, width: int) -> None:
        super().__init__()
        self.width = width
        # A few of an encoder's dimensions dwarf the rest, and would decide every cosine.
        self.standardize = nn.BatchNorm1d(width, affine=False, momentum=0.05)

    def logits(self, states: Tensor) -> Tensor:
        """Return each state's logits over the descriptions' vocabulary."""
        raise NotImplementedError

    def vectors(self, states: Tensor) -> Tensor:
        """Return a unit vector for each state."""
        return functional.normalize(self.standardize(states))

    def use(self, dtype: torch.dtype) -> Self:
        """Return the heads, with any weights that never learn in this type."""
        return self


class Heads(BaseHeads):
    """These heads learn a row of weights for each token of the vocabulary."""

    def __init__(self, width: int, vocabulary: int, linear: bool) -> None:
        super().__init__(width)
        self.linear = linear
        if not linear:
            self.dense, self.norm = nn.Linear(width, width), nn.LayerNorm(width)
        self.decoder = nn.Linear(width, vocabulary)

    def logits(self, states: Tensor) -> Tensor:
        """Return each state's logits over the tokens."""
        return self.decoder(states if self.linear else self.norm(functional.gelu(self.dense(states))))
