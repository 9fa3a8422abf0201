"""Encoders of BERT's kind, RoBERTa's among them, from transformers' weights and without importing it.

Beside transformers' own, it packs sequences, multiplies by the three attention matrices at once, uses fast kernels
where weights are fixed, and finishes the last layer only for the tokens that are wanted.
"""

import json
import math
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from safetensors.torch import save_file
from torch import Tensor, nn
from torch.nn import functional

from linkdesc_assets.model.encoder.base import Encoder
from linkdesc_assets.model.encoder.kernels import Dense, attend
from linkdesc_assets.model.encoder.packing import SEQUENCE, Batch, pack

# Each part of a layer, and transformers' names for the weights that it holds.
_PARTS = {
    "qkv": ["attention.self.query", "attention.self.key", "attention.self.value"],
    "attention_output": ["attention.output.dense"],
    "attention_norm": ["attention.output.LayerNorm"],
    "up": ["intermediate.dense"],
    "down": ["output.dense"],
    "output_norm": ["output.LayerNorm"],
}
_TABLES = ("word", "position", "token_type")
_WORD_TABLE = "embeddings.word_embeddings.weight"
_LARGEST_FP32_TABLE = 2**28  # weights. A larger one, such as LaBSE's, would be most of a loaded model's memory
_MASK_ALIGNMENT = 8  # the GPU's kernel needs each row of the mask to start at a multiple of this
# The random input that int8 is calibrated on: sequences × tokens, from the start of the vocabulary.
_SAMPLE_SHAPE = (8, 32)
_SAMPLE_VOCABULARY = 20_000


def is_bert(config: Mapping[str, Any]) -> bool:
    """Return whether `Bert` can run the model that has this transformers config."""
    return (
        config["model_type"] in ("bert", "camembert", "roberta", "xlm-roberta")
        and config.get("hidden_act", "gelu") == "gelu"
        and not config.get("is_decoder")
    )


def _part(weights: Mapping[str, Tensor], names: Sequence[str], epsilon: float) -> Any:
    """Return the linear layer or layer norm that holds the weights of these names, concatenated."""
    found = [[weights[f"{name}.{kind}"] for name in names] for kind in ("weight", "bias")]
    weight, bias = (nn.Parameter(torch.cat(tensors) if len(tensors) > 1 else tensors[0], False) for tensors in found)
    if weight.dim() == 2:
        return Dense(weight, bias, gelu=names[0].endswith("intermediate.dense"))
    norm = nn.LayerNorm(len(weight), epsilon)
    norm.weight, norm.bias = weight, bias
    return norm


class Layer(nn.Module):
    """A layer is self-attention and then a feed-forward network, each with a residual and a layer norm."""

    def __init__(self, weights: Mapping[str, Tensor], number: int, config: Mapping[str, Any]) -> None:
        super().__init__()
        self.heads = config["num_attention_heads"]
        self.qkv, self.attention_output, self.attention_norm, self.up, self.down, self.output_norm = (
            _part(weights, [f"encoder.layer.{number}.{name}" for name in names], config["layer_norm_eps"])
            for names in _PARTS.values()
        )

    def forward(self, states: Tensor, mask: Tensor, wanted: Tensor | None) -> Tensor:
        """Return the next states of all the slots, or of the `wanted` ones."""
        qkv = self.qkv(states).view(len(mask), mask.shape[-1], 3, self.heads, -1)
        attended = attend(qkv, mask).reshape(states.shape)
        if wanted is not None:
            states, attended = states.index_select(0, wanted), attended.index_select(0, wanted)
        states = self.attention_norm(self.attention_output(attended).add_(states))
        return self.output_norm(self.down(self.up(states)).add_(states))


class Bert(Encoder):
    """A `read_only` encoder keeps its weights only in the form that it multiplies by, and so cannot be saved."""

    def __init__(self, config: Mapping[str, Any], weights: Mapping[str, Tensor], read_only: bool = False) -> None:
        super().__init__(config, config["hidden_size"])
        self.read_only = read_only
        self.first_position = 0 if config["model_type"] == "bert" else config["pad_token_id"] + 1
        self.word, self.position, self.token_type = (
            nn.Parameter(weights[f"embeddings.{table}_embeddings.weight"], False) for table in _TABLES
        )
        self.norm = _part(weights, ["embeddings.LayerNorm"], config["layer_norm_eps"])
        self.layers = nn.ModuleList(Layer(weights, number, config) for number in range(config["num_hidden_layers"]))

    def batches(self, lengths: Sequence[int], budget: int) -> Iterator[Batch]:
        """Return batches with several sequences packed into each row."""
        return pack(lengths, budget)

    def forward(self, slots: Tensor, wanted: Tensor, layers: Sequence[int]) -> Tensor:
        """Return the states of the `wanted` slots of one batch. Each sequence attends only to itself."""
        ids, positions, _, segments = slots.flatten(1)
        states = functional.embedding(positions + self.first_position, self.position)
        states += functional.embedding(ids, self.word).to(states)
        states = self.norm(states.add_(functional.embedding(segments, self.token_type)))
        sequences = slots[SEQUENCE]
        rows, width = sequences.shape
        mask = states.new_zeros(rows, 1, width, math.ceil(width / _MASK_ALIGNMENT) * _MASK_ALIGNMENT)[..., :width]
        mask.masked_fill_((sequences[:, :, None] != sequences[:, None, :])[:, None], -torch.inf)
        last = max(layers, default=len(self.layers))
        kept = []
        for number, layer in enumerate(self.layers[:last], 1):
            states = layer(states, mask, wanted if number == last else None)
            if number in layers and number < last:
                kept.append(states.index_select(0, wanted))
        return torch.cat([*kept, states], 1) if kept else states

    def place(self, device: torch.device, precision: str) -> Self:
        """Return the encoder on the device, with its fixed linear layers packed or quantized."""
        if device.type == "cpu":  # only rows are read from the largest table, so it is not converted
            word, self.word = self.word, nn.Parameter(self.word[:0], False)
        super().place(device, precision)
        if device.type == "cpu":
            self.word = word
        fixed = [part for part in self.modules() if isinstance(part, Dense) and not part.weight.requires_grad]
        keep = not self.read_only
        if precision != "int8":
            for part in fixed:
                part.pack(keep)
            return self
        # Which channels are large hardly depends on the text, so any tokens show it.
        sample = np.random.default_rng(0).integers(min(len(self.word), _SAMPLE_VOCABULARY), size=_SAMPLE_SHAPE)
        hooks = [part.register_forward_hook(lambda part, inputs, _: part.quantize(inputs[0], keep)) for part in fixed]
        with torch.no_grad():
            self.states(sample.tolist())
        for hook in hooks:
            hook.remove()
        return self

    def save(self, folder: Path) -> None:
        """Write the weights under transformers' names, and the config."""
        weights = {f"embeddings.{table}_embeddings.weight": getattr(self, table) for table in _TABLES}
        parts = [(self.norm, ["embeddings.LayerNorm"])] + [
            (layer.get_submodule(part), [f"encoder.layer.{number}.{name}" for name in names])
            for number, layer in enumerate(self.layers)
            for part, names in _PARTS.items()
        ]
        for part, names in parts:
            for kind, parameter in part.named_parameters():
                weights |= {
                    f"{name}.{kind}": chunk for name, chunk in zip(names, parameter.chunk(len(names)), strict=True)
                }
        folder.mkdir(parents=True, exist_ok=True)
        dtype = self.norm.weight.dtype
        copies = {name: weight.detach().to("cpu", dtype, copy=True) for name, weight in weights.items()}
        if self.word.numel() > _LARGEST_FP32_TABLE:
            copies[_WORD_TABLE] = copies[_WORD_TABLE].bfloat16()
        save_file(copies, folder / "model.safetensors", {"format": "pt"})
        config = {**self.config, "architectures": None, "dtype": str(dtype).removeprefix("torch.")}
        (folder / "config.json").write_text(json.dumps(config, indent=1), "utf-8")
