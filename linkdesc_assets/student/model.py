"""The student: an encoder, span pooling, a description head and a span vector."""

from collections.abc import Sequence
from itertools import accumulate
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
import torch
from safetensors import safe_open
from safetensors.torch import load_file, save_file
from tokenizers import Tokenizer, normalizers
from torch import Tensor, nn
from torch.nn import functional

from linkdesc_assets.hardware import Shrinking, split
from linkdesc_assets.packing import encode
from linkdesc_assets.pretrained import Pretrained, head_parts, load_encoder, load_masked_lm
from linkdesc_assets.spans import Marked
from linkdesc_assets.tokens import Tokens, TokenSpan, token_limit


class Pooled(NamedTuple):
    """For each span: its pooled state, and the mean state of all the tokens that were read with it."""

    span: Tensor
    context: Tensor


class Request(NamedTuple):
    """Tokens to read, and the runs of them whose mean states are wanted."""

    ids: list[int]
    runs: list[range]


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


class Student(nn.Module):
    def __init__(self, body: Any, tokenizer: Tokenizer, heads: Heads, pooling: str) -> None:
        super().__init__()
        self.body, self.heads, self.pooling = body, heads, pooling
        self.tokens = Tokens(tokenizer, token_limit(body.config))
        self.shrinking = Shrinking()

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
        backend = tokenizer.backend_tokenizer
        backend.normalizer = normalizers.Sequence([normalizers.NFC(), *filter(None, [backend.normalizer])])
        return cls(network.base_model, backend, heads, pooling)

    @classmethod
    def load(cls, folder: Path, device: torch.device, dtype: torch.dtype) -> Self:
        weights = load_file(folder / "heads.safetensors")
        vocabulary, width = weights["decoder.weight"].shape
        heads = Heads(width, vocabulary, linear="dense.weight" not in weights)
        heads.load_state_dict(weights)
        with safe_open(folder / "heads.safetensors", "pt") as file:
            pooling = file.metadata()["pooling"]
        tokenizer = Tokenizer.from_file(str(folder / "encoder" / "tokenizer.json"))
        return cls(load_encoder(folder / "encoder", dtype), tokenizer, heads, pooling).to(device).eval()

    def save(self, folder: Path) -> None:
        self.body.save_pretrained(folder / "encoder")
        self.tokens.tokenizer.save(str(folder / "encoder" / "tokenizer.json"), pretty=False)
        save_file(self.heads.state_dict(), folder / "heads.safetensors", {"pooling": self.pooling})

    @property
    def device(self) -> torch.device:
        return self.heads.decoder.weight.device

    @property
    def encoder(self) -> Any:
        return self.body.encoder if self.body.config.is_encoder_decoder else self.body

    def run_of(self, span: TokenSpan) -> range:
        """The tokens that stand for a span."""
        return range(span.first, span.first + 1 if self.pooling == "first" else span.last)

    def forward(self, texts: Sequence[Marked], layers: Sequence[int] = ()) -> Pooled:
        """Pool every span of the texts, in order: from the last layer, or from each of `layers` side by side."""
        requests, rows, done = [], [], 0
        for ids, spans in self.tokens.windows(texts):
            requests.append(Request(ids, [range(1, len(ids) - 1), *map(self.run_of, spans)]))
            rows += [(span.place, done + 1 + number, done) for number, span in enumerate(spans)]
            done += 1 + len(spans)
        means = self.shrinking.fit(
            lambda pieces: torch.cat([self.means(part, layers) for part in split(requests, pieces)]), len(requests)
        )
        return Pooled(*means[torch.tensor(sorted(rows), device=self.device).T[1:]])

    def means(self, requests: Sequence[Request], layers: Sequence[int] = ()) -> Tensor:
        """A row for each run, in order."""
        firsts = [0, *accumulate(len(request.runs) for request in requests)]
        parts, rows = [], list[int]()
        for states, starts in encode(self.encoder, [request.ids for request in requests], layers):
            runs = [(start, run) for index, start in starts for run in requests[index].runs]
            tokens = torch.tensor([start + token for start, run in runs for token in run], device=self.device)
            offsets = torch.tensor([0, *accumulate(len(run) for _, run in runs[:-1])], device=self.device)
            parts.append(functional.embedding_bag(tokens, states.float(), offsets, mode="mean"))
            rows += [row for index, _ in starts for row in range(firsts[index], firsts[index + 1])]
        return torch.cat(parts)[torch.from_numpy(np.argsort(rows)).to(self.device)]
