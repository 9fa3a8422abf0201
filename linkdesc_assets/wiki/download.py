"""Turning a snapshot into verified files on disk."""

import hashlib
from dataclasses import dataclass
from pathlib import Path

from linkdesc_assets.errors import LinkdescError
from linkdesc_assets.wiki.mirror import Snapshot


@dataclass(frozen=True)
class Fetched:
    path: Path
    partial: bool = False


def fetch(snapshot: Snapshot, folder: Path, max_pages: int | None = None) -> list[Fetched]:
    for file in snapshot.files:
        algorithm, _, expected = file.checksum.partition(":")
        if algorithm != "stat":
            with Path(file.location).open("rb") as stream:
                if hashlib.file_digest(stream, algorithm).hexdigest() != expected:
                    raise LinkdescError(f"{file.location}: does not match its {algorithm} checksum")
    return [Fetched(Path(file.location)) for file in snapshot.files]


def bytes_to_download(snapshot: Snapshot, folder: Path) -> int:
    return sum(file.size for file in snapshot.files) if snapshot.server else 0
