"""Receipts: the record, beside a download, of which files linkdesc wrote and what they held."""

import bz2
import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from linkdesc_assets.store.files import write_file
from linkdesc_assets.store.hashing import digest_of, fingerprint
from linkdesc_assets.wiki.snapshots import checksum_of

_NAME = re.compile(r"(?P<file>.+)\.(?P<key>[0-9a-f]{8})\.json")
_CUT = re.compile(r"(?P<file>.+)\.(?P<key>[0-9a-f]{8})\.first-\d+\.xml\.bz2")


class Receipt:
    """A receipt is `<file>.<key>.json`. The key stands for the mirror's checksum, since a mirror can replace a file.

    It maps each finished file's name to its stamp, and under `digests` to a hash of its bytes. It is written
    before the first byte is fetched. `supplied` marks a file that a user put there.
    """

    def __init__(self, file: Path, key: str) -> None:
        self.file = file
        self._key = key
        self._stem = f"{file}.{key}"
        self.path, self.part = Path(f"{self._stem}.json"), Path(f"{self._stem}.part")

    @classmethod
    def of(cls, file: Path, checksum: str) -> Receipt:
        """Return the receipt of the file with this checksum, whether or not it has been written."""
        return cls(file, _key(checksum))

    def is_for(self, checksum: str) -> bool:
        """Return whether this is the receipt of the file with that checksum."""
        return self._key == _key(checksum)

    def first(self, articles: int) -> Path:
        """Return the path of the file's copy that is cut after so many articles."""
        return Path(f"{self._stem}.first-{articles}.xml.bz2")

    def read(self) -> dict[str, Any]:
        """Return the entries. A receipt that is absent or damaged has none."""
        try:
            entries = json.loads(self.path.read_bytes())
        except FileNotFoundError, ValueError:
            return {}
        return entries if isinstance(entries, dict) else {}

    def update(self, entries: dict[str, Any]) -> None:
        """Write these entries over those that the receipt has."""
        write_file(self.path, lambda path: path.write_text(json.dumps(self.read() | entries)))

    def record(self, path: Path, content: Path) -> None:
        """Note the stamp and hash of `content`, which is at `path` or is about to be renamed to it."""
        digests = self.read().get("digests", {}) | {path.name: digest_of([content])}
        self.update({path.name: _stamp(content), "digests": digests})

    def claims(self, path: Path) -> bool:
        """Return whether linkdesc wrote a file of this name, whatever has happened to it since."""
        entries = self.read()
        return path.name in entries and not (path == self.file and entries.get("supplied"))

    def has_content(self, path: Path) -> bool:
        """Return whether the file's bytes, all of which are read, are those that were recorded."""
        entries = self.read()
        if not path.is_file() or not str(entries.get(path.name)).startswith(f"stat:{path.stat().st_size}-"):
            return False
        if digest := entries.get("digests", {}).get(path.name):
            return digest_of([path]) == digest
        if path != self.file:
            return _is_whole_dump(path)
        return any(self.is_for(checksum_of(path, kind)) for kind in ("sha1", "sha256"))

    def is_unchanged(self, path: Path) -> bool:
        """Return whether the file has its recorded stamp or, as in a copy of the project, its recorded content."""
        return path.is_file() and (self.read().get(path.name) == _stamp(path) or self.has_content(path))

    def verify(self, path: Path, *, thorough: bool) -> bool:
        """Return whether the file is as recorded. Unless `thorough`, its stamp is believed, and is kept up to date."""
        if not (self.has_content(path) if thorough else self.is_unchanged(path)):
            if path.is_file() and self.read().get(path.name) == _stamp(path):  # the stamp must not be believed again
                self.update({path.name: f"stat:{path.stat().st_size}-0"})
            return False
        if self.read().get(path.name) != _stamp(path):
            self.update({path.name: _stamp(path)})
        return True

    def written(self) -> Iterator[Path]:
        """Yield the files that this receipt proves to be linkdesc's, and itself last."""
        entries = self.read()
        stamped = (name for name, value in entries.items() if re.fullmatch(r"stat:\d+-\d+", str(value)))
        names = [name for name in stamped if source_name(name) == self.file.name]
        if not entries or entries.keys() - {*names, "articles", "digests", "supplied"}:
            return
        for path in map(self.file.with_name, names):
            if _is_plain(path) and self.claims(path) and self.is_unchanged(path):
                yield path
        unfinished = re.compile(rf"\.{re.escape(Path(self._stem).name)}\..+\.partial")
        yield from (path for path in self.file.parent.iterdir() if unfinished.fullmatch(path.name) and _is_plain(path))
        yield from filter(_is_plain, [self.part, self.path])


def receipts_in(folder: Path) -> list[Receipt]:
    """Return the receipts that are plain files in a folder."""
    names = (_NAME.fullmatch(path.name) for path in sorted(folder.iterdir()) if _is_plain(path))
    return [Receipt(folder / name["file"], name["key"]) for name in names if name]


def source_name(name: str) -> str:
    """Return the mirror's name for a downloaded file, which may be a cut copy."""
    return cut["file"] if (cut := _CUT.fullmatch(name)) else name


def _is_whole_dump(path: Path) -> bool:
    """Return whether all of a bz2 file passes its CRCs, up to a dump's closing tag."""
    end = b""
    try:
        with bz2.open(path) as file:
            while text := file.read(1 << 20):
                end = (end + text)[-64:]
    except OSError, EOFError:
        return False
    return end.endswith(b"</mediawiki>\n")


def _stamp(path: Path) -> str:
    """Return what changes when a file is written, in the form that receipts store."""
    status = path.stat()
    return f"stat:{status.st_size}-{status.st_mtime_ns}"


def _key(checksum: str) -> str:
    return fingerprint(checksum)[:8]


def _is_plain(path: Path) -> bool:
    return path.is_file() and not path.is_symlink()
