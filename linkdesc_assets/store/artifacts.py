"""Artifacts: folders that are built once for a fingerprint, and replaced in one step.

An artifact's path is a symbolic link to a hidden folder beside it. Renaming a link is atomic on local and network
file systems alike, so a reader sees the old folder or the new one.
"""

import hashlib
import json
import os
import shutil
import uuid
from collections.abc import Callable
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import xxhash
from filelock import FileLock

from linkdesc_assets.errors import LinkdescError

FORMAT = 1
MANIFEST = "manifest.json"


def fingerprint(*parts: Any) -> str:
    """A stable hash of JSON-like values."""
    return xxhash.xxh3_128_hexdigest(json.dumps(parts, sort_keys=True, default=_plain).encode())


def _plain(value: Any) -> Any:
    """Sets are sorted, since their order differs between processes."""
    if isinstance(value, set | frozenset):
        return sorted(value)
    return getattr(value, "__dict__", None) or str(value)


@dataclass(frozen=True)
class Manifest:
    format: int
    fingerprint: str  # of the inputs, the settings and the stage's version
    digest: str  # of the content. Later stages depend on this, so a rebuild with the same result stops here
    files: dict[str, int]
    info: dict[str, Any]


@dataclass(frozen=True)
class Artifact:
    path: Path
    manifest: Manifest
    computed: bool = False

    @property
    def digest(self) -> str:
        return self.manifest.digest

    @property
    def info(self) -> dict[str, Any]:
        return self.manifest.info

    def files(self, pattern: str = "*.parquet") -> list[Path]:
        return [self.path / name for name in sorted(self.manifest.files) if Path(name).match(pattern)]


def find(path: Path) -> Artifact | None:
    """The artifact at `path`, or None when it is absent or not whole."""
    folder = path.resolve()
    try:
        fields = json.loads((folder / MANIFEST).read_bytes())
        if fields["format"] > FORMAT:
            raise LinkdescError(f"{path} has format {fields['format']}, from a newer linkdesc: upgrade to open it")
        manifest = Manifest(**fields)
        whole = all((folder / name).stat().st_size == size for name, size in manifest.files.items())
    except (FileNotFoundError, NotADirectoryError, ValueError, KeyError, TypeError):
        return None
    return Artifact(folder, manifest) if whole else None


def build(path: Path, inputs: Any, write: Callable[[Path], dict[str, Any]], *, keep_previous: bool = False) -> Artifact:
    """The artifact for `inputs`. Unless it is there already, `write` fills an empty folder and returns its info."""
    key = fingerprint(inputs)
    path.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(path.with_name(f".{path.name}.lock")):
        current = find(path)
        if current and current.manifest.fingerprint == key:
            return current
        if path.exists() and not path.is_symlink():
            raise LinkdescError(f"{path} was not written by linkdesc, or was copied without its link: move it away")
        folder = path.with_name(f".{path.name}@{uuid.uuid4().hex[:12]}")
        folder.mkdir()
        try:
            manifest = _seal(folder, key, write(folder))
            if keep_previous and current:
                _point(_previous(path), current.path)
            _point(path, folder)
        finally:
            _sweep(path)
        return Artifact(folder.resolve(), manifest, computed=True)


def _previous(path: Path) -> Path:
    return path.with_name(f"{path.name}.previous")


def _seal(folder: Path, key: str, info: dict[str, Any]) -> Manifest:
    """Hash the folder, add its manifest, and see all of it to the disk."""
    digest, sizes = xxhash.xxh3_128(), {}
    for file in sorted(file for file in folder.rglob("*") if file.is_file()):
        name = file.relative_to(folder).as_posix()
        digest.update(name.encode())
        with file.open("rb") as stream:
            hashlib.file_digest(stream, lambda: digest)  # type: ignore[arg-type, return-value]
            os.fsync(stream.fileno())
        sizes[name] = file.stat().st_size
    manifest = Manifest(FORMAT, key, digest.hexdigest(), sizes, json.loads(json.dumps(info)))
    write_file(folder / MANIFEST, lambda file: file.write_text(json.dumps(asdict(manifest), indent=1), "utf-8"))
    return manifest


def write_file(path: Path, write: Callable[[Path], object]) -> None:
    """Write one file beside its place, and rename it."""
    partial = path.with_name(f".{path.name}.{uuid.uuid4().hex[:12]}.partial")
    try:
        write(partial)
        with partial.open("rb") as stream:
            os.fsync(stream.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def _point(link: Path, folder: Path) -> None:
    partial = link.with_name(f".{link.name}.link")
    partial.unlink(missing_ok=True)
    partial.symlink_to(folder.name)
    partial.replace(link)


def _sweep(path: Path) -> None:
    """Delete the versions that no link points to: replaced ones, and those of failed or killed builds."""
    live = {path.resolve(), _previous(path).resolve()}
    for folder in path.parent.glob(f".{path.name}@*"):
        if folder.resolve() not in live:
            shutil.rmtree(folder)
