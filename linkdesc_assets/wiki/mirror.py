"""Finding a snapshot on a Wikimedia dump mirror, in the content-export layout or the legacy one."""

import json
import re
from collections.abc import Callable, Collection, Iterator, Sequence
from functools import partial
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING

from linkdesc_assets.errors import LinkdescError
from linkdesc_assets.text.languages import wiki_code
from linkdesc_assets.wiki.snapshots import DumpFile, Snapshot

if TYPE_CHECKING:
    from linkdesc_assets.wiki.server import Server

_PAGE_JOBS = ("articlesmultistreamdump", "articlesdump", "articlesmultistreamdumprecombine", "articlesdumprecombine")
_EXPORTS = "other/mediawiki_content_current"
_DATE = re.compile(r"""(?:^|[\s"'/>=])(\d{4})-?(\d\d)-?(\d\d)[/"']""")
_PLAIN_NAME = re.compile(r"\w[\w.+-]*", re.ASCII)


class _Folder:
    """Reads a mirror on disk, with the methods of a `Server`."""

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


type _Mirror = "_Folder | Server"
type _Layout = tuple[str, Callable[[_Mirror, str, str], Iterator[list[DumpFile]]]]
type Held = Callable[[str], Collection[str]]  # the names of the files that a project has of a date


def wiki_id(language: str) -> str:
    """Return Wikimedia's name for a language's Wikipedia: `zh-yue` → `zh_yuewiki`."""
    if not re.fullmatch(r"[a-z]+([-_][a-z]+)*", language):
        raise LinkdescError(f"{language!r} is not a Wikipedia language code, such as en or zh-yue")
    return wiki_code(language).replace("-", "_") + "wiki"


def find_pages(mirror: str, language: str, date: str | None, contact: str = "", held: Held | None = None) -> Snapshot:
    """Return a language's pages on a given date (YYYY-MM-DD), or its newest complete ones.

    A date's pages come in several forms, which are finished days apart. The form that is `held` wins, and then the
    content export.
    """
    wiki = wiki_id(language)
    layouts: list[_Layout] = [(f"{_EXPORTS}/{wiki}", _export_files), (wiki, partial(_legacy_files, jobs=_PAGE_JOBS))]
    forms = _find(mirror, contact, wiki, date, layouts, "pages")
    first = next(forms)
    if not (names := held(str(first.date)) if held else ()):
        return first
    return next((form for form in chain([first], forms) if form.includes_any(names)), first)


def find_sitelinks(mirror: str, date: str | None, contact: str = "") -> Snapshot:
    """Return Wikidata's `wb_items_per_site` table on a given date, or the newest complete one."""
    layout = ("wikidatawiki", partial(_legacy_files, jobs=["wbitemspersitetable"]))
    return next(_find(mirror, contact, "wikidatawiki", date, [layout], "sitelinks"))


def _find(
    address: str, contact: str, wiki: str, date: str | None, layouts: list[_Layout], what: str
) -> Iterator[Snapshot]:
    """Yield the complete forms of the newest date that has any."""
    if date is not None and not re.fullmatch(r"\d{4}-\d\d-\d\d", date):
        raise LinkdescError(f"the snapshot date {date!r} is not of the form YYYY-MM-DD")
    server = None
    if address.lower().startswith(("http://", "https://")):
        from linkdesc_assets.wiki.server import Server

        server = Server(address, contact)
    mirror = server or _Folder(address)
    dates = {root: {date} if date else _dates(mirror, root) for root, _ in layouts}
    for day in sorted(set().union(*dates.values()), reverse=True):
        forms = (files for root, list_files in layouts if day in dates[root] for files in list_files(mirror, root, day))
        if first := next(forms, None):
            for files in chain([first], forms):
                yield Snapshot(wiki, day, tuple(sorted(files, key=_page_order)), server)
            return
    raise LinkdescError(f"{mirror.address} has no complete dump of {wiki}'s {what}" + (f" for {date}" if date else ""))


def _dates(mirror: _Mirror, root: str) -> set[str]:
    """Return the dates of the folders in a listing, however the server formats it."""
    listing = (mirror.read(f"{root}/") or b"").decode(errors="replace")
    return {"-".join(date) for date in _DATE.findall(listing)}


def _export_files(mirror: _Mirror, root: str, date: str) -> Iterator[list[DumpFile]]:
    """Yield the files of a date's content export, if the mirror holds them all."""
    folder = f"{root}/{date}/xml/bzip2"
    files = []
    for line in (mirror.read(f"{folder}/SHA256SUMS") or b"").decode(errors="replace").strip().splitlines():
        if not (match := re.fullmatch(r"([0-9a-f]{64})\s+\*?(?:\./)?(.+)", line)):
            raise LinkdescError(f"{mirror.locate(f'{folder}/SHA256SUMS')}: not a list of checksums")
        path = _path(mirror, folder, match[2])
        if path.endswith(".bz2"):
            if (size := mirror.size(path)) is None:
                return
            files.append(DumpFile(match[2], mirror.locate(path), size, f"sha256:{match[1]}"))
    if files:
        yield files


def _legacy_files(mirror: _Mirror, root: str, date: str, jobs: Sequence[str]) -> Iterator[list[DumpFile]]:
    """Yield the files of each job that is done and that the mirror holds: many copy only some jobs."""
    folder = f"{root}/{date.replace('-', '')}"
    if (status := mirror.read(f"{folder}/dumpstatus.json")) is None:
        return
    try:
        listed = json.loads(status)["jobs"]
        for job in (listed[name] for name in jobs if name in listed and listed[name]["status"] == "done"):
            files = [
                DumpFile(name, mirror.locate(_path(mirror, folder, name)), int(file["size"]), f"sha1:{file['sha1']}")
                for name, file in job["files"].items()
                if "-index" not in name
            ]
            if files and all(mirror.size(f"{folder}/{file.name}") is not None for file in files):
                yield files
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise LinkdescError(f"{mirror.locate(f'{folder}/dumpstatus.json')}: not a dump status file ({error})") from None


def _path(mirror: _Mirror, folder: str, name: str) -> str:
    if not _PLAIN_NAME.fullmatch(name):
        raise LinkdescError(f"{mirror.locate(folder)} lists {name!r}, which is not a plain file name")
    return f"{folder}/{name}"


def _page_order(file: DumpFile) -> tuple[int, str]:
    first_page = re.search(r"-p(\d+)", file.name)
    return int(first_page[1]) if first_page else 0, file.name
