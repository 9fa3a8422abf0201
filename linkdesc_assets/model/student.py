"""The student: an encoder, span pooling, a description head and a span vector."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
import torch
from safetensors.torch import save_file
from tokenizers import Tokenizer
from torch import Tensor

from linkdesc_assets.model.encoder.base import Encoder, Request
from linkdesc_assets.model.encoder.loading import composing, encoder_of, load_encoder, load_tokenizer, save_encoder
from linkdesc_assets.model.encoder.weights import Weights
from linkdesc_assets.model.hardware import OomBatchSplitter, dtype_of, send, split
from linkdesc_assets.model.heads import BaseHeads, Heads
from linkdesc_assets.model.pretrained import Pretrained, head_parts, load_masked_lm, load_with_tokenizer
from linkdesc_assets.model.sense_heads import SenseHeads
from linkdesc_assets.model.tokens import Tokens, TokenSpan
from linkdesc_assets.text.spans import Marked

# A pretrained head's weights are scaled by this: it starts out sure of the span's token, which is not its description.
HEAD_DAMPING = 0.25


class Pooled(NamedTuple):
    """Holds each span's pooled state, and if asked for the mean state of all the tokens in its window."""

    span: Tensor
    context: Tensor


class Student:
    """Encodes texts and pools their spans, for its heads to describe."""

    def __init__(self, encoder: Encoder, tokenizer: Tokenizer, heads: BaseHeads, pooling: str) -> None:
        self.encoder, self.heads, self.pooling = encoder, heads, pooling
        self.tokens = Tokens(tokenizer, encoder.limit)
        self.splitter = OomBatchSplitter()

    @classmethod
    def start(
        cls,
        backbone: Pretrained,
        tokens: Sequence[str],
        background: np.ndarray,
        pooling: str = "mean",
        depth: float = 1,
    ) -> Self:
        """Return an untrained student. Its head is the backbone's, cut down to the descriptions' `tokens`."""
        network, tokenizer = load_masked_lm(backbone, depth=depth)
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
            heads.decoder.weight[:] = (weight - weight.mean(0)) * HEAD_DAMPING if fits else 0
            heads.decoder.bias.copy_(torch.tensor(background).log())
        return cls(encoder_of(network.base_model), composing(tokenizer), heads, pooling)

    @classmethod
    def of_body(cls, backbone: Pretrained, pooling: str = "mean", depth: float = 1) -> Self:
        """Return the backbone as a student that describes nothing yet. It needs no masked-language-model head."""
        body, tokenizer = load_with_tokenizer(backbone, depth)
        encoder = encoder_of(body)
        return cls(encoder, composing(tokenizer), BaseHeads(encoder.width), pooling)

    @classmethod
    def load(cls, folder: Path, device: torch.device, precision: str) -> Self:
        """Return the student in a model's folder, ready for inference on the device."""
        file = Weights(folder / "heads.safetensors")
        weights = dict(file)
        heads: BaseHeads
        with torch.device("meta"):
            if "senses" in weights:
                width, gloss_channels = weights["topics"].shape
                senses = weights.pop("senses")
                heads = SenseHeads(width, len(senses), senses.shape[1], gloss_channels)
                heads.senses = senses
            else:
                vocabulary, width = weights["decoder.weight"].shape
                heads = Heads(width, vocabulary, linear="dense.weight" not in weights)
        heads.load_state_dict(weights, assign=True)
        student = cls(load_encoder(folder), load_tokenizer(folder), heads, file.metadata["pooling"])
        return student.place(device, precision)

    def place(self, device: torch.device, precision: str) -> Self:
        """Return the student, ready for inference on the device."""
        self.encoder.place(device, precision)
        self.heads.use(dtype_of(precision)).to(device).requires_grad_(False).eval()
        return self

    def save(self, folder: Path) -> None:
        """Write the encoder, the tokenizer and the heads into a model's folder."""
        save_encoder(self.encoder, self.tokens.tokenizer, folder)
        weights = self.heads.state_dict() | dict(self.heads.named_buffers())
        save_file(weights, folder / "heads.safetensors", {"pooling": self.pooling})

    @property
    def device(self) -> torch.device:
        """Return the device that holds the weights."""
        return self.encoder.device

    def run_of(self, span: TokenSpan) -> range:
        """Return the positions of the tokens that are pooled for a span."""
        return range(span.first, span.first + 1 if self.pooling == "first" else span.last)

    def __call__(self, texts: Sequence[Marked], layers: Sequence[int] = (), *, contexts: bool = False) -> Pooled:
        """Return the texts' spans in order, pooled from the last layer, or from each of `layers` side by side."""
        requests = []
        rows = []  # each span's number, and the rows of its mean and its context's among all the runs
        done = 0
        for ids, spans, *_ in self.tokens.windows(texts):
            runs = list(map(self.run_of, spans))
            if contexts:
                runs.append(range(1, len(ids) - 1))  # all but the opening and closing tokens
            requests.append(Request(ids, runs))
            rows += [(span.number, done + index, done + len(runs) - 1) for index, span in enumerate(spans)]
            done += len(runs)
        means = self.splitter.fit(
            lambda pieces: torch.cat([self.encoder.means(part, layers) for part in split(requests, pieces)]),
            len(requests),
        )
        _, span_rows, context_rows = send(np.array(sorted(rows)), self.device).T
        return Pooled(means[span_rows], means[context_rows] if contexts else means.new_zeros(len(span_rows), 0))
