"""Finding a snapshot on a Wikimedia dump mirror, in the content-export layout or the legacy one."""

import hashlib
import json
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

from linkdesc_assets.errors import LinkdescError

if TYPE_CHECKING:
    from linkdesc_assets.wiki.server import Server

_SUBDOMAINS = {"be-tarask": "be-x-old", "nb": "no"}
_PAGE_JOBS = ("articlesmultistreamdump", "articlesdump", "articlesmultistreamdumprecombine", "articlesdumprecombine")
_EXPORTS = "other/mediawiki_content_current"
_DATE = re.compile(r"""(?:^|[\s"'/>=])(\d{4})-?(\d\d)-?(\d\d)[/"']""")
_PLAIN_NAME = re.compile(r"\w[\w.+-]*", re.ASCII)


@dataclass(frozen=True)
class DumpFile:
    """`location` is a path, or an address without credentials. `checksum` is `sha1:…`, `sha256:…` or `stat:…`."""

    name: str
    location: str
    size: int
    checksum: str

    def matches(self, path: Path) -> bool:
        algorithm = self.checksum.partition(":")[0]
        return self.checksum == (stamp(path) if algorithm == "stat" else checksum_of(path, algorithm))


@dataclass(frozen=True)
class Snapshot:
    """A wiki's files in reading order. A user's own files have no date, and files on disk have no server."""

    wiki: str
    date: str | None
    files: tuple[DumpFile, ...]
    server: "Server | None" = None

    @property
    def identity(self) -> dict[str, Any]:
        """The same for the same content, wherever it is kept."""
        return {"wiki": self.wiki, "checksums": [file.checksum for file in self.files]}


class _Folder:
    """A mirror on disk, with the methods of a `Server`."""

    def __init__(self, address: str) -> None:
        if not Path(address).is_dir():
            raise LinkdescError(f"mirror: {address.rpartition('@')[2]} is neither a folder nor an http(s) address")
        self.address = address

    def locate(self, path: str) -> str:
        return str(Path(self.address, path))

    def read(self, path: str) -> bytes | None:
        target = Path(self.address, path)
        if target.is_dir():
            return " ".join(f"{child.name}/" for child in target.iterdir()).encode()
        return target.read_bytes() if target.exists() else None

    def size(self, path: str) -> int | None:
        target = Path(self.address, path)
        return target.stat().st_size if target.exists() else None


_Mirror: TypeAlias = "_Folder | Server"
_Layout: TypeAlias = tuple[str, Callable[[_Mirror, str, str], list[DumpFile]]]


def wiki_id(language: str) -> str:
    """Wikimedia's name for a language's Wikipedia: `zh-yue` → `zh_yuewiki`."""
    if not re.fullmatch(r"[a-z]+([-_][a-z]+)*", language):
        raise LinkdescError(f"{language!r} is not a Wikipedia language code, such as en or zh-yue")
    return _SUBDOMAINS.get(language, language).replace("-", "_") + "wiki"


def find_pages(mirror: str, language: str, date: str | None) -> Snapshot:
    """A language's pages on a given date (YYYY-MM-DD), or its newest complete ones. Content exports win a tie."""
    wiki = wiki_id(language)
    layouts: list[_Layout] = [(f"{_EXPORTS}/{wiki}", _export_files), (wiki, partial(_legacy_files, jobs=_PAGE_JOBS))]
    return _find(mirror, wiki, date, layouts, "pages")


def find_sitelinks(mirror: str, date: str | None) -> Snapshot:
    """Wikidata's `wb_items_per_site` table on a given date, or the newest complete one."""
    layout = ("wikidatawiki", partial(_legacy_files, jobs=["wbitemspersitetable"]))
    return _find(mirror, "wikidatawiki", date, [layout], "sitelinks")


def own_files(wiki: str, paths: Sequence[Path]) -> Snapshot:
    """A user's files, in the order given. Size and modification time stand in for a checksum."""
    for path in paths:
        if not path.is_file():
            raise LinkdescError(f"{path}: no such file")
    files = (DumpFile(path.name, str(path.absolute()), path.stat().st_size, stamp(path)) for path in paths)
    return Snapshot(wiki, None, tuple(files))


def stamp(path: Path) -> str:
    """Changes when a file is written."""
    status = path.stat()
    return f"stat:{status.st_size}-{status.st_mtime_ns}"


def checksum_of(path: Path, algorithm: str) -> str:
    """Return a file's checksum, such as `sha1:…`."""
    with path.open("rb") as file:
        return f"{algorithm}:{hashlib.file_digest(file, algorithm).hexdigest()}"


def _find(address: str, wiki: str, date: str | None, layouts: list[_Layout], what: str) -> Snapshot:
    if date is not None and not re.fullmatch(r"\d{4}-\d\d-\d\d", date):
        raise LinkdescError(f"the snapshot date {date!r} is not of the form YYYY-MM-DD")
    server = None
    if address.lower().startswith(("http://", "https://")):
        from linkdesc_assets.wiki.server import Server

        server = Server(address)
    mirror = server or _Folder(address)
    candidates = [(day, *layout) for layout in layouts for day in ([date] if date else _dates(mirror, layout[0]))]
    for day, root, list_files in sorted(candidates, key=lambda candidate: candidate[0], reverse=True):
        if files := list_files(mirror, root, day):
            return Snapshot(wiki, day, tuple(sorted(files, key=_page_order)), server)
    raise LinkdescError(f"{mirror.address} has no complete dump of {wiki}'s {what}" + (f" for {date}" if date else ""))


def _dates(mirror: _Mirror, root: str) -> set[str]:
    """The dated folders in a listing, however the server formats it."""
    listing = (mirror.read(f"{root}/") or b"").decode(errors="replace")
    return {"-".join(date) for date in _DATE.findall(listing)}


def _export_files(mirror: _Mirror, root: str, date: str) -> list[DumpFile]:
    folder = f"{root}/{date}/xml/bzip2"
    files = []
    for line in (mirror.read(f"{folder}/SHA256SUMS") or b"").decode(errors="replace").strip().splitlines():
        if not (match := re.fullmatch(r"([0-9a-f]{64})\s+\*?(?:\./)?(.+)", line)):
            raise LinkdescError(f"{mirror.locate(f'{folder}/SHA256SUMS')}: not a list of checksums")
        path = _path(mirror, folder, match[2])
        if path.endswith(".bz2"):
            if (size := mirror.size(path)) is None:
                return []
            files.append(DumpFile(match[2], mirror.locate(path), size, f"sha256:{match[1]}"))
    return files


def _legacy_files(mirror: _Mirror, root: str, date: str, jobs: Sequence[str]) -> list[DumpFile]:
    """The files of the first job that is done and that the mirror holds: many copy only some jobs."""
    folder = f"{root}/{date.replace('-', '')}"
    if (status := mirror.read(f"{folder}/dumpstatus.json")) is None:
        return []
    try:
        listed = json.loads(status)["jobs"]
        for job in (listed[name] for name in jobs if name in listed and listed[name]["status"] == "done"):
            files = [
                DumpFile(name, mirror.locate(_path(mirror, folder, name)), int(file["size"]), f"sha1:{file['sha1']}")
                for name, file in job["files"].items()
                if "-index" not in name
            ]
            if files and all(mirror.size(f"{folder}/{file.name}") is not None for file in files):
                return files
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise LinkdescError(f"{mirror.locate(f'{folder}/dumpstatus.json')}: not a dump status file ({error})") from None
    return []


def _path(mirror: _Mirror, folder: str, name: str) -> str:
    if not _PLAIN_NAME.fullmatch(name):
        raise LinkdescError(f"{mirror.locate(folder)} lists {name!r}, which is not a plain file name")
    return f"{folder}/{name}"


def _page_order(file: DumpFile) -> tuple[int, str]:
    first_page = re.search(r"-p(\d+)", file.name)
    return int(first_page[1]) if first_page else 0, file.name
