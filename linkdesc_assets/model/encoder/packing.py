"""Laying out sequences of any lengths in batches, with next to no padding.

Sequences are sorted by length and packed end to end into rows. Each attends only to itself and has its
own positions, so its states are those it would have alone. An encoder that takes no positions gets one to a row.
"""

from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np

LEAST_WIDTH = 64  # attention costs more in wider rows, and narrower ones fill badly
Batch = list[list[int]]  # rows of indices of sequences
# A slot is one cell of a batch, and has these fields. Its sequence is counted from 1, and is 0 for padding.
SLOT_FIELDS = 4
TOKEN, POSITION, SEQUENCE, SEGMENT = range(SLOT_FIELDS)


class Layout(NamedTuple):
    """Holds the batches' slots, end to end."""

    slots: np.ndarray  # SLOT_FIELDS × slots
    shapes: list[tuple[int, int]]  # each batch's rows and width
    token_slots: np.ndarray  # the slot of each token of the sequences, taken end to end


def pack(lengths: Sequence[int], budget: int) -> Iterator[Batch]:
    """Yield batches of about `budget` tokens. A row keeps taking the longest sequence that fits."""
    waiting: dict[int, list[int]] = {}
    for index, length in enumerate(lengths):
        waiting.setdefault(length, []).append(index)
    sizes = sorted(waiting)
    while sizes:
        width = max(LEAST_WIDTH, sizes[-1])
        rows: Batch = []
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


def pad(lengths: Sequence[int], budget: int) -> Iterator[Batch]:
    """Yield batches of about `budget` tokens, with one sequence to a row."""
    order = sorted(range(len(lengths)), key=lengths.__getitem__, reverse=True)
    first = 0
    while first < len(order):
        rows = -(-budget // lengths[order[first]])
        yield [[index] for index in order[first : first + rows]]
        first += rows


def lay_out(sequences: Sequence[Sequence[int]], batches: Iterable[Batch], separator: int | None = None) -> Layout:
    """Return the slots of the batches. Tokens after a sequence's first `separator` are in its second segment."""
    lengths = list(map(len, sequences))
    starts = [0] * len(sequences)
    shapes = []
    total = 0
    for batch in batches:
        width = max(sum(map(lengths.__getitem__, row)) for row in batch)
        for row in batch:
            start = total
            for index in row:
                starts[index] = start
                start += lengths[index]
            total += width
        shapes.append((len(batch), width))
    token_slots = ranges(np.array(starts), np.array(lengths))
    slots = np.zeros((SLOT_FIELDS, total), np.int32)
    slots[TOKEN, token_slots] = np.fromiter(chain.from_iterable(sequences), np.int32, len(token_slots))
    slots[POSITION, token_slots] = token_slots - np.repeat(starts, lengths)
    slots[SEQUENCE, token_slots] = np.repeat(np.arange(len(lengths)) + 1, lengths)
    if separator is not None:
        separators_before = np.append(0, np.cumsum(slots[TOKEN] == separator))
        slots[SEGMENT, token_slots] = separators_before[token_slots] > np.repeat(separators_before[starts], lengths)
    return Layout(slots, shapes, token_slots)


def ranges(starts: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """Return the numbers of several ranges, end to end."""
    return np.arange(lengths.sum()) + np.repeat(starts - (np.cumsum(lengths) - lengths), lengths)
