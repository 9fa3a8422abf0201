"""The rows of Tatoeba's downloads, a block at a time. A file's first line says which kind it is."""

import codecs
import re
from collections.abc import Iterator
from pathlib import Path
from typing import IO, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from linkdesc_assets.errors import LinkdescError
from linkdesc_assets.runtime.archives import DAMAGE, streams

BLOCK = 1 << 22  # bytes
_DUMP = re.compile(r"((?:[a-z-]+_)?(?:sentences|links))(?:\.[ct]sv)?(\.tar)?(\.bz2|\.gz)?")
_MEMBER = re.compile(r"[^._].*\.(txt|tsv|csv)", re.IGNORECASE)  # not _about.txt


class Layout(NamedTuple):
    table: str
    pattern: str
    columns: tuple[int, ...]
    described: str


_ID, _TEXT = "[0-9]{1,9}", r"[^\t]*"
_LAYOUTS = (
    Layout("links", rf"^{_ID}\t{_ID}$", (0, 1), "two sentence ids"),
    Layout("sentences", rf"^{_ID}\t([a-z]{{3,4}}|\\N|)\t", (0, 1, 2), "an id, a language and a sentence"),
    Layout("pairs", rf"^{_ID}\t{_TEXT}\t{_ID}\t{_TEXT}\t*$", (1, 3), "an id, a sentence, an id and its translation"),
    Layout("pairs", rf"^{_TEXT}\t{_TEXT}(\t(CC.*)?)?$", (0, 1), "a sentence, its translation and at most a CC credit"),
)


def files_at(path: Path) -> list[Path]:
    """Return the file itself, or a folder's sentences and links: the unpacked ones, where it holds both."""
    if not path.exists():
        raise LinkdescError(f"{path}: no such file or folder")
    if not path.is_dir():
        return [path]
    longest_first = sorted(path.iterdir(), key=lambda file: -len(file.name))
    found = {name[1]: file for file in longest_first if (name := _DUMP.fullmatch(file.name.lower())) and file.is_file()}
    if not found:
        raise LinkdescError(f"{path}: holds no sentences.csv and links.csv; for a file of pairs, name the file")
    return sorted(found.values())


def tables(file: Path) -> Iterator[tuple[Path, Iterator[tuple[str, list[pa.Array]]]]]:
    """Yield the file, or each table in an archive, with its blocks as a table's name and columns."""
    found = False
    try:
        for path, stream in streams(file, lambda name: _MEMBER.fullmatch(name.name)):
            found = True
            yield path, _blocks(path, stream)
    except DAMAGE as error:
        raise _damaged(str(file), error) from error
    if not found:
        raise LinkdescError(f"{file}: holds no .txt, .tsv or .csv file")


def _blocks(path: Path, stream: IO[bytes]) -> Iterator[tuple[str, list[pa.Array]]]:
    layout, number, ended = None, 1, True
    while block := _read(stream, f"{path}, line {number} or later"):
        try:
            text = block.removeprefix(codecs.BOM_UTF8).decode()
        except UnicodeDecodeError as error:
            number += error.object.count(b"\n", 0, error.start)
            raise LinkdescError(f"{path}, line {number}: not UTF-8 text") from error
        lines = pc.utf8_rtrim(pc.split_pattern(pa.array([text]), "\n").flatten(), "\r")
        filled = pc.not_equal(pc.utf8_trim_whitespace(lines), "")
        if rows := lines.filter(filled):
            layout = layout or next(
                (known for known in _LAYOUTS if re.match(known.pattern, rows[0].as_py())), _LAYOUTS[-1]
            )
            wrong = pc.index(pc.and_not(filled, pc.match_substring_regex(lines, layout.pattern)), True).as_py()
            if wrong >= 0:
                raise LinkdescError(
                    f"{path}, line {number + wrong}: expected {layout.described}, with tabs between them;"
                    f" found {lines[wrong].as_py()[:60]!r}"
                )
            fields = pc.split_pattern(rows, "\t")
            yield layout.table, [pc.list_element(fields, column) for column in layout.columns]
        number = number + len(lines) - 1
        ended = not filled[-1].as_py()
    if layout is None:
        raise LinkdescError(f"{path}, line 1: the file is empty")
    if layout.table != "pairs" and not ended:  # half an id would link the wrong sentences
        raise LinkdescError(f"{path}, line {number}: the line has no end, so the file is cut short")


def _read(stream: IO[bytes], location: str) -> bytes:
    try:
        return stream.read(BLOCK) + stream.readline()
    except DAMAGE as error:
        raise _damaged(location, error) from error


def _damaged(location: str, error: Exception) -> LinkdescError:
    cause = " ".join(str(error).split())
    fault = "cannot be read" if getattr(error, "errno", None) else "cut short or damaged"
    return LinkdescError(f"{location}: {fault}: {cause}")
