"""The device, the precision to compute in, and fitting work into the device's memory."""

import sys
from collections.abc import Callable, Sequence
from typing import TypeVar

import torch

from linkdesc_assets.errors import LinkdescError

T = TypeVar("T")


def pick_device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def pick_dtype(precision: str, device: torch.device) -> torch.dtype:
    """For "auto": bf16 where the hardware has instructions for it. Emulated, it is slower than fp32."""
    if precision not in ("auto", "bf16", "fp32"):
        raise LinkdescError(f"the precision {precision!r} is not one of auto, bf16 and fp32")
    if precision == "auto":
        if device.type == "cuda":
            native = torch.cuda.is_bf16_supported(including_emulation=False)
        else:
            native = any(map(torch.cpu.get_capabilities().get, ("avx512_bf16", "amx_bf16")))
        precision = "bf16" if native else "fp32"
    return torch.bfloat16 if precision == "bf16" else torch.float32


def split(items: Sequence[T], pieces: int) -> list[Sequence[T]]:
    """At most `pieces` runs of the items, about as long as each other, and none empty."""
    pieces = min(pieces, len(items))
    return [items[len(items) * piece // pieces : len(items) * (piece + 1) // pieces] for piece in range(pieces)]


class Shrinking:
    """Work that is done in twice as many pieces, from then on, each time that the GPU's memory runs out."""

    def __init__(self) -> None:
        self.pieces = 1

    def fit(self, work: Callable[[int], T], items: int) -> T:
        """`work(pieces)`, on so many items."""
        while True:
            try:
                return work(self.pieces)
            except torch.OutOfMemoryError:
                if self.pieces >= items:
                    raise LinkdescError("the GPU's memory is too small for even one text at a time") from None
            self.pieces *= 2
            print(f"Out of GPU memory: going on with 1/{self.pieces} of a batch at a time.", file=sys.stderr)
