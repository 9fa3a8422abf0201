"""Opening a dump, however it is compressed."""

from pathlib import Path
from typing import Any, BinaryIO, cast

import indexed_bzip2
from isal import igzip, isal_zlib

# What reading a cut or damaged file raises. The last two come from indexed_bzip2.
DAMAGE: tuple[Any, ...] = (OSError, EOFError, isal_zlib.error, RuntimeError, ValueError)


def open_dump(path: Path, workers: int = 1) -> BinaryIO:
    """Return the unpacked bytes of a plain, bz2 or gzip file. Its first bytes say which, since names are unreliable.

    bz2 is unpacked on `workers` threads, block by block, so a single stream gains as much as a multistream file.
    """
    with path.open("rb") as file:
        magic = file.read(3)
    if magic == b"BZh":
        return cast(BinaryIO, indexed_bzip2.open(str(path), parallelization=workers))
    if magic.startswith(b"\x1f\x8b"):
        return cast(BinaryIO, igzip.open(path, "rb"))
    return path.open("rb")
