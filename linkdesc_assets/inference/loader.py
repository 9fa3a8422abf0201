"""Loading a model's folder, and finding the same model again in a process that was sent a pickle of it."""

import os
from collections.abc import Callable
from functools import cache, lru_cache
from pathlib import Path
from typing import Any, NamedTuple
from weakref import WeakValueDictionary

import torch

from linkdesc_assets.errors import LinkdescError
from linkdesc_assets.inference.hub import folder_of
from linkdesc_assets.store.artifacts import find, load_whole

MODELS_KEPT = 4  # of one kind, that a worker holds between its tasks


class Source(NamedTuple):
    """A pickle holds this in place of a model."""

    folder: str
    digest: str
    device: str | None
    precision: str


class Loader[T]:
    """Loads one kind of model, which is known by a file that its folder holds."""

    def __init__(self, kind: str, holding: str, read: Callable[[Path, str | None, str], T]) -> None:
        self.kind = kind
        self.holding = holding
        self.read = read
        self._in_memory = WeakValueDictionary[Source, Any]()  # a forked worker inherits these
        self._reload = lru_cache(MODELS_KEPT)(self._load_same)

    def load(self, path: str | os.PathLike[str], device: str | None, precision: str) -> tuple[T, Source]:
        """Return the model in a folder, and its source."""
        model, source = self._load(path, str(device) if device else None, precision)
        self._in_memory[source] = model
        return model, source

    def restore(self, source: Source) -> T:
        """Return the very model that `source` came from. A process loads it at most once."""
        return self._in_memory.get(source) or self._reload(source)

    def _load_same(self, source: Source) -> T:
        model, found = self._load(source.folder, source.device, source.precision)
        if found.digest != source.digest:
            raise LinkdescError(f"{source.folder} has changed since this {self.kind} was loaded from it: load it again")
        return model

    def _load(self, path: str | os.PathLike[str], device: str | None, precision: str) -> tuple[T, Source]:
        def read(folder: Path) -> tuple[T, Source]:
            if not (artifact := find(folder, even_damaged=True)):
                raise LinkdescError(f"{path} was removed while it was being loaded")
            source = Source(str(artifact.path), artifact.digest, device, precision)  # no link, which could move on
            return self.read(folder, device, precision), source

        _guard_forks()
        return load_whole(folder_of(path), self.kind, self.holding, read)


@cache
def _guard_forks() -> None:
    """Make forked processes compute on one thread: they would wait for ever on their parent's thread pools."""

    def use_one_thread() -> None:
        torch.set_num_threads(1)
        os.environ["TOKENIZERS_PARALLELISM"] = "false"

    os.register_at_fork(after_in_child=use_one_thread)
