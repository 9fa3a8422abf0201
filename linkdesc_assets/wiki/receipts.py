"""Receipts: the record, beside a download, of which files linkdesc wrote and what they held."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from linkdesc_assets.store.artifacts import digest_of, fingerprint, write_file
from linkdesc_assets.wiki.mirror import checksum_of, stamp

_NAME = re.compile(r"(?P<file>.+)\.(?P<key>[0-9a-f]{8})\.json")


class Receipt:
    """`<file>.<key>.json`, where the key stands for the mirror's checksum, since a mirror can replace a file.

    It maps each finished file's name to its stamp, and under `digests` to a hash of its bytes.
    """

    def __init__(self, file: Path, key: str) -> None:
        self.file, self._key = file, key
        self._stem = f"{file}.{key}"
        self.path, self.part = Path(f"{self._stem}.json"), Path(f"{self._stem}.part")

    @classmethod
    def of(cls, file: Path, checksum: str) -> "Receipt":
        """Return the receipt of the file with this checksum, whether or not it has been written."""
        return cls(file, _key(checksum))

    def first(self, articles: int) -> Path:
        """Return the path of the file's copy that is cut after so many articles."""
        return Path(f"{self._stem}.first-{articles}.xml.bz2")

    def read(self) -> dict[str, Any]:
        """Return the entries. A receipt that is absent or damaged has none."""
        try:
            entries = json.loads(self.path.read_bytes())
        except (FileNotFoundError, ValueError):
            return {}
        return entries if isinstance(entries, dict) else {}

    def update(self, entries: dict[str, Any]) -> None:
        write_file(self.path, lambda path: path.write_text(json.dumps(self.read() | entries)))

    def record(self, path: Path, content: Path) -> None:
        """Note that linkdesc wrote `content`, which is at `path` or is about to be renamed to it."""
        digests = self.read().get("digests", {}) | {path.name: digest_of([content])}
        self.update({path.name: stamp(content), "digests": digests})

    def has_content(self, path: Path) -> bool:
        """Return whether the file's bytes, all of which are read, are those that were recorded."""
        entries = self.read()
        if not path.is_file() or not str(entries.get(path.name)).startswith(f"stat:{path.stat().st_size}-"):
            return False
        if digest := entries.get("digests", {}).get(path.name):
            return digest_of([path]) == digest
        return path == self.file and any(_key(checksum_of(path, kind)) == self._key for kind in ("sha1", "sha256"))

    def written(self) -> Iterator[Path]:
        """Yield the files that this receipt proves to be linkdesc's, and itself last."""
        entries = self.read()
        cut = re.compile(re.escape(Path(self._stem).name) + r"\.first-\d+\.xml\.bz2")
        stamped = (name for name, value in entries.items() if re.fullmatch(r"stat:\d+-\d+", str(value)))
        names = [name for name in stamped if name == self.file.name or cut.fullmatch(name)]
        if not entries or entries.keys() - {*names, "articles", "digests"}:
            return
        for path in map(self.file.with_name, names):
            if _is_plain(path) and (stamp(path) == entries[path.name] or self.has_content(path)):
                yield path
        unfinished = re.compile(rf"\.{re.escape(Path(self._stem).name)}\..+\.partial")
        yield from (path for path in self.file.parent.iterdir() if unfinished.fullmatch(path.name) and _is_plain(path))
        yield from filter(_is_plain, [self.part, self.path])


def receipts_in(folder: Path) -> list[Receipt]:
    """Return the receipts that are plain files in a folder."""
    names = (_NAME.fullmatch(path.name) for path in sorted(folder.iterdir()) if _is_plain(path))
    return [Receipt(folder / name["file"], name["key"]) for name in names if name]


def _key(checksum: str) -> str:
    return fingerprint(checksum)[:8]


def _is_plain(path: Path) -> bool:
    return path.is_file() and not path.is_symlink()
