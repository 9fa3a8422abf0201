"""The download of one file: resumed, verified, and recorded in a receipt so that it happens once."""

import json
from collections import deque
from collections.abc import Callable, Generator, Iterator
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from linkdesc_assets.errors import LinkdescError
from linkdesc_assets.store.artifacts import fingerprint, write_file
from linkdesc_assets.wiki.mirror import DumpFile, stamp
from linkdesc_assets.wiki.partial import Corrupt, count_articles, write_start
from linkdesc_assets.wiki.server import Server

T = TypeVar("T")
Advance = Callable[[int], object]


class Transfer:
    """The file grows under a `.part` name, and takes its own only once it matches its checksum."""

    def __init__(self, server: Server, file: DumpFile, folder: Path) -> None:
        self._server, self._file, self._path = server, file, folder / file.name
        self._stem = folder / f"{file.name}.{fingerprint(file.checksum)[:8]}"  # a mirror can replace a file
        self._part, self._receipt = Path(f"{self._stem}.part"), Path(f"{self._stem}.json")

    def missing_bytes(self) -> int:
        if self._is_verified(self._path):
            return 0
        return max(0, self._file.size - (self._part.stat().st_size if self._part.exists() else 0))

    def whole(self, advance: Advance) -> Path:
        if not self._is_verified(self._path):
            self._consume(partial(deque, maxlen=0), advance)
        return self._path

    def first(self, limit: int, language: str, advance: Advance) -> tuple[Path, int]:
        """A file cut after `limit` articles, or the whole one if it has fewer; and how many articles that holds."""
        short = Path(f"{self._stem}.first-{limit}.xml.bz2")
        if self._is_verified(short):
            return short, limit
        if (articles := self._recorded().get("articles", limit)) < limit:
            return self.whole(advance), articles
        count = self._consume(lambda packed: count_articles(packed, limit, self._path, language), advance)
        if count.cut is None:
            self._record("articles", count.articles)
            return self._path, count.articles
        source = self._path if self._is_verified(self._path) else self._part
        write_file(short, partial(write_start, _read(source), count.cut))
        self._record(short.name, stamp(short))
        return short, limit

    def _consume(self, reader: Callable[[Iterator[bytes]], T], advance: Advance) -> T:
        """Runs a reader over the file. Corrupt data is thrown away, and fetched once more from the start."""
        for _ in range(2):
            try:
                with closing(self._chunks(advance)) as chunks:
                    return reader(chunks)
            except Corrupt as error:
                check = error
                self._part.unlink(missing_ok=True)
        raise LinkdescError(f"{self._file.location}: fails {check}, also when fetched again; try another mirror")

    def _chunks(self, advance: Advance) -> Generator[bytes, None, None]:
        """All of the file: what is on disk, and then what the server sends, only as fast as it is read."""
        if self._is_verified(self._path):
            yield from _read(self._path)
            return
        if self._path.exists():  # put there or touched by someone else: the checksum will tell
            self._path.replace(self._part)
        with self._part.open("ab") as part:
            yield from _read(self._part)
            with closing(self._server.stream(self._file.location, part.tell(), self._file.size)) as chunks:
                for chunk in chunks:
                    advance(len(chunk))
                    part.write(chunk)
                    yield chunk
        if not self._file.matches(self._part):
            raise Corrupt("its checksum")
        self._record(self._path.name, stamp(self._part.replace(self._path)))

    def _is_verified(self, path: Path) -> bool:
        return path.exists() and self._recorded().get(path.name) == stamp(path)

    def _recorded(self) -> dict[str, Any]:
        return json.loads(self._receipt.read_bytes()) if self._receipt.exists() else {}

    def _record(self, key: str, value: object) -> None:
        write_file(self._receipt, lambda path: path.write_text(json.dumps(self._recorded() | {key: value})))


def _read(path: Path) -> Iterator[bytes]:
    with path.open("rb") as file:
        yield from iter(lambda: file.read(1 << 16), b"")
