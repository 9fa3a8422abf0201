"""Public benchmarks, in the forms that their publishers ship.

Each name in `settings.benchmarks.BENCHMARKS` is a module here, with `_` for `-`. Its function `read(path)` yields each
subset's short name, the file that held it, and a `Subset`, which scores models and baselines.
"""

from importlib import import_module
from pathlib import Path

from linkdesc_assets.errors import LinkdescError
from linkdesc_assets.evaluation.benchmark_files.linking import Document, Linking
from linkdesc_assets.evaluation.benchmark_files.pairs import Pairs
from linkdesc_assets.evaluation.benchmark_files.subset import Subset
from linkdesc_assets.settings.benchmarks import BENCHMARKS

__all__ = ["Document", "Linking", "Pairs", "Subset", "read_benchmark"]


def read_benchmark(benchmark: str, path: Path) -> dict[str, Subset]:
    """Return the subsets of a benchmark by name, from one file, or from all that a folder or an archive holds.

    A second copy of a subset is left out. A different subset whose short name is taken is named by its path.
    """
    if benchmark not in BENCHMARKS:
        raise LinkdescError(f"unknown benchmark {benchmark!r}; choose from {', '.join(BENCHMARKS)}")
    path = path.absolute()
    subsets: dict[str, Subset] = {}
    for name, file, subset in import_module(f"{__name__}.{benchmark.replace('-', '_')}").read(path):
        if subsets.setdefault(name, subset) != subset:
            subsets[file.relative_to(path.parent).as_posix()] = subset
    return subsets
