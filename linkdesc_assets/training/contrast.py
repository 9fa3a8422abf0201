"""The losses on span vectors. Each is a mean over spans."""

import torch
from torch import Tensor, nn
from torch.nn import functional

SHARPNESS = 14.0  # cosines times this are logits


def contrastive(vectors: Tensor, items: Tensor) -> Tensor:
    """Pull together the spans of one item, against the batch's other spans. Spans with no partner count as those."""
    own = torch.eye(len(items), dtype=torch.bool, device=items.device)
    partners = (items[:, None] == items) & ~own
    logits = vectors @ vectors.T * SHARPNESS
    against = logits.masked_fill(partners | own, -1e4).logsumexp(1, keepdim=True)
    losses = (functional.softplus(against - logits) * partners).sum(1) / partners.sum(1).clamp(min=1)
    return losses.sum() / partners.any(1).sum().clamp(min=1)


class Memory(nn.Module):
    """A running mean vector for each concept, so that a span competes with all of them and not only its batch."""

    vectors: Tensor

    def __init__(self, concepts: int, width: int) -> None:
        super().__init__()
        self.register_buffer("vectors", torch.zeros(concepts, width))

    def loss(self, vectors: Tensor, concepts: Tensor) -> Tensor:
        seen = self.vectors[:, 0] != 0
        logits = (vectors @ self.vectors.T * SHARPNESS).masked_fill(~seen, -1e4)
        losses = functional.cross_entropy(logits, concepts, reduction="none")
        return (losses * seen[concepts]).sum() / seen[concepts].sum().clamp(min=1)

    def update(self, vectors: Tensor, concepts: Tensor) -> None:
        self.vectors.index_add_(0, concepts, vectors.detach(), alpha=0.6)
        self.vectors[concepts] = functional.normalize(self.vectors[concepts])
