"""Finding a benchmark's files in folders and archives, and naming the line of a mistake in one."""

import gzip
import io
import json
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from linkdesc_assets.errors import LinkdescError
from linkdesc_assets.runtime.archives import DAMAGE, is_archive, members


@dataclass(frozen=True)
class Source:
    """It holds a file's bytes. The path of an archive's member goes on from the archive's path."""

    path: Path
    content: bytes

    @property
    def stem(self) -> str:
        """Return the file's name without its suffix, and without .gz."""
        return Path(self.path.name.removesuffix(".gz")).stem

    @cached_property
    def text(self) -> str:
        """Return the content as text."""
        try:
            return io.TextIOWrapper(io.BytesIO(self.content), encoding="utf-8-sig").read()
        except UnicodeDecodeError as error:
            raise self.error(error.object.count(b"\n", 0, error.start) + 1, "not UTF-8 text") from error

    def lines(self) -> list[tuple[int, str]]:
        """Return the lines that are not blank, with their numbers. There is at least one."""
        lines = [(number, line) for number, line in enumerate(self.text.split("\n"), 1) if line.strip()]
        if not lines:
            raise self.error(1, "the file is empty")
        return lines

    def json(self) -> Any:
        """Return the content as JSON."""
        try:
            return json.loads(self.text)
        except json.JSONDecodeError as error:
            raise self.error(error.lineno, f"not JSON: {error.msg}") from error

    def line_of(self, *needles: str) -> int:
        """Return the line where the first of `needles` that the text holds ends, or else 1."""
        ends = (self.text.find(needle) + len(needle) for needle in needles if needle in self.text)
        return self.text.count("\n", 0, next(ends, 0)) + 1

    def error(self, line: int, cause: str) -> LinkdescError:
        """Return the error for a mistake on a line."""
        return LinkdescError(f"{self.path}, line {line}: {' '.join(cause.splitlines())}")

    def record_error(self, key: str, cause: str) -> LinkdescError:
        """Return the error for a mistake in the JSON record with this id."""
        return self.error(self.line_of(f'"{key}"'), f"{key}: {cause}")


def first_mistake(error: ValidationError) -> str:
    """Return a record's first mistake, with the path of its field."""
    mistake = error.errors()[0]
    cause = "expected a JSON object" if mistake["type"] == "model_type" else mistake["msg"].lower()
    return ": ".join(filter(None, [".".join(map(str, mistake["loc"])), cause]))


def require(path: Path, *endings: str, holding: bytes = b"") -> list[Source]:
    """Return the one file that `path` is, or else those in it with one of `endings` and with the bytes `holding`."""
    if not path.exists():
        raise LinkdescError(f"{path}: no such file or folder")
    single = path.is_file() and not is_archive(path)
    sources = find(path, "") if single else [source for source in find(path, *endings) if holding in source.content]
    if not sources:
        wanted = f" and that has {holding.decode()}" if holding else ""
        raise LinkdescError(f"{path}: holds no file whose name ends in {' or '.join(endings)}{wanted}")
    return sources


def find(path: Path, *endings: str) -> list[Source]:
    """Return the files at or below `path`, in archives too, whose names have one of `endings`, sorted by path."""
    files = [file for file in path.rglob("*") if _visible(file.relative_to(path))] if path.is_dir() else [path]
    sources: list[Source] = []
    for file in filter(Path.is_file, files):
        try:
            sources.extend(_unpack(file, endings))
        except DAMAGE as error:
            raise LinkdescError(f"{file}: cannot be read: {str(error).splitlines()[0].rstrip(':')}") from error
    return sorted(sources, key=lambda source: source.path)


def nearest(sources: Sequence[Source], path: Path) -> Source | None:
    """Return the source with the file name of `path` that shares the most folders with it."""
    named = (source for source in sources if source.path.name == path.name)
    return max(named, key=lambda source: len(os.path.commonpath([source.path, path])), default=None)


def _visible(path: Path) -> bool:
    return not any(part.startswith(".") for part in path.parts)


def _unpack(file: Path, endings: tuple[str, ...]) -> Iterator[Source]:
    if is_archive(file):
        for path, stream in members(file, lambda name: name.name.endswith(endings) and _visible(name)):
            yield _source(path, stream.read())
    elif file.name.endswith(endings):
        yield _source(file, file.read_bytes())


def _source(path: Path, content: bytes) -> Source:
    return Source(path, gzip.decompress(content) if path.suffix == ".gz" else content)
