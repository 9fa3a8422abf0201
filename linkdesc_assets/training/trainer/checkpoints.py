"""A training run's checkpoint: one file with all that it needs to go on as if it had never stopped."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path

import xxhash
from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file
from torch import Tensor

from linkdesc_assets.store.files import write_file
from linkdesc_assets.store.hashing import fingerprint

Groups = dict[str, dict[str, Tensor]]


@dataclass
class Progress:
    step: int = 0
    spans: int = 0
    best_step: int = 0
    history: list[dict[str, float]] = field(default_factory=list)  # a point for each validation
    recent: list[dict[str, float]] = field(default_factory=list)  # the terms of each step since then


def save_checkpoint(path: Path, progress: Progress, groups: Groups) -> None:
    """Replace the checkpoint at `path`, in one step."""
    tensors = {f"{group}/{name}": value.cpu() for group, members in groups.items() for name, value in members.items()}
    text = json.dumps(asdict(progress))
    metadata = {"progress": text, "digest": _digest(path, text, tensors)}
    path.parent.mkdir(parents=True, exist_ok=True)
    write_file(path, lambda file: save_file(tensors, file, metadata))


def load_checkpoint(path: Path) -> tuple[Progress, Groups] | None:
    """Return the progress and the tensors, or None for a file that is absent, damaged or not this run's."""
    try:
        with safe_open(path, "pt") as file:
            metadata = file.metadata() or {}
            tensors = {key: file.get_tensor(key).clone() for key in file.keys()}  # noqa: SIM118
        progress = Progress(**(fields := json.loads(metadata["progress"])))
        if "digest" in metadata:
            whole = metadata["digest"] == _digest(path, metadata["progress"], tensors)
        else:  # the first format's checksum covers the tensors' values alone
            whole = metadata["checksum"] == _checksum(tensors) and fields == asdict(progress)
            whole = whole and _is_consistent(progress, tensors)
        groups: Groups = {"now": {}, "moments": {}, "best": {}}
        for key, value in tensors.items():
            group, name = key.split("/")
            groups[group][name] = value
    except FileNotFoundError, SafetensorError, LookupError, TypeError, ValueError:
        return None
    return (progress, groups) if whole else None


def _digest(path: Path, progress: str, tensors: dict[str, Tensor]) -> str:
    """Return a hash of all that the file holds, and of its recipe's fingerprint, which ends its folder's name."""
    layout = {name: [str(value.dtype), list(value.shape)] for name, value in tensors.items()}
    return fingerprint(path.parent.name.partition("@")[2], progress, layout, _checksum(tensors))


def _checksum(tensors: dict[str, Tensor]) -> str:
    digest = xxhash.xxh3_128()
    for name in sorted(tensors):
        digest.update(tensors[name].flatten().numpy().data)
    return digest.hexdigest()


def _is_consistent(progress: Progress, tensors: dict[str, Tensor]) -> bool:
    """Return whether the progress agrees with itself, and with the optimizer's count of steps."""
    history, recent = progress.history, progress.recent
    steps = [0, *(point["step"] for point in history)]
    best = min(history, key=lambda point: point["valid_loss"])["step"] if history else 0
    terms = {
        frozenset(name for name in point if not name.startswith("valid_")) - {"step"} for point in history + recent
    }
    return (
        progress.step == tensors["moments/0.step"].item() == steps[-1] + len(recent)
        and (progress.best_step, steps) == (best, sorted(steps))
        and len(terms) == 1
        and all(point.keys() == history[0].keys() for point in history)
        and all(f"valid_{name}" in point for point in history for names in terms for name in names)
    )
