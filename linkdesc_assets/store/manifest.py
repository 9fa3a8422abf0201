"""An artifact's manifest: what linkdesc wrote in a folder, and the proof that each file is still that."""

import json
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass, field, replace
from functools import lru_cache
from pathlib import Path
from typing import Any

import xxhash

from linkdesc_assets.errors import LinkdescError
from linkdesc_assets.store.files import Stamp, flush, stamp, write_file

FORMAT = 2
MANIFEST = "manifest.json"
CARD = "README.md"  # users may edit it, so it has a hash but is no part of the content
EDITED_AFTER = 10 * 10**9  # nanoseconds, which leaves time for a copy of a whole folder


@dataclass(frozen=True)
class Manifest:
    format: int
    fingerprint: str  # of the inputs, the settings and the stage's version
    digest: str  # of the content. Later stages depend on this, so a rebuild with the same result stops here
    files: dict[str, int]  # sizes
    info: dict[str, Any]
    name: str = ""  # of the folder. Under another name it is a user's copy
    hashes: dict[str, str] = field(default_factory=dict)
    kept: dict[str, str] = field(default_factory=dict)  # format 1 only: the hidden folders of older versions

    def write(self, folder: Path) -> None:
        fields = {name: value for name, value in asdict(self).items() if name != "kept"}
        write_file(folder / MANIFEST, lambda file: file.write_text(json.dumps(fields, indent=1), "utf-8"))


def read_manifest(folder: Path) -> Manifest | None:
    """Return the folder's manifest, or None if it has no readable one."""
    try:
        fields = json.loads((folder / MANIFEST).read_bytes())
        if fields["format"] > FORMAT:
            raise LinkdescError(f"{folder} has format {fields['format']}, from a newer linkdesc: upgrade to open it")
        manifest = Manifest(**fields)
    except FileNotFoundError, NotADirectoryError, ValueError, KeyError, TypeError:
        return None
    inside = all(not Path(name).is_absolute() and ".." not in Path(name).parts for name in manifest.files)
    return manifest if inside and manifest.hashes.keys() <= {*manifest.files, CARD} else None


def seal(folder: Path, name: str, fingerprint: str, info: dict[str, Any]) -> Manifest:
    """Hash the folder's files, see them to the disk, and return the manifest, which is written beside them."""
    names = [file.relative_to(folder).as_posix() for file in sorted(folder.rglob("*")) if file.is_file()]
    sizes = {name: (folder / name).stat().st_size for name in names if name != CARD}
    digest, hashes = _hash_all(folder, sizes)
    hashes |= {CARD: file_hash(folder / CARD)} if CARD in names else {}
    flush(folder / name for name in names)
    manifest = Manifest(FORMAT, fingerprint, digest, sizes, json.loads(json.dumps(info)), name, hashes)
    manifest.write(folder)
    return manifest


def with_hashes(folder: Path, manifest: Manifest) -> Manifest:
    """Return the manifest in today's format. Format 1 has only a digest, so there all files are proven or none."""
    if manifest.format == FORMAT:
        return manifest
    stamps = tuple((name, stamp(folder / name)) for name in manifest.files)
    digest, hashes = _hash_once(folder, stamps) if all(found for _, found in stamps) else ("", {})
    written, sealed = stamp(folder / CARD), stamp(folder / MANIFEST)  # an edit shows only in the card's time
    card = {CARD: file_hash(folder / CARD)} if written and sealed and written[2] < sealed[2] + EDITED_AFTER else {}
    return replace(manifest, format=FORMAT, hashes=hashes | card if digest == manifest.digest else {}, kept={})


def unchanged(folder: Path, manifest: Manifest, trusted: dict[str, Stamp] | None = None) -> set[str]:
    """Return the names of the files that are as linkdesc wrote them. One with a `trusted` stamp is not read."""
    hashes = with_hashes(folder, manifest).hashes
    stamps = {
        name: found
        for name in hashes
        if (found := stamp(folder / name)) and found[1] == manifest.files.get(name, found[1])
    }
    unread = [name for name in stamps if manifest.format == FORMAT and stamps[name] != (trusted or {}).get(name)]
    unread.sort(key=lambda name: -stamps[name][1])
    with ThreadPoolExecutor() as pool:
        found_hashes = pool.map(file_hash, [folder / name for name in unread])
    return stamps.keys() - {name for name, found in zip(unread, found_hashes, strict=True) if found != hashes[name]}


def file_hash(file: Path) -> str:
    """Return the hash of a file's bytes, which are read once while the file stays the same."""
    return _hash_once(file.parent, ((file.name, stamp(file)),), digest=False)[1][file.name]


@lru_cache(maxsize=4096)
def _hash_once(folder: Path, stamps: tuple, digest: bool = True) -> tuple[str, dict[str, str]]:
    return _hash_all(folder, [name for name, _ in stamps], digest)


def _hash_all(folder: Path, names: Iterable[str], digest: bool = True) -> tuple[str, dict[str, str]]:
    """Return the digest of all the files with their names, and the hash of each."""
    whole, hashes = xxhash.xxh3_128(), {}
    for name in names:
        whole.update(name.encode())
        single = xxhash.xxh3_128()
        with (folder / name).open("rb", buffering=0) as stream:
            while block := stream.read(1 << 18):
                single.update(block)
                if digest:
                    whole.update(block)
        hashes[name] = single.hexdigest()
    return whole.hexdigest(), hashes
