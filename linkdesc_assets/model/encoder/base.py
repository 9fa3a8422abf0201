"""What every encoder does: from sequences of tokens to the states that are wanted of them."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
import torch
from torch import Tensor, nn

from linkdesc_assets.model.encoder.packing import Batch, lay_out, ranges
from linkdesc_assets.model.hardware import dtype_of, send

TOKENS_A_BATCH = {"cpu": 1024, "cuda": 65_536}


class Request(NamedTuple):
    """Tokens to read, and the runs of them whose mean states are wanted."""

    ids: Sequence[int]
    runs: list[range]


class Encoder(nn.Module):
    """It has no dropout: a text is seldom seen twice, and dropout is slow."""

    layers: nn.ModuleList
    separator: int | None = None

    def __init__(self, config: Mapping[str, Any], width: int) -> None:
        super().__init__()
        self.config, self.width = config, width
        self.limit: int = config.get("max_position_embeddings", 514) - 2  # tokens. RoBERTa's positions start at 2

    def batches(self, lengths: Sequence[int], budget: int) -> Iterator[Batch]:
        raise NotImplementedError

    def forward(self, slots: Tensor, wanted: Tensor, layers: Sequence[int]) -> Tensor:
        """The states of the `wanted` slots of one batch, which is 4 × rows × width."""
        raise NotImplementedError

    def save(self, folder: Path) -> None:
        """As a folder that transformers loads."""
        raise NotImplementedError

    def place(self, device: torch.device, precision: str) -> Self:
        """Get ready to compute. Weights that require no gradient must not change after this."""
        return self.to(device, dtype_of(precision))

    def read_pairs(self, separator: int) -> None:
        """Sequences are two texts with this token between them. BERT's kind has an embedding for each of the two."""
        self.separator = separator if self.config.get("type_vocab_size", 0) > 1 else None

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device

    def states(
        self, sequences: Sequence[Sequence[int]], wanted: np.ndarray | None = None, layers: Sequence[int] = ()
    ) -> Tensor:
        """A row for each token of the sequences, taken end to end, or for each of the `wanted` places among those.

        The states are the last layer's, or those of `layers` side by side. The host never waits for the device.
        """
        device = self.device
        layout = lay_out(
            sequences, self.batches(list(map(len, sequences)), TOKENS_A_BATCH[device.type]), self.separator
        )
        picked, rows = np.unique(
            layout.token_slots if wanted is None else layout.token_slots[wanted], return_inverse=True
        )
        slots, picks, parts, start = send(layout.slots, device), send(picked, device), [], 0
        for count, width in layout.shapes:
            first, last = np.searchsorted(picked, [start, end := start + count * width]).tolist()
            parts.append(self(slots[:, start:end].view(4, count, width), picks[first:last] - start, layers))
            start = end
        return torch.cat(parts).index_select(0, send(rows, device))

    def means(self, requests: Sequence[Request], layers: Sequence[int] = ()) -> Tensor:
        """A row in fp32 for each run, in order."""
        runs, done = [], 0
        for ids, own in requests:
            runs += [(done + run.start, len(run)) for run in own]
            done += len(ids)
        starts, lengths = np.array(runs, np.int64).reshape(-1, 2).T
        states = self.states([request.ids for request in requests], ranges(starts, lengths), layers).float()
        owners = send(np.repeat(np.arange(len(runs)), lengths), states.device)
        sums = states.new_zeros(len(runs), states.shape[1]).index_add(0, owners, states)
        return sums / send(lengths.astype(np.float32), states.device)[:, None]
