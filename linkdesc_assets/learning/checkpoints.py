"""A training run's checkpoint: one file with all that it needs to go on as if it had never stopped."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path

import xxhash
from safetensors import SafetensorError, safe_open
from safetensors.torch import load_file, save_file
from torch import Tensor

from linkdesc_assets.store.artifacts import write_file

Groups = dict[str, dict[str, Tensor]]


@dataclass
class Progress:
    step: int = 0
    spans: int = 0
    best_step: int = 0
    history: list[dict[str, float]] = field(default_factory=list)  # a point for each validation
    recent: list[dict[str, float]] = field(default_factory=list)  # the terms of each step since then


def save_checkpoint(path: Path, progress: Progress, groups: Groups) -> None:
    tensors = {f"{group}/{name}": value.cpu() for group, own in groups.items() for name, value in own.items()}
    metadata = {"progress": json.dumps(asdict(progress)), "checksum": _checksum(tensors)}
    path.parent.mkdir(parents=True, exist_ok=True)
    write_file(path, lambda file: save_file(tensors, file, metadata))


def load_checkpoint(path: Path) -> tuple[Progress, Groups] | None:
    """None if there is none, or it is damaged."""
    try:
        tensors = load_file(path)
        with safe_open(path, "pt") as file:
            metadata = file.metadata()
    except (FileNotFoundError, SafetensorError):
        return None
    groups: Groups = {"best": {}}
    for key, value in tensors.items():
        group, name = key.split("/")
        groups.setdefault(group, {})[name] = value.clone()
    return (
        (Progress(**json.loads(metadata["progress"])), groups) if metadata["checksum"] == _checksum(tensors) else None
    )


def _checksum(tensors: dict[str, Tensor]) -> str:
    digest = xxhash.xxh3_128()
    for name in sorted(tensors):
        digest.update(tensors[name].flatten().numpy().data)
    return digest.hexdigest()
