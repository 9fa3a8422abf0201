"""Reading weights into memory. A mapped file would change under the model when another is copied over it."""

from collections.abc import Iterator, Mapping
from pathlib import Path

from safetensors import safe_open
from torch import Tensor


class Weights(Mapping[str, Tensor]):
    """Reads a safetensors file's tensors when asked and keeps none, so that no weight is in memory twice."""

    def __init__(self, path: Path) -> None:
        self._file = safe_open(path, "pt", backend="pread")
        self._names = dict.fromkeys(self._file.keys())
        self.metadata: dict[str, str] = self._file.metadata() or {}

    def __getitem__(self, name: str) -> Tensor:
        return self._file.get_tensor(name)

    def __contains__(self, name: object) -> bool:
        return name in self._names

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)
