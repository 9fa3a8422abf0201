"""What a model learns from validation pages after its training: scorers and thresholds."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import torch
from safetensors.torch import save_file

from linkdesc_assets.inference.scorer import Scorer
from linkdesc_assets.model.encoder.weights import Weights

_SCORERS = ("linker", "finder")
_VALUES = ("languages", "link_threshold", "find_threshold", "same_threshold")


@dataclass
class Calibration:
    """Holds the scorers that name articles and find mentions, and the thresholds for their scores."""

    linker: Scorer
    finder: Scorer
    context: torch.Tensor  # the mean and the deviation of pooled contexts
    languages: list[str]  # that a hint can name
    link_threshold: float = 0.5
    find_threshold: float = 0.5
    same_threshold: float = 0.5

    @classmethod
    def load(cls, folder: Path) -> Self:
        """Return the calibration in a model's folder."""
        linker, finder = (Scorer.of(Weights(folder / f"{name}.safetensors")) for name in _SCORERS)
        values = json.loads((folder / "calibration.json").read_bytes())
        return cls(linker, finder, Weights(folder / "context.safetensors")["context"], **values)

    def save(self, folder: Path) -> None:
        """Write the scorers and thresholds into a model's folder."""
        for name in _SCORERS:
            save_file(getattr(self, name).state_dict(), folder / f"{name}.safetensors")
        save_file({"context": self.context}, folder / "context.safetensors")
        (folder / "calibration.json").write_text(json.dumps({name: getattr(self, name) for name in _VALUES}))
