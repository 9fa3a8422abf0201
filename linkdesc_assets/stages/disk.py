"""The disk that a project uses."""

from collections.abc import Iterable
from pathlib import Path

from linkdesc_assets.settings import Settings
from linkdesc_assets.stages import sources
from linkdesc_assets.stages.layout import path_of
from linkdesc_assets.stages.publishing import publications


def disk_by_part(settings: Settings) -> dict[str, int]:
    """Return the bytes of each part of the data folder, and their total."""
    parts = {
        "downloads": [sources.downloads(settings)],
        "teacher_cache": [settings.teacher_cache],
        "checkpoints": [path_of(settings, "checkpoints")],
        "published": [copy.path.resolve() for copy in publications(settings).copies()],
        "other": [settings.data_dir],
    }
    seen = set[int]()
    disk = {part: disk_used(paths, seen) for part, paths in parts.items()}
    return disk | {"total": sum(disk.values())}


def disk_used(paths: Iterable[Path], seen: set[int]) -> int:
    """Return the bytes of the files that are not among those `seen`, which they then join: models share files."""
    total = 0
    for path in paths:
        for file in [path, *([] if path.is_symlink() else path.rglob("*"))]:
            try:
                facts = file.lstat()
            except FileNotFoundError:  # a build is running
                continue
            total += facts.st_size * (facts.st_ino not in seen and file.is_file())
            seen.add(facts.st_ino)
    return total


def size_text(size: int) -> str:
    """Return a number of bytes in kB, MB or GB."""
    scale, unit = (1e9, "GB") if size >= 1e9 else (1e6, "MB") if size >= 1e6 else (1e3, "kB")
    return f"{size / scale:,.1f} {unit}"
