"""The files in a zip or tar archive."""

import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import IO, Any

from linkdesc_assets.runtime import compression
from linkdesc_assets.runtime.cores import cores

DAMAGE: tuple[Any, ...] = (*compression.DAMAGE, zlib.error, tarfile.TarError, zipfile.BadZipFile)
_ENDINGS = (".zip", ".tar", ".tar.gz", ".tgz", ".tar.bz2", ".tbz2", ".tar.xz")


def is_archive(file: Path) -> bool:
    """Return whether the file's name is that of a zip or tar archive."""
    return file.name.lower().endswith(_ENDINGS)


def members(file: Path, wanted: Callable[[Path], object]) -> Iterator[tuple[Path, IO[bytes]]]:
    """Yield the path and the content of each member whose name is `wanted`. The path continues the archive's."""
    if file.suffix.lower() == ".zip":
        with zipfile.ZipFile(file) as archive:
            for name in archive.namelist():
                if not name.endswith("/") and wanted(Path(name)):
                    yield file / name.lstrip("/"), archive.open(name)
        return
    mode: Any = "r:xz" if file.suffix.lower() == ".xz" else "r:"
    with compression.open_dump(file, cores()) as stream, tarfile.open(fileobj=stream, mode=mode) as tar:
        for member in tar:
            if member.isfile() and wanted(Path(member.name)) and (content := tar.extractfile(member)):
                yield file / member.name.lstrip("/"), content


def streams(file: Path, wanted: Callable[[Path], object]) -> Iterator[tuple[Path, IO[bytes]]]:
    """Yield the path and the unpacked content of an archive's `wanted` members, or else of the file itself."""
    if is_archive(file):
        yield from members(file, wanted)
        return
    with compression.open_dump(file, cores()) as stream:
        yield file, stream
