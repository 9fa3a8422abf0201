"""Artifacts: plain folders that are built once for a fingerprint, checked before use, and replaced in one step."""

import os
import shutil
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from linkdesc_assets.errors import LinkdescError
from linkdesc_assets.store.files import flush, stamp
from linkdesc_assets.store.folders import is_ours, lock, put, read_receipt, staging, write_receipt
from linkdesc_assets.store.hashing import fingerprint
from linkdesc_assets.store.manifest import (
    CARD,
    FORMAT,
    MANIFEST,
    Manifest,
    file_hash,
    read_manifest,
    seal,
    unchanged,
    with_hashes,
)

Copy = Callable[[Path, Path], object]
LOAD_ATTEMPTS = 4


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

    def damaged(self, *, thorough: bool = False) -> list[str]:
        """Return the files that are missing or changed. Unless `thorough`, an untouched one is trusted."""
        receipt = None if thorough else read_receipt(self.path)
        trusted = receipt.stamps if receipt and receipt.digest == self.digest else {}
        return sorted(self.manifest.files.keys() - unchanged(self.path, self.manifest, trusted))

    def files(self, pattern: str = "*.parquet") -> list[Path]:
        return [self.path / name for name in sorted(self.manifest.files) if Path(name).match(pattern)]

    def copy_to(self, out: Path, copy: Copy = os.link) -> None:
        """Copy its files, as hard links unless told otherwise: replace one, and never write into it."""
        for name in [*self.manifest.files, CARD]:
            if (self.path / name).is_file():
                (out / name).parent.mkdir(parents=True, exist_ok=True)
                copy(self.path / name, out / name)

    def put_copy(self, path: Path, copy: Copy = shutil.copyfile) -> Artifact:
        """Put a copy in today's format at `path`, whose lock the caller holds, and return it."""
        manifest = replace(with_hashes(self.path, self.manifest), name=path.name)
        with staging(path) as folder:
            self.copy_to(folder, copy)
            if (folder / CARD).exists():  # if a user edited it, the original is kept
                manifest = replace(manifest, hashes=manifest.hashes | {CARD: file_hash(folder / CARD)})
            flush(folder.rglob("*"))
            manifest.write(folder)
            put(folder, path, manifest)
        return Artifact(path, manifest)


def find(path: Path, *, even_damaged: bool = False) -> Artifact | None:
    """Return the artifact at `path`, or None when it is absent or not whole."""
    artifact = Artifact(path, manifest) if (manifest := read_manifest(path)) else None
    return artifact if artifact and (even_damaged or not artifact.damaged()) else None


def load_whole[T](path: str | os.PathLike[str], kind: str, holding: str, load: Callable[[Path], T]) -> T:
    """Return `load(folder)` for an artifact that a user names, whose kind is known by a file that it holds.

    Every file is checked first. If the folder changes meanwhile, as it does in a publication, all is done again.
    """
    if not isinstance(path, str | os.PathLike):
        raise LinkdescError(f"expected the path of a {kind}'s folder, not {type(path).__name__}")
    folder = Path(path).expanduser().absolute()
    for attempt in range(LOAD_ATTEMPTS):
        time.sleep(0.1 * attempt)
        before = _state(folder)
        try:
            loaded = load(_checked(folder, kind, holding))
        except Exception:
            if _state(folder) == before and (folder.exists() or attempt):
                raise
        else:
            if _state(folder) == before:
                return loaded
            del loaded
    raise LinkdescError(f"{path} kept changing while it was loaded: try again when it is written")


def _state(folder: Path) -> list[Any]:
    """A new hard link changes a file's ctime but not its content, so that is left out."""
    names = [MANIFEST, *(manifest.files if (manifest := read_manifest(folder)) else ())]
    return [found and found[:3] for found in (stamp(folder / name) for name in names)]


def _checked(folder: Path, kind: str, holding: str) -> Path:
    artifact = find(folder, even_damaged=True)
    if not artifact or holding not in artifact.manifest.files:
        raise LinkdescError(f"{folder} is not a linkdesc {kind}, or its {MANIFEST} is missing or damaged")
    if damaged := artifact.damaged(thorough=True):
        which = damaged[0] if len(damaged) < len(artifact.manifest.files) else "a file"
        raise LinkdescError(
            f"the {kind} at {folder} is damaged: {which} is missing or changed. Copy it again, or run `linkdesc build`"
        )
    return folder


@dataclass(frozen=True)
class Recipe:
    """An artifact's place and inputs, and `write`, which fills an empty folder and returns the artifact's info."""

    path: Path
    inputs: Any
    write: Callable[[Path], dict[str, Any]]
    usable: Callable[[Artifact], bool] = bool  # for one that depends on files outside it

    def current(self) -> Artifact | None:
        """Return the artifact, if it is up to date."""
        found = find(self.path, even_damaged=True)
        fits = found and found.manifest.fingerprint == fingerprint(self.inputs)
        return found if found and fits and not found.damaged() and self.usable(found) else None

    def build(self) -> Artifact:
        """Return the artifact, which is written first unless it is up to date."""
        path = self.path
        with lock(path):
            if current := self.current():
                if current.manifest.format < FORMAT and is_ours(path):
                    return current.put_copy(path, os.link)
                write_receipt(path, current.manifest)
                return current
            with staging(path) as folder:
                manifest = seal(folder, path.name, fingerprint(self.inputs), self.write(folder))
                put(folder, path, manifest)
            return Artifact(path, manifest, computed=True)
