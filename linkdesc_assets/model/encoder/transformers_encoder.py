"""Any other encoder, run by transformers."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from linkdesc_assets.model.encoder.base import Encoder
from linkdesc_assets.model.encoder.packing import SEGMENT, SEQUENCE, TOKEN, Batch, pad


class TransformersEncoder(Encoder):
    """Wraps a transformers model with no head. Of an encoder-decoder, only the encoder runs."""

    def __init__(self, body: Any) -> None:
        super().__init__(body.config.to_dict(), body.config.hidden_size)
        body.pooler = None
        self.body = body.eval().requires_grad_(False)
        self.reader = body.encoder if body.config.is_encoder_decoder else body
        self.layers = next(module for module in self.reader.modules() if isinstance(module, nn.ModuleList))

    def batches(self, lengths: Sequence[int], budget: int) -> Iterator[Batch]:
        """Return batches with one sequence to a row."""
        return pad(lengths, budget // 2)  # smaller batches hold more alike lengths

    def forward(self, slots: Tensor, wanted: Tensor, layers: Sequence[int]) -> Tensor:
        """Return the states of the `wanted` slots of one batch."""
        inputs = {"input_ids": slots[TOKEN].long(), "attention_mask": (slots[SEQUENCE] > 0).long()}
        inputs |= {} if self.separator is None else {"token_type_ids": slots[SEGMENT].long()}
        output = self.reader(**inputs, output_hidden_states=bool(layers))
        states = [output.hidden_states[layer] for layer in layers] or [output.last_hidden_state]
        return torch.cat([layer_states.flatten(0, 1)[wanted] for layer_states in states], 1)

    def save(self, folder: Path) -> None:
        """Write the model as transformers does."""
        self.body.save_pretrained(folder)
