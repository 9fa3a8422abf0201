"""The student: an encoder, span pooling, a description head and a span vector."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
import torch
from safetensors.torch import save_file
from tokenizers import Tokenizer
from torch import Tensor, nn
from torch.nn import functional

from linkdesc_assets.model.encoder.base import Encoder, Request
from linkdesc_assets.model.encoder.loading import composing, encoder_of, load_encoder, load_tokenizer, save_encoder
from linkdesc_assets.model.encoder.weights import Weights
from linkdesc_assets.model.hardware import OomBatchSplitter, send, split
from linkdesc_assets.model.pretrained import Pretrained, head_parts, load_masked_lm
from linkdesc_assets.model.tokens import Tokens, TokenSpan
from linkdesc_assets.text.spans import Marked


class Pooled(NamedTuple):
    """For each span: its pooled state, and if asked for the mean state of all the tokens that were read with it."""

    span: Tensor
    context: Tensor


class Heads(nn.Module):
    """A `linear` head gives a span the mean of its tokens' logits."""

    def __init__(self, width: int, vocabulary: int, linear: bool) -> None:
        super().__init__()
        self.width, self.linear = width, linear
        if not linear:
            self.dense, self.norm = nn.Linear(width, width), nn.LayerNorm(width)
        self.decoder = nn.Linear(width, vocabulary)
        # A few of an encoder's dimensions dwarf the rest, and would decide every cosine.
        self.standardize = nn.BatchNorm1d(width, affine=False, momentum=0.05)

    def logits(self, states: Tensor) -> Tensor:
        return self.decoder(states if self.linear else self.norm(functional.gelu(self.dense(states))))

    def vectors(self, states: Tensor) -> Tensor:
        return functional.normalize(self.standardize(states))


class Student:
    def __init__(self, encoder: Encoder, tokenizer: Tokenizer, heads: Heads, pooling: str) -> None:
        self.encoder, self.heads, self.pooling = encoder, heads, pooling
        self.tokens = Tokens(tokenizer, encoder.limit)
        self.shrinking = OomBatchSplitter()

    @classmethod
    def start(cls, backbone: Pretrained, tokens: Sequence[str], background: np.ndarray, pooling: str = "mean") -> Self:
        """An untrained student. Its head is the backbone's own, cut down to the descriptions' `tokens`."""
        network, tokenizer = load_masked_lm(backbone)
        dense, norm, decoder = head_parts(network)
        width = network.config.hidden_size
        fits = decoder.in_features == width
        heads = Heads(width, len(tokens), linear=pooling == "tokens" or dense is None or not fits)
        if not heads.linear:
            heads.dense, heads.norm = dense, norm
        known = tokenizer.get_vocab()
        rows = [
            [known[token]] if token in known else tokenizer.encode(f" {token.lstrip('▁Ġ#')}", add_special_tokens=False)
            for token in tokens
        ]
        with torch.no_grad():
            weight = torch.stack([decoder.weight[row or [0]].mean(0) for row in rows])
            # Damped, since the head starts out sure of the span's own token, which is not its description.
            heads.decoder.weight[:] = (weight - weight.mean(0)) * 0.25 if fits else 0
            heads.decoder.bias.copy_(torch.tensor(background).log())
        return cls(encoder_of(network.base_model), composing(tokenizer), heads, pooling)

    @classmethod
    def load(cls, folder: Path, device: torch.device, precision: str) -> Self:
        file = Weights(folder / "heads.safetensors")
        weights = dict(file)
        vocabulary, width = weights["decoder.weight"].shape
        with torch.device("meta"):
            heads = Heads(width, vocabulary, linear="dense.weight" not in weights)
        heads.load_state_dict(weights, assign=True)
        student = cls(load_encoder(folder), load_tokenizer(folder), heads.float(), file.metadata["pooling"])
        return student.place(device, precision)

    def place(self, device: torch.device, precision: str) -> Self:
        """Get ready to read."""
        self.encoder.place(device, precision)
        self.heads.to(device).requires_grad_(False).eval()
        return self

    def save(self, folder: Path) -> None:
        save_encoder(self.encoder, self.tokens.tokenizer, folder)
        save_file(self.heads.state_dict(), folder / "heads.safetensors", {"pooling": self.pooling})

    @property
    def device(self) -> torch.device:
        return self.heads.decoder.weight.device

    def run_of(self, span: TokenSpan) -> range:
        """The tokens that stand for a span."""
        return range(span.first, span.first + 1 if self.pooling == "first" else span.last)

    def __call__(self, texts: Sequence[Marked], layers: Sequence[int] = (), *, contexts: bool = False) -> Pooled:
        """Pool every span of the texts, in order: from the last layer, or from each of `layers` side by side."""
        requests, rows, done = [], [], 0
        for ids, spans in self.tokens.windows(texts):
            runs = [*map(self.run_of, spans), *[range(1, len(ids) - 1)] * contexts]
            requests.append(Request(ids, runs))
            rows += [(span.number, done + number, done + len(runs) - 1) for number, span in enumerate(spans)]
            done += len(runs)
        means = self.shrinking.fit(
            lambda pieces: torch.cat([self.encoder.means(part, layers) for part in split(requests, pieces)]),
            len(requests),
        )
        _, own, around = send(np.array(sorted(rows)), self.device).T
        return Pooled(means[own], means[around] if contexts else means.new_zeros(len(own), 0))
