"""Running an encoder on sequences of any lengths, with next to no padding.

Sequences are sorted by length and packed end to end into rows. Each attends only to itself and has its
own positions, so its states are those it would have alone. An encoder that takes no positions gets one to a row.
"""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import torch

LEAST_WIDTH = 64  # attention costs more in wider rows, and narrower ones fill badly
TOKENS_A_BATCH = {"cpu": 2560, "cuda": 65_536}
PACKABLE = {"bert", "camembert", "distilbert", "roberta", "xlm-roberta"}


def pack(lengths: Sequence[int], budget: int) -> Iterator[list[list[int]]]:
    """Batches of about `budget` tokens, as rows of indices. A row keeps taking the longest sequence that fits."""
    waiting: dict[int, list[int]] = {}
    for index, length in enumerate(lengths):
        waiting.setdefault(length, []).append(index)
    sizes = sorted(waiting)
    while sizes:
        width = max(LEAST_WIDTH, sizes[-1])
        rows: list[list[int]] = []
        while sizes and len(rows) * width < budget:
            row, room = [], width
            while fitting := bisect_right(sizes, room):
                size = sizes[fitting - 1]
                row.append(waiting[size].pop())
                room -= size
                if not waiting[size]:
                    del sizes[fitting - 1]
            rows.append(row)
        yield rows


def pad(lengths: Sequence[int], budget: int) -> Iterator[list[list[int]]]:
    """Batches as `pack` gives them, with one sequence to a row."""
    order = sorted(range(len(lengths)), key=lengths.__getitem__, reverse=True)
    first = 0
    while first < len(order):
        rows = -(-budget // lengths[order[first]])
        yield [[index] for index in order[first : first + rows]]
        first += rows


def encode(
    encoder: Any, sequences: Sequence[Sequence[int]], layers: Sequence[int] = ()
) -> Iterator[tuple[torch.Tensor, list[tuple[int, int]]]]:
    """For each batch: its tokens' states, and the index and first token of each sequence in it.

    The states are the last layer's, or those of `layers` side by side.
    """
    packed, budget = encoder.config.model_type in PACKABLE, TOKENS_A_BATCH[encoder.device.type]
    first_position = getattr(encoder.embeddings, "padding_idx", -1) + 1 if packed else 0  # RoBERTa counts from there
    lengths = [len(sequence) for sequence in sequences]
    for batch in pack(lengths, budget) if packed else pad(lengths, budget // 3):
        width = max(sum(len(sequences[index]) for index in row) for row in batch)
        ids, positions, owners = np.zeros((3, len(batch) * width), np.int64)
        starts = []
        for number, row in enumerate(batch):
            start = number * width
            for index in row:
                end = start + len(sequences[index])
                ids[start:end], positions[start:end], owners[start:end] = (
                    sequences[index],
                    range(end - start),
                    index + 1,
                )
                starts.append((index, start))
                start = end
        inputs = torch.from_numpy(np.stack([ids, positions + first_position, owners]).reshape(3, -1, width)).to(
            encoder.device
        )
        if packed:
            layout = {
                "position_ids": inputs[1],
                "attention_mask": (inputs[2, :, :, None] == inputs[2, :, None, :])[:, None],
            }
        else:
            layout = {"attention_mask": (inputs[2] > 0).long()}
        output = encoder(input_ids=inputs[0], output_hidden_states=bool(layers), **layout)
        states = (
            torch.cat([output.hidden_states[layer] for layer in layers], -1) if layers else output.last_hidden_state
        )
        yield states.flatten(0, 1), starts
