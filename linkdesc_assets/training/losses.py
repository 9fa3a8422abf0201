"""The losses on descriptions. Each gives a number for each span, and reads the target where it is sparse."""

from collections.abc import Callable
from functools import partial
from pkgutil import resolve_name
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from linkdesc_assets.settings.components import LOSSES

LEAST_DEVIATION = 0.02
NEGATIVES = 100


class Target(NamedTuple):
    """A target has each span's description. `mean` sums to 1, and is 0 where it is padding."""

    indices: Tensor
    mean: Tensor
    deviation: Tensor


def kl(logits: Tensor, target: Target, temperature: float = 1) -> Tensor:
    """Return KL from the target to the prediction, both softened, times the temperature squared."""
    mean = functional.normalize(target.mean ** (1 / temperature), p=1)
    predicted = (logits / temperature).log_softmax(1).gather(1, target.indices)
    return (torch.xlogy(mean, mean) - mean * predicted).sum(1) * temperature**2


def distance(logits: Tensor, target: Target) -> Tensor:
    """Return the norm of the errors in deviations. The mass outside the description counts, or it would be free."""
    predicted = _on_target(logits.softmax(1), target)
    errors = (predicted - target.mean) / target.deviation.clamp(min=LEAST_DEVIATION)
    return torch.hstack([errors, (1 - predicted.sum(1, keepdim=True)) / LEAST_DEVIATION]).norm(dim=1)


def mse(logits: Tensor, target: Target) -> Tensor:
    """Return squared errors of the probabilities, summed over the whole vocabulary."""
    return logits.softmax(1).scatter_add(1, target.indices, -target.mean).square().sum(1)


def mse_focused(logits: Tensor, target: Target) -> Tensor:
    """Return the squared errors of the probabilities, summed over the description's tokens."""
    return (_on_target(logits.softmax(1), target) - target.mean).square().sum(1)


def mse_negatives(logits: Tensor, target: Target) -> Tensor:
    """Return the squared errors over the description's tokens, and over some random others."""
    others, outside = negatives(target, logits.shape[1])
    return mse_focused(logits, target) + (logits.softmax(1).gather(1, others) * outside).square().sum(1)


def negatives(target: Target, vocabulary: int) -> tuple[Tensor, Tensor]:
    """Return distinct random tokens for each span, and whether each is outside its description, as most are."""
    draws = torch.rand(len(target.mean), vocabulary, device=target.mean.device)
    draws, others = draws.scatter_add_(1, target.indices, -2.0 * (target.mean > 0)).topk(min(NEGATIVES, vocabulary))
    return others, draws >= 0


def bce(logits: Tensor, target: Target) -> Tensor:
    """Return binary cross-entropy on which tokens the description holds, summed over the vocabulary."""
    return functional.softplus(logits).sum(1) - _on_target(logits, target).sum(1)


def any_candidate(logits: Tensor, target: Target) -> Tensor:
    """Return minus the log of the weighted probability of all the target's tokens: any of them may be the right one."""
    weights = target.mean / target.mean.amax(1, keepdim=True)
    return logits.logsumexp(1) - (logits.gather(1, target.indices) + weights.log()).logsumexp(1)


def _on_target(values: Tensor, target: Target) -> Tensor:
    return values.gather(1, target.indices) * (target.mean > 0)


def weighted_loss(name: str, temperature: float) -> Callable[[Tensor, Target], Tensor]:
    """Return a function that gives the sum of a registered loss over the spans, times the loss's weight."""
    entry = LOSSES[name]
    loss = partial(resolve_name(entry.code), **({"temperature": temperature} if entry.takes_temperature else {}))
    return lambda logits, target: entry.weight * loss(logits, target).sum()
