"""From text to padded batches of tokens."""

import re
from collections.abc import Iterator, Sequence

import numpy as np
import torch
from tokenizers import Encoding, Tokenizer


class Tokens:
    """A tokenizer that takes users' text as text: a literal "<mask>" or "</s>" is no special token."""

    def __init__(self, tokenizer: Tokenizer, limit: int) -> None:
        self.tokenizer = tokenizer
        self.limit = limit
        tokenizer.no_padding()
        tokenizer.no_truncation()
        special = [token.content for token in tokenizer.get_added_tokens_decoder().values() if token.special]
        self._special = re.compile("|".join(map(re.escape, special)))

    def defuse(self, text: str) -> str:
        """The text with the first character of each special token blanked, which keeps every offset."""
        return self._special.sub(lambda match: " " + match[0][1:], text)

    def encode(self, texts: Sequence[str]) -> list[Encoding]:
        return self.tokenizer.encode_batch([self.defuse(text) for text in texts])


def token_limit(config: object) -> int:
    """The most tokens that a model reads at once. RoBERTa's positions start at 2."""
    return getattr(config, "max_position_embeddings", 514) - 2


def by_length(lengths: Sequence[int], budget: int) -> Iterator[list[int]]:
    """Batches of indices, longest first, each of at most `budget` tokens with its padding."""
    order = np.argsort(-np.asarray(lengths), kind="stable").tolist()
    start = 0
    while start < len(order):
        size = max(budget // lengths[order[start]], 1)
        yield order[start : start + size]
        start += size


def token_budget(device: torch.device) -> int:
    """Tokens in a batch. On a CPU, small batches stay in the cache and waste little on padding."""
    return 1024 if device.type == "cpu" else 32_768


def pad(rows: Sequence[Sequence[int]], pad_id: int, device: torch.device) -> dict[str, torch.Tensor]:
    lengths = np.array([len(row) for row in rows])
    mask = np.arange(lengths.max()) < lengths[:, None]
    ids = np.full(mask.shape, pad_id)
    ids[mask] = np.concatenate(rows)
    return {"input_ids": torch.from_numpy(ids).to(device), "attention_mask": torch.from_numpy(mask).to(device)}
