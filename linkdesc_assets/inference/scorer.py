"""A small network that turns a few features into a logit. Linking, tagging and finding terms all use it."""

from collections.abc import Callable, Mapping, Sequence
from typing import Self

import numpy as np
import torch
from torch import Tensor, nn

LEAST_STEPS, MOST_STEPS, EPOCHS = 300, 1500, 25
BATCH_SIZE = 256
LEARNING_RATE = 0.01
WIDEST_RANGE = 6  # of a standardized feature
# The cost of a squared weight, in the loss of one row. It keeps a few rows from being learned by heart.
PRIOR, HIDDEN_PRIOR = 0.5, 100


class Scorer(nn.Module):
    """Adds a linear function of the standardized features to one hidden layer, which is absent if `hidden` is 0."""

    mean: Tensor
    scale: Tensor

    def __init__(self, features: int, hidden: int) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(features))
        self.register_buffer("scale", torch.ones(features))
        self.linear = nn.Parameter(torch.zeros(features))
        self.bias = nn.Parameter(torch.zeros(()))
        self.inner = nn.Parameter(
            torch.randn(features, hidden, generator=torch.Generator().manual_seed(0)) / features**0.5
        )
        self.inner_bias = nn.Parameter(torch.zeros(hidden))
        self.outer = nn.Parameter(torch.zeros(hidden))

    def forward(self, features: np.ndarray) -> Tensor:
        """Return a logit for each vector of features along the last axis."""
        inputs = (torch.from_numpy(features).float() - self.mean) / self.scale
        return inputs @ self.linear + self.bias + nn.functional.gelu(inputs @ self.inner + self.inner_bias) @ self.outer

    @classmethod
    def of(cls, weights: Mapping[str, Tensor]) -> Self:
        """Return the scorer that has these saved weights."""
        scorer = cls(*weights["inner"].shape)
        scorer.load_state_dict(dict(weights))
        return scorer.requires_grad_(False)

    def widened(self, columns: Sequence[int], features: int) -> Self:
        """Return a scorer of more features with the same scores. This one's features are its `columns`."""
        weights = dict(self.state_dict())
        for name, absent in {"mean": 0.0, "scale": 1.0, "linear": 0.0, "inner": 0.0}.items():
            wide = weights[name].new_full((features, *weights[name].shape[1:]), absent)
            weights[name] = wide.index_copy(0, torch.tensor(columns), weights[name])
        return self.of(weights)

    @classmethod
    def fit(
        cls,
        features: np.ndarray,
        loss: Callable[[Tensor, np.ndarray], Tensor],
        *,
        hidden: int,
        decay: float = 0.05,
        rate: float = LEARNING_RATE,
    ) -> Self:
        """Return a scorer that minimizes `loss(scores, rows)` over random batches of the features' rows."""
        scorer = cls(features.shape[-1], hidden)
        flat = torch.from_numpy(features).float().flatten(0, -2)
        # The range counts too, or a rare feature would outweigh all others where it occurs.
        deviation = flat.std(0, correction=0).maximum((flat.amax(0) - flat.amin(0)) / WIDEST_RANGE)
        scorer.mean, scorer.scale = flat.mean(0), deviation.where(deviation > 1e-6, 1.0)
        weights = [scorer.linear, scorer.inner, scorer.outer]
        groups: list[dict] = [{"params": weights, "weight_decay": decay}, {"params": [scorer.bias, scorer.inner_bias]}]
        optimizer = torch.optim.AdamW(groups, lr=rate, weight_decay=0, fused=True)
        steps = min(max(EPOCHS * len(features) // BATCH_SIZE, LEAST_STEPS), MOST_STEPS)
        schedule = torch.optim.lr_scheduler.LinearLR(optimizer, start_factor=1, end_factor=0.01, total_iters=steps)
        with torch.enable_grad():
            for rows in np.random.default_rng(0).integers(len(features), size=(steps, BATCH_SIZE)):
                optimizer.zero_grad()
                prior = scorer.linear.square().sum() + HIDDEN_PRIOR * scorer.outer.square().sum()
                (loss(scorer(features[rows]), rows) + PRIOR * prior / len(features)).backward()
                optimizer.step()
                schedule.step()
        return scorer.requires_grad_(False)
