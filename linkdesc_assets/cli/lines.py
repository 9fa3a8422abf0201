"""Reading a file or standard input as it arrives.

Lines come in bursts. A burst ends where the next line has not arrived, so that a waiting program gets its answers.
"""

import codecs
import select
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from itertools import chain, dropwhile, groupby, islice
from pathlib import Path
from typing import Any

from linkdesc_assets.errors import LinkdescError
from linkdesc_assets.text.spans import MOST_CHARACTERS

type Bursts[T] = Iterator[Iterator[T]]
BLOCK_BYTES = 1 << 16
PAUSE_SECONDS = 0.003  # of silence on a pipe, after which its writer is taken to be waiting


def read_bursts[T](source: str, parse: Callable[[str], T], longest: int = MOST_CHARACTERS) -> Bursts[T]:
    """Return the file's lines, parsed. A fault in the first is raised at once, before any model is loaded."""

    def parsed() -> Iterator[Any]:
        number = 1
        with errors_in(source, lambda: f", line {number}"):
            for line in _lines(read_blocks(source), longest):
                yield None if line is None else (parse(within_limit(longest, line)),)
                number += line is not None

    items = dropwhile(lambda item: item is None, parsed())
    groups = groupby(chain(list(islice(items, 1)), items), bool)
    return ((item for (item,) in group) for arrived, group in groups if arrived)


def read_blocks(source: str) -> Iterator[str | None]:
    """Yield the text as it arrives, and None before each wait.

    Bytes that are not UTF-8 become surrogates, so that they are refused with their line.
    """
    decoder = codecs.getincrementaldecoder("utf-8-sig")("surrogateescape")
    first = True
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
    rest = ""
    has_lf = False
    for block in blocks:
        if block is None:
            yield None
            continue
        *whole, rest = (rest + block).split("\n")
        has_lf = has_lf or bool(whole)
        yield from (line.rstrip("\r") for line in whole)
        if len(rest) > longest + 1:
            within_limit(longest, rest if has_lf else _without_cr(rest))
    if not has_lf and rest.endswith("\r"):
        yield from rest[:-1].split("\r")
    elif rest:
        yield rest.rstrip("\r") if has_lf else _without_cr(rest)


def _without_cr(text: str) -> str:
    if "\r" in text:
        raise LinkdescError("it has CR (carriage return) characters and no LF: end each line with LF or CRLF")
    return text


@contextmanager
def errors_in(source: str, position: Callable[[], str] = str) -> Iterator[None]:
    """Start the message of any LinkdescError with the source's name and the position in it."""
    try:
        yield
    except LinkdescError as error:
        raise LinkdescError(f"{'standard input' if source == '-' else source}{position()}: {error}") from None


def within_limit(longest: int, text: str) -> str:
    """Return the text, unless it has more than `longest` characters."""
    if len(text) > longest:
        raise LinkdescError(f"it is longer than the limit of {longest:,} characters: split it")
    return text
