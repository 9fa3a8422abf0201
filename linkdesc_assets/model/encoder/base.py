"""What every encoder does: from sequences of tokens to the states that are wanted of them."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
import torch
from torch import Tensor, nn

from linkdesc_assets.model.encoder.kernels import fused_attention
from linkdesc_assets.model.encoder.packing import SLOT_FIELDS, Batch, lay_out, ranges
from linkdesc_assets.model.hardware import dtype_of, send

TOKENS_A_BATCH = {"cpu": 1024, "cuda": 65_536}


class Request(NamedTuple):
    """Holds tokens to encode, and the runs of them whose mean states are wanted."""

    ids: Sequence[int]
    runs: list[range]


class Encoder(nn.Module):
    """An encoder has no dropout: a text is seldom seen twice, and dropout is slow."""

    layers: nn.ModuleList
    separator: int | None = None

    def __init__(self, config: Mapping[str, Any], width: int) -> None:
        super().__init__()
        self.config, self.width = config, width
        self.limit: int = config.get("max_position_embeddings", 514) - 2  # tokens. RoBERTa's positions start at 2

    def batches(self, lengths: Sequence[int], budget: int) -> Iterator[Batch]:
        """Yield batches of about `budget` tokens, for sequences of these lengths."""
        raise NotImplementedError

    def forward(self, slots: Tensor, wanted: Tensor, layers: Sequence[int]) -> Tensor:
        """Return the states of the `wanted` slots of one batch. `slots` is SLOT_FIELDS × rows × width."""
        raise NotImplementedError

    def save(self, folder: Path) -> None:
        """Write a folder that transformers loads."""
        raise NotImplementedError

    def place(self, device: torch.device, precision: str) -> Self:
        """Return the encoder, ready to compute. Weights that require no gradient must not change after this."""
        return self.to(device, dtype_of(precision))

    def read_pairs(self, separator: int) -> None:
        """Take each sequence as two texts with this token between them. BERT's kind has an embedding for each."""
        self.separator = separator if self.config.get("type_vocab_size", 0) > 1 else None

    @property
    def device(self) -> torch.device:
        """Return the device that holds the weights."""
        return next(self.parameters()).device

    def states(
        self, sequences: Sequence[Sequence[int]], wanted: np.ndarray | None = None, layers: Sequence[int] = ()
    ) -> Tensor:
        """Return a row for each token of the sequences, taken end to end, or for the `wanted` indices among those.

        The states are the last layer's, or those of `layers` side by side. The host never waits for the device.
        """
        device = self.device
        batches = self.batches(list(map(len, sequences)), TOKENS_A_BATCH[device.type])
        layout = lay_out(sequences, batches, self.separator)
        token_slots = layout.token_slots if wanted is None else layout.token_slots[wanted]
        wanted_slots, rows = np.unique(token_slots, return_inverse=True)
        slots = send(layout.slots, device)
        wanted_on_device = send(wanted_slots, device)
        parts = []
        start = 0
        with fused_attention():
            for count, width in layout.shapes:
                end = start + count * width
                first, last = np.searchsorted(wanted_slots, [start, end]).tolist()
                batch = slots[:, start:end].view(SLOT_FIELDS, count, width)
                parts.append(self(batch, wanted_on_device[first:last] - start, layers))
                start = end
        return torch.cat(parts).index_select(0, send(rows, device))

    def means(self, requests: Sequence[Request], layers: Sequence[int] = ()) -> Tensor:
        """Return the mean state of each run, in order and in fp32."""
        runs = []
        done = 0
        for ids, token_runs in requests:
            runs += [(done + run.start, len(run)) for run in token_runs]
            done += len(ids)
        starts, lengths = np.array(runs, np.int64).reshape(-1, 2).T
        states = self.states([request.ids for request in requests], ranges(starts, lengths), layers).float()
        run_of_token = send(np.repeat(np.arange(len(runs)), lengths), states.device)
        sums = states.new_zeros(len(runs), states.shape[1]).index_add(0, run_of_token, states)
        return sums / send(lengths.astype(np.float32), states.device)[:, None]
