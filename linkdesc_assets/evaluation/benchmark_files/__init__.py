"""Readers of public benchmarks, in the forms that their publishers ship."""

from collections.abc import Callable, Iterator
from pathlib import Path

from linkdesc_assets.errors import LinkdescError
from linkdesc_assets.evaluation.benchmark_files import am2ico, coarsewsd, mcl_wic, nif
from linkdesc_assets.evaluation.benchmark_files.records import Document, Linking, Pairs, Senses

__all__ = ["KINDS", "Document", "Linking", "Pairs", "Senses", "read_benchmark"]

# A reader yields each subset's short name, where it was found, and its content.
_READERS: dict[str, Callable[[Path], Iterator[tuple[str, Path, Pairs | Senses | Linking]]]] = {
    "am2ico": am2ico.read,
    "mcl-wic": mcl_wic.read,
    "coarsewsd-20": coarsewsd.read,
    "nif": nif.read,
}
KINDS = tuple(_READERS)


def read_benchmark(kind: str, path: Path) -> dict[str, Pairs | Senses | Linking]:
    """The subsets of a benchmark by name, from one file, or from all that a folder or a tar or zip archive holds.

    A second copy of a subset is left out. A different subset whose short name is taken is named by its path.
    """
    if kind not in _READERS:
        raise LinkdescError(f"unknown benchmark {kind!r}; choose from {', '.join(KINDS)}")
    path = path.absolute()
    subsets: dict[str, Pairs | Senses | Linking] = {}
    for name, place, subset in _READERS[kind](path):
        if subsets.setdefault(name, subset) != subset:
            subsets[place.relative_to(path.parent).as_posix()] = subset
    return subsets
