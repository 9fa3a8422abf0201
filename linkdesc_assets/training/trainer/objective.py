"""What a model tells the trainer: what to read at each step, and the loss of the states that come back."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from torch import Tensor, nn


@dataclass(frozen=True)
class Schedule:
    steps: int
    rate: float
    frozen: float  # the share of the layers, from the lowest, that do not learn
    seed: int
    validations: int
    decay: float = 1  # the share of the steps, at the end, over which the rate falls to 0


class Objective(nn.Module):
    """It holds all that learns beside the encoder.

    A plan has `requests` for the encoder, and a `size`: how many spans or examples it teaches. An outcome has
    `terms`: the "loss", and any measures beside it.
    """

    head_rate: float  # times the encoder's

    def plan(self, step: int) -> Any:
        """Return a step's plan. It depends on the seed and step alone, and uses no GPU: another process may make it."""
        raise NotImplementedError

    def held_out(self) -> Any:
        """Return the plan for validation."""
        raise NotImplementedError

    def forward(self, plan: Any, states: Tensor) -> Any:
        """Return the outcome, from a row for each run of the plan's requests."""
        raise NotImplementedError

    def save(self, folder: Path) -> None:
        """Write the model that it has trained."""
        raise NotImplementedError

    def remember(self, plan: Any, outcome: Any) -> None:
        """Update any running state, once a step."""

    def measures(self, plan: Any, outcome: Any) -> dict[str, float]:
        """Return what validation adds to the terms."""
        return {}

    def fault(self, history: Sequence[Mapping[str, float]]) -> str:
        """Return why a run with these validations is no use, or else ""."""
        return ""
