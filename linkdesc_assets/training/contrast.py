"""The losses on span vectors. Each is a mean over spans."""

import torch
from torch import Tensor, nn
from torch.nn import functional

SHARPNESS = 14.0  # cosines times this are logits
MASKED_LOGIT = -1e4
UPDATE_WEIGHT = 0.6  # of a new vector, beside the running one's 1


def contrastive(vectors: Tensor, items: Tensor) -> Tensor:
    """Return the loss that pulls one item's spans together, against the batch's other spans."""
    diagonal = torch.eye(len(items), dtype=torch.bool, device=items.device)
    partners = (items[:, None] == items) & ~diagonal
    logits = vectors @ vectors.T * SHARPNESS
    against = logits.masked_fill(partners | diagonal, MASKED_LOGIT).logsumexp(1, keepdim=True)
    losses = (functional.softplus(against - logits) * partners).sum(1) / partners.sum(1).clamp(min=1)
    return losses.sum() / partners.any(1).sum().clamp(min=1)


class Memory(nn.Module):
    """It keeps a running mean vector for each concept, so that a span competes with more than its batch."""

    vectors: Tensor

    def __init__(self, concepts: int, width: int) -> None:
        super().__init__()
        self.register_buffer("vectors", torch.zeros(concepts, width))

    def loss(self, vectors: Tensor, concepts: Tensor) -> Tensor:
        """Return the cross-entropy of each span's concept, among the concepts seen so far."""
        seen = self.vectors[:, 0] != 0
        logits = (vectors @ self.vectors.T * SHARPNESS).masked_fill(~seen, MASKED_LOGIT)
        losses = functional.cross_entropy(logits, concepts, reduction="none")
        return (losses * seen[concepts]).sum() / seen[concepts].sum().clamp(min=1)

    def update(self, vectors: Tensor, concepts: Tensor) -> None:
        """Move the concepts' vectors towards those of their spans."""
        self.vectors.index_add_(0, concepts, vectors.detach(), alpha=UPDATE_WEIGHT)
        self.vectors[concepts] = functional.normalize(self.vectors[concepts])
