"""Writing a single file in one step, and telling when one has changed."""

import os
import uuid
from collections.abc import Callable, Iterable
from pathlib import Path

Stamp = tuple[int, int, int, int]


def stamp(file: Path) -> Stamp | None:
    """Return what changes whenever the file is written or replaced, or None if there is no such file."""
    try:
        facts = file.stat()
    except FileNotFoundError, NotADirectoryError:
        return None
    return facts.st_ino, facts.st_size, facts.st_mtime_ns, facts.st_ctime_ns


def flush(paths: Iterable[Path]) -> None:
    """See files, or the entries of folders, to the disk."""
    for path in paths:
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def write_file(path: Path, write: Callable[[Path], object]) -> None:
    """Write one file beside its place, and rename it."""
    partial = path.with_name(f".{path.name}.{uuid.uuid4().hex[:12]}.partial")
    try:
        write(partial)
        flush([partial])
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
