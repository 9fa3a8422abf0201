"""Replacing and deleting an artifact's folder, without losing a byte that linkdesc did not write.

A new version is written in a hidden folder beside its place, and the two are exchanged in one step. A file is deleted
only if a manifest proves it to be linkdesc's. Any other stays at its path, or is set aside if that path is needed.
"""

import ctypes
import json
import os
import re
import shutil
import sys
import time
import uuid
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path
from stat import S_IRWXU
from typing import NamedTuple

from filelock import FileLock

from linkdesc_assets.errors import LinkdescError
from linkdesc_assets.store.files import Stamp, flush, stamp, write_file
from linkdesc_assets.store.manifest import CARD, MANIFEST, Manifest, read_manifest, unchanged

HIDDEN = re.compile(r"\.(.+)@[0-9a-f]{12}")  # a version that is being written or deleted; in format 1, any version
_WORKING_FOLDER, _EXCHANGE = -100, 2  # AT_FDCWD, and RENAME_EXCHANGE or macOS's RENAME_SWAP


class Receipt(NamedTuple):
    """What linkdesc last put at a path, with the stamps at which its files were found whole."""

    digest: str
    stamps: dict[str, Stamp]


def lock(path: Path) -> FileLock:
    """Return the lock that is held while an artifact changes. The system frees it when its holder dies."""
    return FileLock(path.with_name(f".{path.name}.lock"))


def read_receipt(path: Path) -> Receipt | None:
    """Return the path's receipt, or None if it has no readable one."""
    try:
        digest, stamps = json.loads(_receipt_file(path).read_bytes())
        return Receipt(digest, {name: tuple(found) for name, found in stamps.items()})
    except OSError, ValueError, TypeError, AttributeError:
        return None


def write_receipt(path: Path, manifest: Manifest) -> None:
    """Record that the folder at `path` is whole, so that it need not be hashed again while it stays untouched."""
    receipt = Receipt(manifest.digest, {name: found for name in manifest.files if (found := stamp(path / name))})
    if receipt != read_receipt(path):
        write_file(_receipt_file(path), lambda file: file.write_text(json.dumps(receipt), "utf-8"))


def disown(path: Path) -> None:
    """Record that what is at `path` is not linkdesc's to delete."""
    write_file(_receipt_file(path), lambda file: file.write_text(json.dumps(Receipt("", {})), "utf-8"))


def _receipt_file(path: Path) -> Path:
    return path.with_name(f".{path.name}.receipt")


def is_format_1_link(path: Path) -> bool:
    """Return whether the path is the link to a hidden folder that format 1 made of an artifact."""
    found = HIDDEN.fullmatch(str(path.readlink())) if path.is_symlink() else None
    return found is not None and path.name in (found[1], f"{found[1]}.previous", f"{found[1]}.replaced")


def is_ours(path: Path) -> bool:
    """Return whether linkdesc put the artifact at `path` there: it is no user's link, renamed copy or other version."""
    if path.is_symlink():
        return is_format_1_link(path)
    manifest, receipt = read_manifest(path), read_receipt(path)
    return manifest is not None and manifest.name in ("", path.name) and (receipt or manifest).digest == manifest.digest


def check_free(path: Path) -> None:
    """Refuse a path that holds a user's files and never held an artifact."""
    empty = not path.exists() or (path.is_dir() and not any(path.iterdir()))
    if not (empty or is_format_1_link(path) or read_manifest(path) or read_receipt(path)):
        raise LinkdescError(f"{path} was not written by linkdesc: move it away, or choose another data_dir")


@contextmanager
def staging(path: Path) -> Iterator[Path]:
    """Yield an empty hidden folder beside `path`, whose lock the caller holds, and clear up before and after."""
    check_free(path)
    tidy(path)
    (folder := _hidden(path)).mkdir(parents=True)
    try:
        yield folder
    finally:
        tidy(path)


def put(folder: Path, path: Path, manifest: Manifest) -> None:
    """Move a sealed folder from `staging` to its place, in one step."""
    if not os.path.lexists(path):
        folder.rename(path)
    elif is_ours(path):
        exchange(folder, path)
    else:
        exchange(aside := folder.rename(_aside(path)), path)
        if aside.is_dir() and not aside.is_symlink() and not read_manifest(aside):
            _move(
                aside,
                path,
                [name for name in _entries_but(aside, (), manifest.files) if not os.path.lexists(path / name)],
            )
        _report(aside, path)
    flush([path.parent])
    write_receipt(path, manifest)


def exchange(new: Path, path: Path) -> None:
    """Where the file system cannot exchange, as NFS cannot, the path is absent between two renames."""
    system, first, second = ctypes.CDLL(None), os.fsencode(new), os.fsencode(path)
    if hasattr(system, "renameat2"):
        failed = system.renameat2(_WORKING_FOLDER, first, _WORKING_FOLDER, second, _EXCHANGE)
    else:
        failed = not hasattr(system, "renamex_np") or system.renamex_np(first, second, _EXCHANGE)
    if failed:
        old = path.rename(_hidden(path) if HIDDEN.fullmatch(new.name) else _aside(path))
        new.rename(path)
        old.rename(new)


def leftovers(path: Path) -> list[Path]:
    """Return the hidden versions that no link leads to: replaced ones, and those of failed or killed builds."""
    entries = list(path.parent.iterdir()) if path.parent.is_dir() else []
    linked = {entry.readlink().name for entry in entries if entry.is_symlink()}
    hidden = (entry for entry in entries if (found := HIDDEN.fullmatch(entry.name)) and found[1] == path.name)
    return [entry for entry in hidden if entry.name not in linked]


def tidy(path: Path) -> None:
    """Delete the leftovers. What users added to one returns to `path`, and what they changed is set aside."""
    while found := leftovers(path):
        if (folder := found[0]).is_symlink():
            folder.unlink()
            continue
        for parent, _, _ in os.walk(folder):  # a user may have made it read-only
            if not os.access(parent, os.W_OK):
                Path(parent).chmod(Path(parent).stat().st_mode | S_IRWXU)
        if manifest := read_manifest(folder):
            others = set(_entries_but(folder, unchanged(folder, manifest) | {MANIFEST}, manifest.files))
            added = {name for name in others - {*manifest.files, CARD} if not os.path.lexists(path / name)}
            _move(folder, path, added)
            if others - added:
                _move(folder, aside := _aside(path), others - added)
                _report(aside, path)
            (folder / MANIFEST).unlink()  # all that is left is linkdesc's, even if this is cut short
        shutil.rmtree(folder)


def _entries_but(folder: Path, ours: Collection[str], written: Collection[str], under: str = "") -> Iterator[str]:
    """Yield the entries that are not `ours`. A folder in which nothing was `written` is one entry, and stays whole."""
    for entry in (folder / under).iterdir():
        name = under + entry.name
        if entry.is_dir() and not entry.is_symlink() and any(file.startswith(f"{name}/") for file in written):
            yield from _entries_but(folder, ours, written, f"{name}/")
        elif name not in ours:
            yield name


def written_files(folder: Path) -> list[Path]:
    """Return the files that the folder's manifest proves to be linkdesc's, and that manifest last. Links are not."""
    if folder.is_symlink() or not (manifest := read_manifest(folder)):
        return []
    names = sorted(name for name in unchanged(folder, manifest) & _names_in(folder) if not (folder / name).is_symlink())
    return [folder / name for name in [*names, MANIFEST]]


def delete(files: Iterable[Path], folder: Path) -> None:
    """Delete the files, and each folder that this leaves empty, up to and with `folder`."""
    for file in files:
        file.unlink(missing_ok=True)
        with suppress(OSError):
            for parent in file.parents:
                if parent.is_relative_to(folder):
                    parent.rmdir()


def files_in(folder: Path) -> list[Path]:
    """Return every file under the folder. Links count as files, and are not followed."""
    return [folder / name for name in _names_in(folder)]


def _names_in(folder: Path) -> set[str]:
    entries = (Path(parent, name) for parent, folders, files in os.walk(folder) for name in folders + files)
    return {entry.relative_to(folder).as_posix() for entry in entries if entry.is_symlink() or not entry.is_dir()}


def _move(source: Path, target: Path, names: Iterable[str]) -> None:
    for name in names:
        (target / name).parent.mkdir(parents=True, exist_ok=True)
        (source / name).rename(target / name)


def _hidden(path: Path) -> Path:
    return path.with_name(f".{path.name}@{uuid.uuid4().hex[:12]}")


def _aside(path: Path) -> Path:
    names = (f"{path.name}.set-aside-{time.strftime('%Y-%m-%d')}-{number}" for number in count(1))
    return next(free for name in names if not os.path.lexists(free := path.with_name(name)))


def _report(aside: Path, path: Path) -> None:
    if aside.is_dir() and not aside.is_symlink() and not _names_in(aside):
        shutil.rmtree(aside)
    else:
        print(f"{path} held what linkdesc had not put there. That is now in {aside}.", file=sys.stderr)
