"""The device, the precision to compute in, and fitting work into the device's memory."""

import os
import re
import sys
import threading
import warnings
from collections.abc import Callable, Mapping, Sequence, Set
from functools import cache
from pathlib import Path

import numpy as np
import torch

from linkdesc_assets.errors import LinkdescError
from linkdesc_assets.runtime.cores import cores

_DEFAULT_DEVICE = "LINKDESC_STEP_DEVICE"  # an environment variable, so that spawned processes inherit it
_INT8_OPERATORS = "onednn::qlinear_prepack", "onednn::qlinear_pointwise"
# The instructions that each cap of torch's or oneDNN's leaves in use. Any other value leaves all that matter here.
_ONEDNN_CAPS = {
    **dict.fromkeys(["sse41", "avx"], frozenset[str]()),
    "avx2": frozenset({"avx2"}),
    **dict.fromkeys(["avx2_vnni", "avx2_vnni_2"], frozenset({"avx2", "avx_vnni"})),
    "avx512_core": frozenset({"avx2", "avx512_f"}),
    "avx512_core_vnni": frozenset({"avx2", "avx512_f", "avx512_vnni"}),
}
_CAPS: dict[str, Mapping[str, Set[str]]] = {
    "ATEN_CPU_CAPABILITY": {"default": set(), "avx2": {"avx2"}},
    "ONEDNN_MAX_CPU_ISA": _ONEDNN_CAPS,
    "DNNL_MAX_CPU_ISA": _ONEDNN_CAPS,
}


def pick_device(name: str | None = None) -> torch.device:
    """Return the device that is named, or else the process's default. For "auto" that is a GPU if one works."""
    text = str(name or os.environ.get(_DEFAULT_DEVICE) or "auto").lower()
    if not (match := re.fullmatch(r"auto|cpu(?::0)?|(?:cuda:)?(\d{1,2})|cuda", text)):
        raise LinkdescError(f"the device {name!r} is not one of auto, cpu, cuda and cuda:N")
    if not text.startswith("cpu"):
        if not (fault := gpu_fault(index := int(match[1]) if match[1] else None)):
            return torch.device("cuda", torch.cuda.current_device() if index is None else index)
        if text != "auto":
            raise LinkdescError(f"torch cannot use the device {text}: {fault}")
    if torch.get_num_threads() > cores():  # torch does not see a container's limit
        torch.set_num_threads(cores())
    if torch.get_num_threads() > 1 and not {"GOMP_SPINCOUNT", "OMP_WAIT_POLICY"} & os.environ.keys():
        _stop_spinning()
    return torch.device("cpu")


@cache
def _stop_spinning() -> None:
    """Make waiting threads give up their cores, in a program that loaded torch before this package could say so.

    OpenMP stops spinning once it has more threads than CPUs, so idle teams are left with it.
    """

    def hold_a_team() -> None:
        torch.ones(1 << 20).exp_()
        threading.Event().wait()

    for _ in range((os.cpu_count() or 1) // (torch.get_num_threads() - 1) - 1):
        threading.Thread(target=hold_a_team, daemon=True).start()


def set_default_device(name: str) -> None:
    """Make `pick_device()` take this device, in this process and in those that it starts."""
    os.environ[_DEFAULT_DEVICE] = name


def gpu_fault(index: int | None = None) -> str:
    """Return why a GPU cannot compute, or "" if it can. Only a trial tells: torch lists cards that it cannot run on."""
    try:
        with warnings.catch_warnings(action="ignore"):
            torch.cuda.init()
            ones = torch.ones(8, 8, device="cuda" if index is None else f"cuda:{index}")
            (ones @ ones).sum().item()
    except (AssertionError, RuntimeError, torch.cuda.DeferredCudaCallError) as error:
        return str(error).strip().partition("\n")[0].partition(". ")[0] or type(error).__name__
    return ""


def has_gpu() -> bool:
    """Return whether the machine has an NVIDIA GPU, even one that this build of torch cannot see."""
    return torch.cuda.device_count() > 0 or Path("/dev/nvidiactl").exists()


def cpu_has(instructions: str) -> bool:
    """Return whether the CPU has these instructions, and no cap in the environment keeps torch from them."""
    caps = [allowed.get(os.environ.get(variable, "").lower()) for variable, allowed in _CAPS.items()]
    return bool(torch.cpu.get_capabilities().get(instructions)) and all(
        cap is None or instructions in cap for cap in caps
    )


def torch_has(*operators: str) -> bool:
    """Return whether this build of torch has these private operators, each given as `namespace::name`."""
    return all(hasattr(getattr(torch.ops, space), name) for space, name in (full.split("::") for full in operators))


def pick_precision(precision: str, device: torch.device) -> str:
    """Return the precision to compute in. For "auto" that is the first of bf16, int8 and fp32 that the hardware has.

    Emulated, bf16 is slower than fp32. With int8, the layers that learn stay in fp32.
    """
    if precision not in ("auto", "bf16", "int8", "fp32"):
        raise LinkdescError(f"the precision {precision!r} is not one of auto, bf16, int8 and fp32")
    has_int8 = device.type == "cpu" and cpu_has("avx2") and torch_has(*_INT8_OPERATORS)
    if precision == "int8" and not has_int8:
        raise LinkdescError("the precision int8 needs a CPU with AVX2 and a torch with oneDNN, and is not for a GPU")
    if precision != "auto":
        return precision
    gpu_has_bf16 = device.type == "cuda" and torch.cuda.is_bf16_supported(including_emulation=False)
    cpu_has_bf16 = device.type == "cpu" and (cpu_has("avx512_bf16") or cpu_has("amx_bf16"))
    if gpu_has_bf16 or cpu_has_bf16:
        return "bf16"
    return "int8" if has_int8 else "fp32"


def dtype_of(precision: str) -> torch.dtype:
    """Return the dtype of activations and weights. With int8, only the products are in integers."""
    return torch.bfloat16 if precision == "bf16" else torch.float32


def send(values: np.ndarray, device: torch.device) -> torch.Tensor:
    """Return a copy on the device, without waiting for the work that it has queued."""
    tensor = torch.from_numpy(values)
    return (tensor.pin_memory() if device.type == "cuda" else tensor).to(device, non_blocking=True)


def split[T](items: Sequence[T], pieces: int) -> list[Sequence[T]]:
    """Return at most `pieces` runs of the items, about as long as each other, and none empty."""
    pieces = min(pieces, len(items))
    return [items[len(items) * piece // pieces : len(items) * (piece + 1) // pieces] for piece in range(pieces)]


class OomBatchSplitter:
    """Does work in twice as many pieces, from then on, each time that the GPU's memory runs out."""

    def __init__(self) -> None:
        self.pieces = 1

    def fit[T](self, work: Callable[[int], T], items: int) -> T:
        """Return `work(pieces)`, in as many pieces as memory requires. `items` is the most that there can be."""
        while True:
            try:
                return work(self.pieces)
            except torch.OutOfMemoryError:
                if self.pieces >= items:
                    raise LinkdescError("the GPU's memory is too small for even one text at a time") from None
            self.pieces *= 2
            print(f"Out of GPU memory: going on with 1/{self.pieces} of a batch at a time.", file=sys.stderr)
