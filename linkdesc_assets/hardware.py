"""The device and the precision to compute in."""

import torch

from linkdesc_assets.errors import LinkdescError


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
