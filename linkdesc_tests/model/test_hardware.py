"""Choosing the device and the precision. The GPUs here are torch.cuda, patched."""

import pytest
import torch

from linkdesc_assets.errors import LinkdescError
from linkdesc_assets.model.encoder.kernels import Dense
from linkdesc_assets.model.hardware import cpu_has, pick_device, pick_precision
from linkdesc_assets.settings import parse_settings

CPU = torch.device("cpu")
OLD_DRIVER = "The NVIDIA driver on your system is too old (found version 11040)"
OLD_CARD = "CUDA error: no kernel image is available for execution on the device"


@pytest.fixture(autouse=True)
def environment(monkeypatch):
    for name in ("ATEN_CPU_CAPABILITY", "ONEDNN_MAX_CPU_ISA", "DNNL_MAX_CPU_ISA", "LINKDESC_STEP_DEVICE"):
        monkeypatch.setenv(name, "")


@pytest.fixture
def gpu(monkeypatch):
    """Give the machine one GPU, which fails as told, or with `count=0` none."""
    ones = torch.ones

    def install(fault="", count=1):
        def init():
            if fault == OLD_DRIVER or not count:
                raise RuntimeError(f"{fault or 'Found no NVIDIA driver on your system'}. Please update it.")

        def ones_on_gpu(*shape, device):
            if fault or device not in ("cuda", "cuda:0"):
                raise RuntimeError(f"{fault or 'CUDA error: invalid device ordinal'}\nCompile with more checks.")
            return ones(*shape)

        answers = {"is_available": bool(count) and fault != OLD_DRIVER, "device_count": count, "current_device": 0}
        for name, answer in (answers | {"get_device_name": "NVIDIA H100", "is_bf16_supported": True}).items():
            monkeypatch.setattr(torch.cuda, name, lambda *_, answer=answer, **__: answer)
        monkeypatch.setattr(torch.cuda, "init", init)
        monkeypatch.setattr(torch, "ones", ones_on_gpu)

    return install


def use(tmp_path, preset, device, precision="fp32"):
    from linkdesc_assets.stages.preflight import use_device

    settings = parse_settings({"preset": preset, "execution": {"device": device}}, tmp_path)
    return use_device(settings, precision)


@pytest.mark.parametrize("name", ["gpu", "mps", "cuda:x", "cuda:-1", 1.5])
def test_an_unknown_device_is_refused(name):
    with pytest.raises(LinkdescError, match="is not one of auto, cpu, cuda"):
        pick_device(name)


def test_a_gpu_that_works_is_taken(gpu, tmp_path):
    gpu()
    assert {pick_device(name) for name in (None, "auto", "CUDA", "cuda:0")} == {torch.device("cuda:0")}
    assert use(tmp_path, "full", "auto", "auto") == "cuda:0 (NVIDIA H100), bf16"
    with pytest.raises(LinkdescError, match=r"cuda:3: CUDA error: invalid device ordinal$"):
        pick_device("cuda:3")


@pytest.mark.parametrize(("fault", "count"), [(OLD_DRIVER, 1), (OLD_CARD, 1), ("", 0)])
def test_with_no_usable_gpu_auto_takes_the_cpu_and_whatever_needs_one_stops(gpu, tmp_path, fault, count):
    gpu(fault, count)
    assert pick_device() == CPU
    for needs_gpu in (
        lambda: pick_device("cuda"),
        lambda: use(tmp_path, "cpu", "cuda"),
        lambda: use(tmp_path, "full", "auto"),
    ):
        with pytest.raises(LinkdescError) as refusal:
            needs_gpu()
        assert (fault or "Found no NVIDIA driver") in str(refusal.value)
        assert "\n" not in str(refusal.value)
    assert use(tmp_path, "cpu", "auto").startswith(f"cpu, fp32 (torch cannot use the GPU: {fault})" if fault else "cpu")
    assert use(tmp_path, "full", "cpu") == "cpu, fp32"


def test_the_cpu_is_kept_to_beside_a_gpu_that_works(gpu, tmp_path):
    gpu()
    assert (use(tmp_path, "full", "cpu"), pick_device()) == ("cpu, fp32", CPU)


@pytest.mark.parametrize(
    ("instructions", "precision"), [(["avx2", "avx512_bf16"], "bf16"), (["avx2"], "int8"), (["neon"], "fp32")]
)
def test_the_default_precision_is_the_fastest_that_the_cpu_has(monkeypatch, instructions, precision):
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: dict.fromkeys(instructions, True))
    assert pick_precision("auto", CPU) == precision


def test_a_torch_without_the_private_operators_computes_in_plain_fp32(monkeypatch):
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: {"avx2": True, "avx512_f": True})
    for space in ("onednn", "mkldnn"):
        monkeypatch.setattr(torch.ops, space, object(), raising=False)
    assert pick_precision("auto", CPU) == "fp32"
    (layer := Dense(torch.eye(2) * 3, torch.ones(2))).pack(keep=False)
    assert layer(torch.tensor([[1.0, 2.0]])).tolist() == [[4, 7]]


def test_int8_does_not_saturate_on_the_largest_inputs_and_weights():
    if not cpu_has("avx2"):
        pytest.skip("no int8")
    (layer := Dense(torch.ones(16, 256), torch.zeros(16))).quantize(torch.tensor([[-1.0], [1.0]]).expand(2, 256))
    inputs = torch.ones(8, 256).index_fill(1, torch.tensor([100]), 0)
    assert layer(inputs).numpy() == pytest.approx(255, rel=0.02)


def test_torch_keeps_to_the_cores_that_the_process_may_use(monkeypatch):
    monkeypatch.setenv("LOKY_MAX_CPU_COUNT", "1")  # joblib takes the least of this, the affinity and the cgroup's quota
    torch.set_num_threads(4)
    pick_device("cpu")
    assert torch.get_num_threads() == 1


@pytest.mark.parametrize(
    ("variable", "cap", "precision"),
    [
        ("ATEN_CPU_CAPABILITY", "avx2", "int8"),
        ("ATEN_CPU_CAPABILITY", "default", "fp32"),
        ("ATEN_CPU_CAPABILITY", "avx512", "bf16"),
        ("ONEDNN_MAX_CPU_ISA", "AVX2", "int8"),
        ("ONEDNN_MAX_CPU_ISA", "SSE41", "fp32"),
        ("ONEDNN_MAX_CPU_ISA", "AVX2_VNNI", "int8"),
        ("DNNL_MAX_CPU_ISA", "AVX512_CORE_VNNI", "int8"),
        ("ONEDNN_MAX_CPU_ISA", "AVX512_CORE_BF16", "bf16"),
    ],
)
def test_the_default_precision_keeps_under_a_cap_on_instructions(monkeypatch, variable, cap, precision):
    instructions = ["avx2", "avx_vnni", "avx512_vnni", "avx512_bf16", "amx_bf16"]
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: dict.fromkeys(instructions, True))
    monkeypatch.setenv(variable, cap)
    assert pick_precision("auto", CPU) == precision
