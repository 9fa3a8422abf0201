"""The device, the precision to compute in, and fitting work into the device's memory."""

import sys
from collections.abc import Callable, Sequence
from typing import TypeVar

import numpy as np
import torch

from linkdesc_assets.errors import LinkdescError

T = TypeVar("T")


def pick_device(name: str | None = None) -> torch.device:
    """The one that is named, or else a GPU if there is one."""
    if name:
        return torch.device(name)
    return torch.device("cuda", torch.cuda.current_device()) if torch.cuda.is_available() else torch.device("cpu")


def pick_precision(precision: str, device: torch.device, *, training: bool = False) -> str:
    """For "auto": bf16 where the hardware has instructions for it, else int8 where it has, else fp32.

    Emulated, either is slower than fp32. Nothing trains in int8.
    """
    if precision not in ("auto", "bf16", "int8", "fp32"):
        raise LinkdescError(f"the precision {precision!r} is not one of auto, bf16, int8 and fp32")
    has = dict(torch.cpu.get_capabilities() if device.type == "cpu" else {}).get
    int8 = has("avx512_vnni") or has("avx_vnni")
    if precision == "int8" and not int8:
        raise LinkdescError("the precision int8 needs a CPU with VNNI instructions, and is not for a GPU")
    if precision != "auto":
        return precision
    on_gpu = device.type == "cuda" and torch.cuda.is_bf16_supported(including_emulation=False)
    return "bf16" if on_gpu or has("avx512_bf16") or has("amx_bf16") else "int8" if int8 and not training else "fp32"


def dtype_of(precision: str) -> torch.dtype:
    """Of states and weights. With int8, only the products are in integers."""
    return torch.bfloat16 if precision == "bf16" else torch.float32


def send(values: np.ndarray, device: torch.device) -> torch.Tensor:
    """Copy to the device without waiting for the work that it has queued."""
    tensor = torch.from_numpy(values)
    return (tensor.pin_memory() if device.type == "cuda" else tensor).to(device, non_blocking=True)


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
