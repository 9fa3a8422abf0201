"""Checks that come before the work: of the pretrained models as a build starts, and of the device as a step does."""

from collections import defaultdict
from collections.abc import Callable

from linkdesc_assets.errors import LinkdescError
from linkdesc_assets.model.pretrained import local_folder
from linkdesc_assets.model.pretrained_files import ModelFiles
from linkdesc_assets.settings import Settings
from linkdesc_assets.stages.targets.base import target_kind


def check_models(settings: Settings) -> None:
    """Refuse any of the settings' models that is on disk and unfit for its job. The hub is not asked."""
    requirements = defaultdict[str, list[Callable[[ModelFiles], None]]](list)
    requirements[settings.teacher.model].append(ModelFiles.require_teacher)
    for experiment in settings.experiments.values():
        requirements[experiment.backbone].append(ModelFiles.require_backbone)
        if experiment.alpha:
            requirements[experiment.backbone].append(ModelFiles.require_masked_lm)
        requirements[experiment.backbone] += target_kind(settings, experiment).backbone_checks
    if settings.qa:
        requirements.setdefault(settings.qa.backbone, [])
    for name, checks in requirements.items():
        if folder := local_folder(name):
            files = ModelFiles(folder)
            for check in checks:
                check(files)


def use_device(settings: Settings, precision: str) -> str:
    """Make this process and its children follow `execution.device`. Return the device and precision in words."""
    import torch

    from linkdesc_assets.model import hardware

    wanted = settings.execution.device
    fault = "" if wanted == "cpu" else hardware.gpu_fault()
    if fault and (wanted == "cuda" or settings.preset == "full"):
        cause = 'execution.device is "cuda"' if wanted == "cuda" else "the preset full needs a GPU"
        raise LinkdescError(f'{cause}, and torch can use none ({fault}): set execution.device = "cpu" to do without')
    hardware.set_default_device("cpu" if fault or wanted == "cpu" else "cuda")
    precision = hardware.pick_precision(precision, device := hardware.pick_device())
    if device.type == "cuda":
        return f"{device} ({torch.cuda.get_device_name(device)}), {precision}"
    return f"cpu, {precision}" + (f" (torch cannot use the GPU: {fault})" if fault and hardware.has_gpu() else "")
