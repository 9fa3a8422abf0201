"""The losses. Each is a mean over spans."""

import torch
from torch import Tensor
from torch.nn import functional

SHARPNESS = 14.0  # cosines times this are logits


def kl(logits: Tensor, indices: Tensor, target: Tensor) -> Tensor:
    """KL from a sparse target to the prediction, for each span. `target` sums to 1, and is 0 where it is padding."""
    predicted = logits.float().log_softmax(-1).gather(1, indices)
    return (torch.xlogy(target, target) - target * predicted).sum(1)


def contrastive(vectors: Tensor, items: Tensor) -> Tensor:
    """Pull together the spans of one item, against the batch's other spans. Spans with no partner count as those."""
    own = torch.eye(len(items), dtype=torch.bool, device=items.device)
    partners = (items[:, None] == items) & ~own
    logits = vectors @ vectors.T * SHARPNESS
    against = logits.masked_fill(partners | own, -1e4).logsumexp(1, keepdim=True)
    losses = (functional.softplus(against - logits) * partners).sum(1) / partners.sum(1).clamp(min=1)
    return losses.sum() / partners.any(1).sum().clamp(min=1)


class Memory:
    """A running mean vector for each concept, so that a span competes with all of them and not only its batch."""

    def __init__(self, concepts: int, width: int, device: torch.device) -> None:
        self.vectors = torch.zeros(concepts, width, device=device)

    def loss(self, vectors: Tensor, concepts: Tensor) -> Tensor:
        seen = self.vectors[:, 0] != 0
        logits = (vectors @ self.vectors.T * SHARPNESS).masked_fill(~seen, -1e4)
        losses = functional.cross_entropy(logits, concepts, reduction="none")
        return (losses * seen[concepts]).sum() / seen[concepts].sum().clamp(min=1)

    def update(self, vectors: Tensor, concepts: Tensor) -> None:
        self.vectors.index_add_(0, concepts, vectors.detach(), alpha=0.6)
        self.vectors[concepts] = functional.normalize(self.vectors[concepts])
