"""The commands' input: arguments, or the lines of a file.

Lines come in bursts. A burst ends where the next line has not arrived, so that a waiting program gets its answers.
"""

import codecs
import re
import select
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from itertools import chain, dropwhile, groupby, islice
from pathlib import Path
from typing import Any, TypeVar

import orjson

from linkdesc_assets.errors import LinkdescError
from linkdesc_assets.text.spans import MOST_CHARACTERS, Marked, Mention, checked, to_marked, to_mention

T = TypeVar("T")
Bursts = Iterator[Iterator[T]]
BLOCK_BYTES = 1 << 16
PAUSE_SECONDS = 0.003  # of silence on a pipe, after which its writer is taken to be waiting
_CELL = r'(?:"((?:[^"]|"")*+)"|([^\t]+))'  # as a spreadsheet quotes it, or else plain
_TWO_CELLS = re.compile(rf"{_CELL}\t{_CELL}\t*")


def _parsed(texts: Sequence[str], source: str | None, parse: Callable[[str], T]) -> Bursts[T]:
    """Return the arguments or the file's lines, parsed."""
    if tuple(texts) == ("-",) and not source:
        texts, source = (), "-"
    if bool(texts) == bool(source):
        raise LinkdescError("give either the text, or --input FILE (- for standard input)")
    return _bursts(source, parse) if source else iter([iter([parse(text) for text in texts])])


def _bursts(source: str, parse: Callable[[str], T], longest: int = MOST_CHARACTERS) -> Bursts[T]:
    """Return the file's lines, parsed. A fault in the first is raised at once, before any model is loaded."""

    def parsed() -> Iterator[Any]:
        number = 1
        with _within(source, lambda: f", line {number}"):
            for line in _lines(_blocks(source), longest):
                yield None if line is None else (parse(_at_most(longest, line)),)
                number += line is not None

    items = dropwhile(lambda item: item is None, parsed())
    groups = groupby(chain(list(islice(items, 1)), items), bool)
    return ((item for (item,) in group) for arrived, group in groups if arrived)


def _blocks(source: str) -> Iterator[str | None]:
    """Yield the text as it arrives, and None before each wait.

    Bytes that are not UTF-8 become surrogates, so that they are refused with their line.
    """
    decoder, first = codecs.getincrementaldecoder("utf-8-sig")("surrogateescape"), True
    stream: Any
    with nullcontext(sys.stdin.buffer) if source == "-" else Path(source).open("rb") as stream:
        while True:
            if not stream.seekable() and not select.select([stream], [], [], PAUSE_SECONDS)[0]:
                yield None
            block = stream.read1(BLOCK_BYTES)
            if first and _is_utf16(block):
                raise LinkdescError("a text is not valid UTF-8: this looks like UTF-16, so save it as UTF-8")
            yield decoder.decode(block, final=not block)
            if not block:
                return
            first = False


def _is_utf16(head: bytes) -> bool:
    """Return whether there is a byte-order mark, or a NUL for each space: without a mark it can pass for UTF-8."""
    marked = head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    return marked or head.count(0) >= max(head.count(b" ") + (b"\n" in head), 1)


def _lines(blocks: Iterator[str | None], longest: int) -> Iterator[str | None]:
    """Yield the lines, and each None of `blocks`. A CR inside a line is text, unless the input has no LF at all."""
    rest, has_lf = "", False
    for block in blocks:
        if block is None:
            yield None
            continue
        *whole, rest = (rest + block).split("\n")
        has_lf = has_lf or bool(whole)
        yield from (line.rstrip("\r") for line in whole)
        if len(rest) > longest + 1:
            _at_most(longest, rest if has_lf else _without_cr(rest))
    if not has_lf and rest.endswith("\r"):
        yield from rest[:-1].split("\r")
    elif rest:
        yield rest.rstrip("\r") if has_lf else _without_cr(rest)


def _without_cr(text: str) -> str:
    if "\r" in text:
        raise LinkdescError("it has CR (carriage return) characters and no LF: end each line with LF or CRLF")
    return text


@contextmanager
def _within(source: str, position: Callable[[], str] = str) -> Iterator[None]:
    try:
        yield
    except LinkdescError as error:
        raise LinkdescError(f"{'standard input' if source == '-' else source}{position()}: {error}") from None


def _at_most(longest: int, text: str) -> str:
    if len(text) > longest:
        raise LinkdescError(f"it is longer than the limit of {longest:,} characters: split it")
    return text


def page_of(source: str) -> str:
    """Return the file's whole text, with each line end as an LF."""
    text = ""
    with _within(source):
        for block in filter(None, _blocks(source)):
            if len(text := text + block) > 2 * MOST_CHARACTERS:
                break
        return checked(_at_most(MOST_CHARACTERS, re.sub(r"\r\n?", "\n", text)))


def questions_of(source: str) -> Bursts[tuple[str, str]]:
    """Return questions with their pages. A blank line has neither."""

    def pair(line: str) -> tuple[str, str]:
        if not line.strip():
            return "", ""
        try:
            row = orjson.loads(line)
        except orjson.JSONDecodeError as error:
            raise LinkdescError(f"it is not JSON in UTF-8: {error.msg}, at character {error.pos + 1}") from None
        fields = {key.lower(): value for key, value in row.items()} if isinstance(row, dict) else {}
        if not all(isinstance(fields.get(key), str) for key in ("question", "page")):
            raise LinkdescError('expected an object with the texts "question" and "page"')
        return checked(fields["question"]), checked(fields["page"])

    return _bursts(source, pair, 8 * MOST_CHARACTERS)  # an escaped character takes six


def texts_to_describe(texts: Sequence[str], source: str | None) -> Bursts[Marked]:
    """Return each text with its marked spans."""
    return _parsed(texts, source, to_marked)


def mentions_of(texts: Sequence[str], source: str | None) -> list[Mention | None]:
    """Return each text's one mention, or None for a blank line."""
    return list(chain.from_iterable(_parsed(texts, source, lambda line: to_mention(line) if line.strip() else None)))


def pairs_to_compare(texts: Sequence[str], source: str | None) -> Bursts[list[Mention]]:
    """Return each line's two mentions, or an empty list for a blank line."""

    def pair(sides: Sequence[str]) -> list[Mention]:
        if len(sides) != 2:
            raise LinkdescError(f"expected two texts (in a file, split by a tab); found {len(sides)}")
        return list(map(to_mention, sides))

    if texts and not source and tuple(texts) != ("-",):
        return iter([iter([pair(texts)])])
    return _parsed(texts, source, lambda line: pair(cells) if "".join(cells := _cells(line)).strip() else [])


def _cells(line: str) -> list[str]:
    """Return a line's texts. Unlike the csv module, this unquotes only a cell that is quoted whole."""
    if not (match := _TWO_CELLS.fullmatch(line)):
        return line.rstrip("\t").split("\t")
    return [plain or quoted.replace('""', '"') for quoted, plain in (match.group(1, 2), match.group(3, 4))]
