"""Artifacts: folders that are built once for a fingerprint, and replaced in one step.

An artifact's path is a symbolic link to a hidden folder beside it. Renaming a link is atomic on local and network
file systems alike, so a reader sees the old folder or the new one.
"""

import hashlib
import json
import os
import shutil
import uuid
from collections.abc import Callable, Iterable, Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import xxhash
from filelock import FileLock

from linkdesc_assets.errors import LinkdescError

FORMAT = 1
MANIFEST = "manifest.json"
CARD = "README.md"  # users may edit it, so the manifest leaves it out


def fingerprint(*parts: Any) -> str:
    """A stable hash of JSON-like values."""
    return xxhash.xxh3_128_hexdigest(json.dumps(parts, sort_keys=True, default=_plain).encode())


def digest_of(files: Iterable[Path]) -> str:
    """A hash of the files' bytes."""
    digest = xxhash.xxh3_128()
    for file in files:
        with file.open("rb") as stream:
            hashlib.file_digest(stream, lambda: digest)  # type: ignore[arg-type, return-value]
    return digest.hexdigest()


def stamps(path: Path) -> list[tuple[str, int, int]]:
    """What changes when a user's file, or one in a user's folder, is written."""
    if not path.exists():
        raise LinkdescError(f"{path}: no such file or folder")
    files = sorted(file for file in [path, *path.rglob("*")] if file.is_file())
    return [(file.name, file.stat().st_size, file.stat().st_mtime_ns) for file in files]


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
    kept: dict[str, str] = field(default_factory=dict)  # older versions that stay beside it, by their role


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

    def damaged(self) -> list[str]:
        """The files that are missing, or have changed their size."""
        sizes = self.manifest.files
        return [
            name for name in sizes if not (file := self.path / name).is_file() or file.stat().st_size != sizes[name]
        ]

    def files(self, pattern: str = "*.parquet") -> list[Path]:
        return [self.path / name for name in sorted(self.manifest.files) if Path(name).match(pattern)]

    def older(self, role: str) -> "Artifact | None":
        return find(self.path.with_name(self.manifest.kept[role])) if role in self.manifest.kept else None

    def copy_to(self, out: Path, copy: Callable[[str, str], object] = os.link) -> None:
        """Its files, as hard links unless told otherwise: replace one, and never write into it."""
        shutil.copytree(self.path, out, ignore=shutil.ignore_patterns(MANIFEST), copy_function=copy, dirs_exist_ok=True)


def find(path: Path, *, even_damaged: bool = False) -> Artifact | None:
    """The artifact at `path`, or None when it is absent or not whole."""
    folder = path.resolve()
    try:
        fields = json.loads((folder / MANIFEST).read_bytes())
        if fields["format"] > FORMAT:
            raise LinkdescError(f"{path} has format {fields['format']}, from a newer linkdesc: upgrade to open it")
        artifact = Artifact(folder, Manifest(**fields))
    except (FileNotFoundError, NotADirectoryError, ValueError, KeyError, TypeError):
        return None
    return artifact if even_damaged or not artifact.damaged() else None


def whole_folder(path: str | os.PathLike[str], kind: str, holding: str) -> Path:
    """The folder of an artifact that a user names. Its kind is known by a file that it holds."""
    artifact = find(Path(path).expanduser())
    if not artifact or holding not in artifact.manifest.files:
        raise LinkdescError(f"{path} is not a linkdesc {kind}, or some of its files are missing or cut short")
    return artifact.path


@dataclass(frozen=True)
class Recipe:
    """An artifact's place and inputs, and `write`, which fills an empty folder and returns the artifact's info."""

    path: Path
    inputs: Any
    write: Callable[[Path], dict[str, Any]]
    keep: Mapping[str, Artifact] = field(default_factory=dict)  # each gets a link, `<path>.<role>`
    usable: Callable[[Artifact], bool] = bool  # for one that depends on files outside it

    def current(self) -> Artifact | None:
        """The artifact, if it is up to date."""
        found = find(self.path)
        return (
            found if found and found.manifest.fingerprint == fingerprint(self.inputs) and self.usable(found) else None
        )

    def build(self) -> Artifact:
        path = self.path
        with lock(path):
            if current := self.current():
                return current
            if path.exists() and not path.is_symlink():
                raise LinkdescError(f"{path} was not written by linkdesc, or was copied without its link: move it away")
            _tidy(path)
            folder = path.with_name(f".{path.name}@{uuid.uuid4().hex[:12]}")
            folder.mkdir()
            try:
                kept = {role: artifact.path.name for role, artifact in self.keep.items()}
                manifest = _seal(folder, fingerprint(self.inputs), self.write(folder), kept)
                _point(path, folder)
            finally:
                _tidy(path)
            return Artifact(folder.resolve(), manifest, computed=True)


def lock(path: Path) -> FileLock:
    """Held while an artifact changes. The system frees it when its holder dies."""
    return FileLock(path.with_name(f".{path.name}.lock"))


def _seal(folder: Path, key: str, info: dict[str, Any], kept: dict[str, str]) -> Manifest:
    """Hash the folder, add its manifest, and see all of it to the disk."""
    digest, sizes = xxhash.xxh3_128(), {}
    for file in sorted(file for file in folder.rglob("*") if file.is_file() and file.name != CARD):
        name = file.relative_to(folder).as_posix()
        digest.update(name.encode())
        with file.open("rb") as stream:
            hashlib.file_digest(stream, lambda: digest)  # type: ignore[arg-type, return-value]
            os.fsync(stream.fileno())
        sizes[name] = file.stat().st_size
    manifest = Manifest(FORMAT, key, digest.hexdigest(), sizes, json.loads(json.dumps(info)), kept)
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


def _tidy(path: Path) -> None:
    kept = {path.with_name(f"{path.name}.{role}"): path.with_name(name) for role, name in _kept(path).items()}
    for folder in leftovers(path):
        shutil.rmtree(folder)
    for link in {*kept, *_role_links(path)}:
        if link in kept and kept[link].exists():
            _point(link, kept[link])
        else:
            link.unlink(missing_ok=True)


def _role_links(path: Path) -> list[Path]:
    links = (link for link in path.parent.glob(f"{path.name}.*") if link.is_symlink())
    return [link for link in links if link.readlink().name.startswith(f".{path.name}@")]


def _kept(path: Path) -> dict[str, str]:
    """By the manifest, or where that is lost by the links."""
    if artifact := find(path, even_damaged=True):
        return artifact.manifest.kept
    return {link.suffix[1:]: link.readlink().name for link in _role_links(path)}


def leftovers(path: Path) -> list[Path]:
    """The versions that are neither current nor kept: replaced ones, and those of failed or killed builds."""
    live = {path.resolve().name, *_kept(path).values()}
    return [folder for folder in path.parent.glob(f".{path.name}@*") if folder.name not in live]
