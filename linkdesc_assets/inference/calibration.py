"""What a model learns from validation pages after its training: scorers and thresholds."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import torch
from safetensors.torch import save_file

from linkdesc_assets.inference.features import FEATURES, FORMAT_1_FEATURES
from linkdesc_assets.inference.names import Tagger
from linkdesc_assets.inference.scorer import Scorer
from linkdesc_assets.model.encoder.weights import Weights

_VALUES = ("languages", "link_threshold", "find_threshold", "same_threshold")


@dataclass
class Calibration:
    """Holds the scorers that name articles and find mentions, and the thresholds for their scores."""

    linker: Scorer
    finder: Scorer  # of terms
    context: torch.Tensor  # the mean and the deviation of pooled contexts
    languages: list[str]  # that a hint can name
    tagger: Tagger | None = None  # format 1 has none
    link_threshold: float = 0.5
    find_threshold: float = 0.5
    same_threshold: float = 0.5

    @classmethod
    def load(cls, folder: Path) -> Self:
        """Return the calibration in a model's folder, with its scorers widened to today's features."""

        def scorer(name: str) -> Scorer:
            return Scorer.of(Weights(folder / f"{name}.safetensors"))

        values = json.loads((folder / "calibration.json").read_bytes())
        context = Weights(folder / "context.safetensors")["context"]
        columns = [FEATURES.index(name) for name in values.pop("features", FORMAT_1_FEATURES)]
        # The finder reads a span's vector, then the linker's features, and then its own.
        finder, before = scorer("finder"), context.shape[1]
        after = range(before + len(FEATURES), len(finder.mean) - len(columns) + len(FEATURES))
        finder = finder.widened([*range(before), *(before + column for column in columns), *after], after.stop)
        has_tagger = (folder / "inside.safetensors").exists()
        tagger = Tagger(*map(scorer, Tagger._fields)) if has_tagger else None
        return cls(scorer("linker").widened(columns, len(FEATURES)), finder, context, tagger=tagger, **values)

    def save(self, folder: Path) -> None:
        """Write the scorers and thresholds into a model's folder."""
        scorers = {"linker": self.linker, "finder": self.finder} | (self.tagger._asdict() if self.tagger else {})
        for name, scorer in scorers.items():
            save_file(scorer.state_dict(), folder / f"{name}.safetensors")
        save_file({"context": self.context}, folder / "context.safetensors")
        values = {name: getattr(self, name) for name in _VALUES}
        (folder / "calibration.json").write_text(json.dumps(values | {"features": FEATURES}))
