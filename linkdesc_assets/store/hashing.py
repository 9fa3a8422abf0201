"""Fingerprints of values, and hashes of users' files."""

import hashlib
import json
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

import xxhash

from linkdesc_assets.errors import LinkdescError
from linkdesc_assets.store.files import stamp, write_file


def fingerprint(*parts: Any) -> str:
    """Return a stable hash of JSON-like values."""
    return xxhash.xxh3_128_hexdigest(json.dumps(parts, sort_keys=True, default=_plain).encode())


def digest_of(files: Iterable[Path]) -> str:
    """Return a hash of the files' bytes."""
    digest = xxhash.xxh3_128()
    for file in files:
        with file.open("rb") as stream:
            hashlib.file_digest(stream, lambda: digest)  # type: ignore[arg-type, return-value]
    return digest.hexdigest()


def content_hash(path: Path, memo: Path | None) -> str:
    """Return the hash of a file. A note in the folder `memo` saves reading it again while it is unchanged."""
    state, note = f"{stamp(path)} ", memo / fingerprint(path) if memo else None
    if note and note.exists() and (known := note.read_text("ascii", "replace")).startswith(state):
        return known.removeprefix(state)
    checksum = f"xxh3:{digest_of([path])}"
    if note:
        with suppress(OSError):  # a project that is read-only, or not yet built, has no place for notes
            note.parent.mkdir(exist_ok=True)
            write_file(note, lambda file: file.write_text(state + checksum))
    return checksum


def stamps(path: Path, memo: Path | None = None) -> list[tuple[str, str]]:
    """Return the name and hash of a user's file, or of each in a user's folder."""
    if not path.exists():
        raise LinkdescError(f"{path}: no such file or folder")
    return [(file.name, content_hash(file, memo)) for file in sorted([path, *path.rglob("*")]) if file.is_file()]


def _plain(value: Any) -> Any:
    """Sets are sorted, since their order differs between processes."""
    if isinstance(value, set | frozenset):
        return sorted(value)
    return getattr(value, "__dict__", None) or str(value)
