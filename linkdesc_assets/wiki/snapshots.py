"""A snapshot: the files of one wiki's dump, each known by its checksum."""

import hashlib
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from linkdesc_assets.errors import LinkdescError
from linkdesc_assets.store.hashing import content_hash

if TYPE_CHECKING:
    from linkdesc_assets.wiki.server import Server


@dataclass(frozen=True)
class DumpFile:
    """`location` is a path, or an address without credentials. `checksum` is `sha1:…`, `sha256:…` or `xxh3:…`."""

    name: str
    location: str
    size: int
    checksum: str

    def matches(self, path: Path) -> bool:
        """Return whether the file at a path has this checksum."""
        return self.checksum == checksum_of(path, self.checksum.partition(":")[0])


@dataclass(frozen=True)
class Snapshot:
    """Lists a wiki's files in reading order. A user's files have no date, and files on disk have no server."""

    wiki: str
    date: str | None
    files: tuple[DumpFile, ...]
    server: Server | None = None

    @property
    def identity(self) -> dict[str, Any]:
        """Return a value that is the same for the same content, wherever it is kept."""
        return {"wiki": self.wiki, "checksums": [file.checksum for file in self.files]}

    def includes_any(self, names: Collection[str]) -> bool:
        """Return whether one of the names is that of a file of this snapshot, or of a download begun of one."""
        return any(name.startswith(file.name) for name in names for file in self.files)


def user_files(wiki: str, paths: Sequence[Path], memo: Path | None = None) -> Snapshot:
    """Return a user's files, in the order given. The folder `memo` saves hashing an unchanged file again."""
    for path in paths:
        if not path.is_file():
            raise LinkdescError(f"{path}: no such file")
    files = (DumpFile(path.name, str(path.absolute()), path.stat().st_size, content_hash(path, memo)) for path in paths)
    return Snapshot(wiki, None, tuple(files))


def checksum_of(path: Path, algorithm: str) -> str:
    """Return a file's checksum, such as `sha1:…`."""
    with path.open("rb") as file:
        return f"{algorithm}:{hashlib.file_digest(file, algorithm).hexdigest()}"
