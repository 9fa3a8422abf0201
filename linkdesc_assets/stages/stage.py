"""A stage: how one asset's artifacts are made. It knows nothing of the graph, or of where its steps run."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from linkdesc_assets.settings import Settings
from linkdesc_assets.store.artifacts import Recipe


class Work(NamedTuple):
    """What a stage has left to compute: pieces that can run side by side, each named and given as JSON."""

    pieces: dict[str, Any]
    units: int = 0  # of an artifact that counts its own rows


@dataclass(frozen=True)
class Stage:
    """A stage has one artifact for each of its keys, which are languages, experiments or models, or else just ""."""

    make: Callable[..., Recipe]  # from the settings, and the key if there is one
    version: Callable[[Settings], Any]  # all of the code and the settings that its results depend on
    keys: Callable[[Settings], Sequence[str]] = lambda settings: [""]
    every_language: bool = False  # a run of any language brings the others up to date too
    precision: Callable[[Settings, Any], str] | None = None  # of a piece. Only a stage that runs a model has one
    trains: bool = False  # on all of its machine's GPUs

    def recipe(self, settings: Settings, key: str) -> Recipe:
        """Return the recipe of one of its artifacts."""
        return self.make(settings, key) if key else self.make(settings)

    def plan(self, settings: Settings, keys: Sequence[str]) -> Work:
        """Return the work that these keys need."""
        return Work({key or "all": key for key in keys if not self.recipe(settings, key).current()})

    def compute(self, settings: Settings, piece: Any) -> None:
        """Do one piece of a plan."""
        self.recipe(settings, piece).build()
