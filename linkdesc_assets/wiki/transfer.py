"""The download of one file: resumed, verified, and recorded in a receipt so that it happens once."""

from collections import deque
from collections.abc import Callable, Generator, Iterator
from contextlib import closing
from functools import partial
from pathlib import Path

from linkdesc_assets.errors import LinkdescError
from linkdesc_assets.store.files import write_file
from linkdesc_assets.wiki.partial import Corrupt, count_articles, write_start
from linkdesc_assets.wiki.receipts import Receipt, receipts_in
from linkdesc_assets.wiki.server import Server
from linkdesc_assets.wiki.snapshots import DumpFile

Advance = Callable[[int], object]  # is told how many more bytes have arrived


class Transfer:
    """The file grows under a `.part` name, and takes its final name only once it matches its checksum."""

    def __init__(self, server: Server, file: DumpFile, folder: Path) -> None:
        self._server = server
        self._file = file
        self._path = folder / file.name
        self._receipt = Receipt.of(self._path, file.checksum)
        self._part = self._receipt.part

    def missing_bytes(self) -> int:
        """Return the number of bytes that are left to download."""
        if self._receipt.verify(self._path, thorough=False) or self._is_supplied():
            return 0
        return max(0, self._file.size - (self._part.stat().st_size if self._part.exists() else 0))

    def whole(self, advance: Advance) -> Path:
        """Return the path of the whole file, once it is downloaded and verified."""
        if not self._is_whole():
            self._consume(partial(deque, maxlen=0), advance)
        return self._path

    def first(self, limit: int, language: str, advance: Advance) -> tuple[Path, int]:
        """Return a file cut after `limit` articles, or the whole one if it has fewer; and its number of articles."""
        short = self._receipt.first(limit)
        if self._receipt.verify(short, thorough=True):
            return short, limit
        if (articles := self._receipt.read().get("articles", limit)) < limit:
            return self.whole(advance), articles
        count = self._consume(lambda packed: count_articles(packed, limit, self._path, language), advance)
        if count.cut is None:
            self._receipt.update({"articles": count.articles})
            return self._path, count.articles
        write_file(short, partial(write_start, _read(self._path if self._path.exists() else self._part), count.cut))
        self._receipt.record(short, short)
        return short, limit

    def _consume[T](self, reader: Callable[[Iterator[bytes]], T], advance: Advance) -> T:
        """Return what a reader makes of the file. Corrupt data is thrown away, and fetched once more from the start."""
        for _ in range(2):
            try:
                with closing(self._chunks(advance)) as chunks:
                    return reader(chunks)
            except Corrupt as error:
                check = error
                self._part.unlink(missing_ok=True)
        if self._receipt.read().keys() == {"supplied"}:  # it stood for the part alone
            self._receipt.path.unlink()
        raise LinkdescError(f"{self._file.location}: fails {check}, also when fetched again; try another mirror")

    def _chunks(self, advance: Advance) -> Generator[bytes]:
        """Yield all of the file: what is on disk, and then what the server sends, only as fast as it is read."""
        if self._is_whole():
            yield from _read(self._path)
            return
        self._path.unlink(missing_ok=True)  # a download that was damaged since, or that the mirror has replaced
        self._receipt.update({"supplied": False})
        with self._part.open("ab") as part:
            yield from _read(self._part)
            with closing(self._server.stream(self._file.location, part.tell(), self._file.size)) as chunks:
                for chunk in chunks:
                    advance(len(chunk))
                    part.write(chunk)
                    yield chunk
        if not self._file.matches(self._part):
            raise Corrupt("its checksum")
        self._receipt.record(self._path, self._part)
        self._part.replace(self._path)

    def _is_whole(self) -> bool:
        """Return whether all of the file is there, by reading it. A user's file is used or refused, never replaced."""
        if not self._is_supplied():
            return self._receipt.verify(self._path, thorough=True)
        if not self._file.matches(self._path):
            raise LinkdescError(f"{self._path}: linkdesc did not download it, and it fails its checksum: move it away")
        self._receipt.update({"supplied": True})
        self._receipt.record(self._path, self._path)
        return True

    def _is_supplied(self) -> bool:
        """Return whether a file that linkdesc did not download has the download's name."""
        return self._path.exists() and not any(receipt.claims(self._path) for receipt in receipts_in(self._path.parent))


def _read(path: Path) -> Iterator[bytes]:
    with path.open("rb") as file:
        yield from iter(lambda: file.read(1 << 16), b"")
