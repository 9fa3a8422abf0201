"""The commands' input: arguments, or the lines of a file."""

import io
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import chain, islice
from pathlib import Path
from typing import TypeVar

import orjson

from linkdesc_assets.errors import LinkdescError
from linkdesc_assets.spans import MOST_CHARACTERS, Marked, Mention, checked, to_marked, to_mention

T = TypeVar("T")


def _parsed(texts: Sequence[str], source: str | None, parse: Callable[[str], T]) -> Iterator[T]:
    """The arguments or the file's lines. A fault in the first is raised at once, before any model is loaded."""
    if tuple(texts) == ("-",) and not source:
        texts, source = (), "-"
    if bool(texts) == bool(source):
        raise LinkdescError("give either the text, or --input FILE (- for standard input)")
    return _begun(_file_lines(source, parse) if source else iter([parse(text) for text in texts]))


def _begun(items: Iterator[T]) -> Iterator[T]:
    return chain(list(islice(items, 1)), items)


def _opened(source: str) -> io.TextIOWrapper:
    """Bytes that are not UTF-8 become surrogates, so that they are refused with their place."""
    return io.TextIOWrapper(
        sys.stdin.buffer if source == "-" else Path(source).open("rb"), "utf-8-sig", "surrogateescape"
    )


@contextmanager
def _within(source: str, place: str = "") -> Iterator[None]:
    try:
        yield
    except LinkdescError as error:
        raise LinkdescError(f"{'standard input' if source == '-' else source}{place}: {error}") from None


def _at_most(longest: int, text: str) -> str:
    if len(text) > longest:
        raise LinkdescError(f"it is longer than the limit of {longest:,} characters: split it")
    return text


def _file_lines(source: str, parse: Callable[[str], T], longest: int = MOST_CHARACTERS) -> Iterator[T]:
    with _opened(source) as stream:
        for number, line in enumerate(iter(lambda: stream.readline(longest + 1), ""), 1):
            with _within(source, f", line {number}"):
                item = parse(_at_most(longest, line.removesuffix("\n")))
            yield item


def page_of(source: str) -> str:
    with _opened(source) as stream, _within(source):
        return checked(_at_most(MOST_CHARACTERS, stream.read(MOST_CHARACTERS + 1)))


def questions_of(source: str) -> Iterator[tuple[str, str]]:
    """Questions and their pages. A blank line has neither."""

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

    return _begun(_file_lines(source, pair, 8 * MOST_CHARACTERS))  # an escaped character takes six


def texts_to_describe(texts: Sequence[str], source: str | None) -> Iterator[Marked]:
    return _parsed(texts, source, to_marked)


def mentions_of(texts: Sequence[str], source: str | None) -> list[Mention | None]:
    """None for a blank line."""
    return list(_parsed(texts, source, lambda line: to_mention(line) if line.strip() else None))


def pairs_to_compare(texts: Sequence[str], source: str | None) -> Iterator[list[Mention]]:
    """An empty list for a blank line."""

    def pair(sides: Sequence[str]) -> list[Mention]:
        if len(sides) != 2:
            raise LinkdescError(f"expected two texts (in a file, split by a tab); found {len(sides)}")
        return list(map(to_mention, sides))

    if texts and not source and tuple(texts) != ("-",):
        return iter([pair(texts)])
    return _parsed(texts, source, lambda line: pair(line.rstrip("\t").split("\t")) if line.strip() else [])
