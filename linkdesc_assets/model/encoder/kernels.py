"""Linear layers and attention, each in the fastest form that the device has for its precision."""

import os
from contextlib import AbstractContextManager

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.attention import SDPBackend, sdpa_kernel

from linkdesc_assets.model.hardware import cpu_has, torch_has

OUTLIERS = 14  # input channels that stay in fp32: a few of an encoder's dwarf the rest, and would take all 8 bits
SMOOTHING = 0.3  # the power of its standard deviation by which each other channel is divided
WIDEST_PLAIN = 256  # tokens in a row, up to which plain products beat the CPU's fused attention in bf16
TYPICAL_ROWS = 1024  # of an input: oneDNN lays weights out for this size
_ATTENTION = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]

# oneDNN keeps a kernel for each shape of batch, and shapes seldom recur: its 1,024 would take half a gigabyte.
os.environ.setdefault("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "64")
os.environ.setdefault("LRU_CACHE_CAPACITY", "64")


class Dense(nn.Module):
    """A linear layer, with an optional GELU, can be packed or quantized once its weights are fixed."""

    def __init__(self, weight: Tensor, bias: Tensor, gelu: bool = False) -> None:
        super().__init__()
        self.weight, self.bias, self.gelu = weight, bias, gelu
        self._packed: Tensor | None = None
        self._int8: Int8 | None = None

    def forward(self, inputs: Tensor) -> Tensor:
        """Return the layer's output for each row."""
        if not len(inputs) and not len(self.weight):
            return inputs.new_empty(0, len(self.bias))
        if self._packed is not None and len(inputs):
            post_op: tuple = ("gelu", [], "none") if self.gelu else ("none", [], "")
            return torch.ops.mkldnn._linear_pointwise(inputs, self._packed, self.bias, *post_op)
        outputs = (
            self._int8(inputs) if self._int8 and len(inputs) else functional.linear(inputs, self.weight, self.bias)
        )
        return functional.gelu(outputs) if self.gelu else outputs

    def pack(self, keep: bool = True) -> None:
        """On a CPU with AVX-512, lay the weights out for oneDNN, once. No gradient then passes through the layer.

        Unless told to `keep` the plain weights, it frees them.
        """
        instructions = "avx512_bf16" if self.weight.dtype == torch.bfloat16 else "avx512_f"
        operators = "mkldnn::_reorder_linear_weight", "mkldnn::_linear_pointwise"
        if self.weight.is_cpu and cpu_has(instructions) and torch_has(*operators):
            self._packed = torch.ops.mkldnn._reorder_linear_weight(self.weight, TYPICAL_ROWS)
            self._keep_weight(keep)

    def quantize(self, sample: Tensor, keep: bool = True) -> None:
        """Multiply in int8 from now on. `sample` is some typical inputs, and `keep` is as for `pack`."""
        self._int8 = Int8(self.weight, self.bias, sample)
        self._keep_weight(keep)

    def _keep_weight(self, keep: bool) -> None:
        if not keep:
            self.weight = nn.Parameter(self.weight.new_empty(0), False)


class Int8:
    """Multiplies in int8. Each input row has its own range, so its result does not depend on the rest of its batch."""

    def __init__(self, weight: Tensor, bias: Tensor, sample: Tensor) -> None:
        mean, deviation = sample.mean(0), sample.std(0)
        self.outliers = (sample - mean).abs().amax(0).topk(min(OUTLIERS, len(mean) // 2)).indices
        self.factor = (deviation + deviation.mean()) ** -SMOOTHING
        self.shift = -mean * self.factor
        bias = bias + weight @ mean
        weight = weight / self.factor
        outlier_weights = weight[:, self.outliers].T
        self.scales = _weight_scales(weight.index_fill_(1, self.outliers, 0))
        quantized = weight.div_(self.scales[:, None]).round_()
        # These multiply an input row's minimum, a one, and its outlier channels.
        self.fp32_weights = torch.vstack([quantized.sum(1) * self.scales, bias, outlier_weights])
        self.packed = torch.ops.onednn.qlinear_prepack(quantized.to(torch.int8), [TYPICAL_ROWS, len(mean)])
        self.zero_points = torch.zeros(len(quantized), dtype=torch.long)

    def __call__(self, inputs: Tensor) -> Tensor:
        inputs = torch.addcmul(self.shift, inputs, self.factor)
        outlier_inputs = inputs[:, self.outliers]
        low = inputs.index_fill_(1, self.outliers, 0).amin(1, keepdim=True)
        scale = (inputs.amax(1, keepdim=True) - low).clamp(min=1e-12) / 255
        quantized = inputs.div_(scale).add_(0.5 - low / scale).short().byte()  # four times as fast as in one step
        products = torch.ops.onednn.qlinear_pointwise(
            quantized, 1.0, 0, self.packed, self.scales, self.zero_points, None, 1.0, 0, torch.float32, "none", [], ""
        )
        return products.mul_(scale).addmm_(torch.hstack([low, torch.ones_like(low), outlier_inputs]), self.fp32_weights)


def _weight_scales(weight: Tensor) -> Tensor:
    """Return the step of each row's int8 weights.

    Without VNNI, the products of two adjacent channels are summed in 16 bits. Their weights' sum has to fit in int8
    too, or that saturates. This is finer than the usual remedy, weights of 7 bits.
    """
    largest = weight.abs().amax(1)
    if not (cpu_has("avx512_vnni") or cpu_has("avx_vnni")):
        largest = largest.maximum((weight[:, :-1:2] + weight[:, 1::2]).abs_().amax(1))
    return largest.clamp(min=1e-12) / 127


def fused_attention() -> AbstractContextManager:
    """Return a context that rules out, for all threads, cuDNN's attention: it plans anew for every shape of batch."""
    return sdpa_kernel(_ATTENTION)


def attend(qkv: Tensor, mask: Tensor) -> Tensor:
    """Return rows × tokens × heads × channels, from rows × tokens × (query, key, value) × heads × channels."""
    if qkv.is_cpu and qkv.dtype == torch.bfloat16 and (qkv.shape[1] <= WIDEST_PLAIN or qkv.requires_grad):
        query, key, value = qkv.permute(2, 0, 3, 1, 4).contiguous()
        attended = torch.add(mask, query @ key.mT, alpha=query.shape[-1] ** -0.5).softmax(-1) @ value
    else:
        query, key, value = (part.transpose(1, 2) for part in qkv.unbind(2))
        attended = functional.scaled_dot_product_attention(query, key, value, mask)
    return attended.transpose(1, 2)
