"""Turning a snapshot into verified files on disk."""

from collections.abc import Sequence
from concurrent.futures import CancelledError
from dataclasses import dataclass
from multiprocessing.pool import ThreadPool
from pathlib import Path
from threading import Event
from typing import TYPE_CHECKING

from linkdesc_assets.errors import LinkdescError
from linkdesc_assets.wiki.receipts import receipts_in, source_name
from linkdesc_assets.wiki.snapshots import Snapshot

if TYPE_CHECKING:
    from linkdesc_assets.wiki.transfer import Advance, Transfer

_LOCK = ".lock"


@dataclass(frozen=True)
class Fetched:
    """A partial file is a well-formed dump of a part's first pages, checked by bz2 CRCs instead of a checksum."""

    path: Path
    partial: bool = False

    @property
    def name(self) -> str:
        """Return the file's name on the mirror."""
        return source_name(self.path.name)


def fetch(snapshot: Snapshot, folder: Path, max_pages: int | None = None) -> list[Fetched]:
    """Return the snapshot's files, in order. A download goes to `folder/<wiki>/<date>/`, up to `max_pages` articles.

    Files that are on disk already are verified in place, and returned whole whatever `max_pages` is.
    An earlier download is read through, and fetched again if it is damaged.
    """
    try:
        return _download(snapshot, folder, max_pages) if snapshot.server else _verify(snapshot)
    except OSError as error:
        raise LinkdescError(f"{error.filename or folder}: {error.strerror or error}") from error


def bytes_to_download(snapshot: Snapshot, folder: Path) -> int:
    """Return the bytes that `fetch` has left to download: an upper bound under `max_pages`."""
    return sum(transfer.missing_bytes() for transfer in _transfers(snapshot, folder))


def are_intact(files: Sequence[Path], *, thorough: bool) -> bool:
    """Return whether downloads are as their receipts say. Unless `thorough`, only those with a new stamp are read."""
    return all(
        file.is_file() and any(receipt.verify(file, thorough=thorough) for receipt in receipts_in(file.parent))
        for file in files
    )


def downloaded_files(folder: Path, but: Sequence[str] = ()) -> list[Path]:
    """Return the files under a folder of downloads that receipts prove linkdesc wrote. No symbolic link is followed.

    Downloads with one of the checksums in `but` are left out.
    """
    if folder.is_symlink() or not folder.is_dir():
        return []
    receipts = receipts_in(folder)
    others = [receipt for receipt in receipts if not any(map(receipt.is_for, but))]
    files = list(dict.fromkeys(path for receipt in others for path in receipt.written()))
    lock = folder / _LOCK
    if files and others == receipts and lock.is_file() and not lock.is_symlink() and not lock.stat().st_size:
        files.append(lock)
    return files + [path for child in sorted(folder.iterdir()) for path in downloaded_files(child, but)]


def _verify(snapshot: Snapshot) -> list[Fetched]:
    """Return files that are on disk, once each has passed the mirror's checksum."""
    from linkdesc_assets.runtime.progress import progress

    listed = snapshot.files if snapshot.date else ()  # a user's own files have no checksum but that of their bytes
    for file in progress(listed, desc=f"verifying {snapshot.wiki}", unit=" files"):
        if not file.matches(Path(file.location)):
            raise LinkdescError(f"{file.location}: fails its checksum: it is damaged, incomplete or has just changed")
    return [Fetched(Path(file.location)) for file in snapshot.files]


def _snapshot_folder(snapshot: Snapshot, folder: Path) -> Path:
    return folder / snapshot.wiki / str(snapshot.date)


def _transfers(snapshot: Snapshot, folder: Path) -> list[Transfer]:
    if not snapshot.server:
        return []
    from linkdesc_assets.wiki.transfer import Transfer

    return [Transfer(snapshot.server, file, _snapshot_folder(snapshot, folder)) for file in snapshot.files]


def _download(snapshot: Snapshot, folder: Path, max_pages: int | None) -> list[Fetched]:
    from filelock import FileLock

    from linkdesc_assets.runtime.progress import progress

    transfers = _transfers(snapshot, folder)
    with FileLock(_snapshot_folder(snapshot, folder) / _LOCK):
        total = bytes_to_download(snapshot, folder) if max_pages is None else None
        with progress(desc=f"downloading {snapshot.wiki}", total=total, unit="B", unit_scale=True) as bar:
            if max_pages is None:
                return _download_all(transfers, bar.update)
            language = snapshot.wiki.removesuffix("wiki").replace("_", "-")
            return _download_first(transfers, max_pages, language, bar.update)


def _download_all(transfers: list[Transfer], advance: Advance) -> list[Fetched]:
    """Return the files, fetched several at once. A failure or an interrupt stops the others at their next chunk."""
    from linkdesc_assets.wiki.server import CONNECTIONS

    stopped = Event()

    def step(size: int) -> None:
        if stopped.is_set():
            raise CancelledError
        advance(size)

    with ThreadPool(CONNECTIONS) as pool:  # unlike an executor's, these threads cannot hold up the process's exit
        try:
            paths = dict(pool.imap_unordered(lambda transfer: (transfer, transfer.whole(step)), transfers))
        finally:
            stopped.set()
    return [Fetched(paths[transfer]) for transfer in transfers]


def _download_first(transfers: list[Transfer], wanted: int, language: str, advance: Advance) -> list[Fetched]:
    """Return the files that hold the first `wanted` articles. The last is cut after that many."""
    fetched = []
    for transfer in transfers:
        path, articles = transfer.first(wanted, language, advance)
        wanted -= articles
        fetched.append(Fetched(path, partial=not wanted))
        if not wanted:
            break
    return fetched
