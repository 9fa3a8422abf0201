"""The student: an encoder, span pooling, a description head and a span vector."""

from collections.abc import Sequence
from itertools import accumulate
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
import torch
from safetensors.torch import load_file, save_file
from tokenizers import Tokenizer, normalizers
from torch import Tensor, nn
from torch.nn import functional

from linkdesc_assets.packing import encode
from linkdesc_assets.pretrained import Pretrained, head_parts, load_encoder, load_masked_lm
from linkdesc_assets.spans import Marked
from linkdesc_assets.tokens import Tokens, token_limit


class Pooled(NamedTuple):
    """For each span: the mean state of its tokens, and of all the tokens that were read with it."""

    span: Tensor
    context: Tensor


class Heads(nn.Module):
    def __init__(self, width: int, vocabulary: int) -> None:
        super().__init__()
        self.dense = nn.Linear(width, width)
        self.norm = nn.LayerNorm(width)
        self.decoder = nn.Linear(width, vocabulary)
        # A few of an encoder's dimensions dwarf the rest, and would decide every cosine.
        self.standardize = nn.BatchNorm1d(width, affine=False, momentum=0.05)

    def logits(self, states: Tensor) -> Tensor:
        return self.decoder(self.norm(functional.gelu(self.dense(states))))

    def vectors(self, states: Tensor) -> Tensor:
        return functional.normalize(self.standardize(states))


class Student(nn.Module):
    def __init__(self, body: Any, tokenizer: Tokenizer, heads: Heads) -> None:
        super().__init__()
        self.body = body
        self.heads = heads
        self.tokens = Tokens(tokenizer, token_limit(body.config))

    @classmethod
    def start(cls, backbone: Pretrained, tokens: Sequence[str], background: np.ndarray) -> Self:
        """An untrained student. Its head is the backbone's own, cut down to the descriptions' `tokens`."""
        network, tokenizer = load_masked_lm(backbone)
        dense, norm, decoder = head_parts(network)
        heads = Heads(dense.in_features, len(tokens))
        heads.dense, heads.norm = dense, norm
        known = tokenizer.get_vocab()
        rows = [
            [known[token]] if token in known else tokenizer.encode(f" {token.lstrip('▁Ġ#')}", add_special_tokens=False)
            for token in tokens
        ]
        with torch.no_grad():
            weight = torch.stack([decoder.weight[row or [0]].mean(0) for row in rows])
            # Damped, since the head starts out sure of the span's own token, which is not its description.
            heads.decoder.weight.copy_((weight - weight.mean(0)) * 0.25)
            heads.decoder.bias.copy_(torch.tensor(background).log())
        backend = tokenizer.backend_tokenizer
        backend.normalizer = normalizers.Sequence([normalizers.NFC(), *filter(None, [backend.normalizer])])
        return cls(network.base_model, backend, heads)

    @classmethod
    def load(cls, folder: Path, device: torch.device, dtype: torch.dtype) -> Self:
        weights = load_file(folder / "heads.safetensors")
        heads = Heads(*reversed(weights["decoder.weight"].shape))
        heads.load_state_dict(weights)
        body = load_encoder(folder / "encoder", dtype)
        return cls(body, Tokenizer.from_file(str(folder / "encoder" / "tokenizer.json")), heads).to(device).eval()

    def save(self, folder: Path) -> None:
        self.body.save_pretrained(folder / "encoder")
        self.tokens.tokenizer.save(str(folder / "encoder" / "tokenizer.json"), pretty=False)
        save_file(self.heads.state_dict(), folder / "heads.safetensors")

    @property
    def device(self) -> torch.device:
        return self.heads.decoder.weight.device

    def forward(self, texts: Sequence[Marked], layers: Sequence[int] = ()) -> Pooled:
        """Pool every span of the texts, in order: from the last layer, or from each of `layers` side by side."""
        windows = self.tokens.windows(texts)
        spans, contexts, places = [], [], []
        for states, starts in encode(self.body, [window.ids for window in windows], layers):
            own = [(row, start, span) for row, (index, start) in enumerate(starts) for span in windows[index].spans]
            ranges = [range(start + span.first, start + span.last) for _, start, span in own]
            ranges += [range(start + 1, start + len(windows[index].ids) - 1) for index, start in starts]
            means = self._means(states.float(), ranges)
            spans.append(means[: len(own)])
            contexts.append(means[len(own) :][[row for row, _, _ in own]])
            places += [span.place for _, _, span in own]
        order = torch.from_numpy(np.argsort(places)).to(self.device)
        return Pooled(torch.cat(spans)[order], torch.cat(contexts)[order])

    def _means(self, states: Tensor, ranges: list[range]) -> Tensor:
        tokens = torch.tensor([token for own in ranges for token in own], device=self.device)
        offsets = torch.tensor([0, *accumulate(map(len, ranges[:-1]))], device=self.device)
        return functional.embedding_bag(tokens, states, offsets, mode="mean")
