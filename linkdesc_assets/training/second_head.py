"""The second head: the backbone's own masked-language-model head, trained beside the description head."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.utils.checkpoint import checkpoint

from linkdesc_assets.model.hardware import dtype_of
from linkdesc_assets.model.pretrained import Pretrained, head_parts, load_masked_lm
from linkdesc_assets.model.tokens import Window

MASKED_SHARE = 0.15
TOKENS_AT_ONCE = 384  # each has a quarter of a million logits


class SecondHead(nn.Module):
    weight: Tensor
    bias: Tensor

    def __init__(self, backbone: Pretrained, precision: str) -> None:
        super().__init__()
        network, tokenizer = load_masked_lm(backbone)
        dense, norm, decoder = head_parts(network)
        self.transform = nn.Sequential(*([] if dense is None else [dense, nn.GELU(), norm]))
        self.mask_id = tokenizer.mask_token_id
        # The projection is the embeddings, which do not learn. Centred, its logits are small enough for bf16.
        weight = (decoder.weight - decoder.weight.mean(0)).detach()
        bias = torch.zeros(len(weight)) if decoder.bias is None else decoder.bias.detach().clone()
        self.register_buffer("weight", weight.to(dtype_of(precision)), persistent=False)
        self.register_buffer("bias", bias, persistent=False)

    def hide(self, window: Window, rng: np.random.Generator) -> tuple[list[int], list[int]]:
        """Return the window's tokens with some masked, and the indices of those. No labelled span loses a token."""
        hidden = rng.random(len(window.ids)) < MASKED_SHARE
        hidden[[0, -1]] = False
        for span in window.spans:
            hidden[span.first : span.last] = False
        return np.where(hidden, self.mask_id, window.ids).tolist(), np.flatnonzero(hidden).tolist()

    def forward(self, states: Tensor, tokens: Tensor) -> Tensor:
        """Return the mean cross-entropy of the hidden tokens."""
        if len(tokens) <= TOKENS_AT_ONCE:
            return self._entropy(states, tokens) / max(len(tokens), 1)
        parts = zip(states.split(TOKENS_AT_ONCE), tokens.split(TOKENS_AT_ONCE), strict=True)
        return torch.stack([checkpoint(self._entropy, *part, use_reentrant=False) for part in parts]).sum() / len(
            tokens
        )

    def _entropy(self, states: Tensor, tokens: Tensor) -> Tensor:
        logits = functional.linear(self.transform(states).to(self.weight.dtype), self.weight) + self.bias
        return functional.cross_entropy(logits, tokens, reduction="sum")
