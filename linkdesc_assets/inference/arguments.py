"""The arguments of the Describer's and the Answerer's methods: from what callers have to checked, plain values."""

import math
import os
import reprlib
from collections.abc import Callable, Iterable, Iterator, Mapping, MappingView, Sequence, Set
from functools import partial
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from linkdesc_assets.errors import LinkdescError
from linkdesc_assets.text.spans import Marked, Mention, checked, to_marked, to_mention


def _plain(value: Any) -> Any:
    """Return Arrow's and numpy's values as Python's, and any other as it is."""
    if isinstance(value, pa.Scalar):
        return value.as_py()
    if isinstance(value, pa.Array | pa.ChunkedArray):
        return value.to_pylist()
    return value.tolist() if isinstance(value, np.ndarray | np.generic) else value


def _is_table(value: Any) -> bool:
    return any(hasattr(type(value), name) for name in ("columns", "column_names"))


def _unexpected(expected: str, value: Any) -> LinkdescError:
    if _is_table(value):
        return LinkdescError(f"expected {expected}, not a whole {type(value).__name__}: pass one of its columns")
    shown = " ".join(reprlib.repr(value).split())
    return LinkdescError(f"expected {expected}, not {shown}{'' if value is None else f' ({type(value).__name__})'}")


def _is_number(value: Any) -> bool:
    value = _plain(value)
    return isinstance(value, Real) and not isinstance(value, bool) and (isinstance(value, int) or math.isfinite(value))


def _integer(value: Any, expected: str, least: float = -math.inf) -> int:
    """Return a whole number as an int. A column with a gap in it holds its integers as floats."""
    value = _plain(value)
    if not _is_number(value) or value != int(value) or value < least:
        raise _unexpected(expected, value)
    return int(value)


def count(value: Any, name: str, least: int) -> int:
    """Return the argument called `name` as an int of at least `least`."""
    return _integer(value, f"a whole number from {least} up for {name}", least)


def probability(value: Any, name: str) -> float:
    """Return the argument called `name` as a number from 0 to 1."""
    if not (_is_number(value) and 0 <= value <= 1):
        raise _unexpected(f"a number from 0 to 1 for {name}", value)
    return float(value)


def flag(value: Any, name: str) -> bool:
    """Return the argument called `name`, which must be True or False."""
    if not isinstance(value := _plain(value), bool):
        raise _unexpected(f"True or False for {name}", value)
    return value


def text_of(value: Any, expected: str = "a text") -> str:
    """Return a text that a model can read."""
    if not isinstance(value := _plain(value), str):
        raise _unexpected(expected, value)
    return checked(str.__str__(value))


def path_of(value: Any) -> Path:
    """Return a folder's absolute path, which names the same folder in any process."""
    if not isinstance(value, str | os.PathLike):
        raise _unexpected("a folder's path", value)
    return Path(value).expanduser().absolute()


def language_of(value: Any, known: Sequence[str]) -> str:
    """Return which of a model's languages a code names, or "" for None, "" and a language that the model lacks."""
    code = "" if value is None else text_of(value, "a language code").strip().lower().replace("_", "-")
    languages = {language.replace("_", "-"): language for language in known}
    if not code or code in languages or code == "simple":  # the code of Simple English Wikipedia
        return languages.get(code, "")
    import langcodes

    primary = code.partition("-")[0]
    if not (primary.isascii() and primary.isalpha() and langcodes.tag_is_valid(primary)):
        raise LinkdescError(
            f"the language {value!r} is not a code such as en or pt-BR; the model has {', '.join(known)}"
        )
    return languages.get(primary) or languages.get(langcodes.standardize_tag(primary, macro=True), "")


def _items(values: Any, expected: str) -> Iterator[Any]:
    """Return an iterator over rows. A table or a dictionary would give its keys, and a set has no order."""
    values = _plain(values)
    unordered = isinstance(values, Set) and not isinstance(values, MappingView)
    if unordered or _is_table(values) or isinstance(values, str | bytes | bytearray | memoryview | Mapping):
        raise _unexpected(expected, values)
    try:
        return iter(values)
    except TypeError:
        raise _unexpected(expected, values) from None


def _each[T](check: Callable[[Any], T], rows: Iterable[Any], name: str = "row") -> Iterator[T]:
    """Yield each row as `check` returns it. An error gains the number of its row."""
    for index, row in enumerate(rows):
        try:
            yield check(row)
        except LinkdescError as error:
            raise type(error)(f"{name} {index}: {error}") from None


def _is_text(value: Any) -> bool:
    return isinstance(value, str | pa.StringScalar | pa.LargeStringScalar | pa.StringViewScalar)


def _span(value: Any) -> tuple[int, int]:
    expected = "a span's (start, end)"
    value = _plain(value)
    named = isinstance(value, Mapping) and "start" in value and "end" in value
    offsets = [value["start"], value["end"]] if named else list(_items(value, expected))
    if len(offsets) != 2:
        raise _unexpected(expected, value)
    start, end = (_integer(offset, "a whole number for an offset") for offset in offsets)
    return start, end


def _spans(value: Any) -> list[tuple[int, int]]:
    """Return the spans of one text. A bare (start, end) is one span."""
    if type(value) is list and all(type(span) is tuple and tuple(map(type, span)) == (int, int) for span in value):
        return value
    spans = list(_items(value, "a list of (start, end) spans"))
    return [_span(spans)] if len(spans) == 2 and all(map(_is_number, spans)) else list(map(_span, spans))


def _query(text: Any, spans: Any = None, marks: bool = True) -> Marked | str:
    """Return a text with its spans, or the text alone when its mentions are to be found."""
    if isinstance(text, Marked) and spans is None:
        text, spans = text.text, text.spans or None
        if spans is None:
            return text_of(text)
    if (spans := _plain(spans)) is not None:
        return to_marked(text_of(text), _spans(spans))
    if not marks:
        return text_of(text)
    marked = to_marked(text_of(text))
    return marked if marked.spans else marked.text


def query_stream(texts: Any, marks: bool = True) -> Iterator[Marked | str]:
    """Return an iterator that checks each text as it arrives."""
    return _each(partial(_query, marks=flag(marks, "marks")), _items(texts, "an iterable of texts"))


def queries(texts: Any, spans: Any, marks: bool = True) -> tuple[list[Marked | str], bool]:
    """Return the texts to describe, and whether the caller gave several."""
    marks = flag(marks, "marks")
    if _is_text(texts):
        return [_query(texts, spans, marks)], False
    texts = list(_items(texts, "a text or a list of texts"))
    spans = [None] * len(texts) if spans is None else list(_items(spans, "a list of spans for each text"))
    if len(spans) != len(texts):
        raise LinkdescError(f"{len(texts)} texts need as many lists of spans, not {len(spans)}")
    return list(_each(lambda row: _query(row[0], row[1], marks), zip(texts, spans, strict=True))), True


def _has_offsets(value: Any) -> bool:
    return isinstance(value, tuple | list) and len(value) == 3 and _is_text(value[0]) and _is_number(value[1])


def _mention(value: Any) -> Mention:
    if _has_offsets(value := _plain(value)):
        return to_mention((text_of(value[0]), *_span(value[1:])))
    return to_mention(text_of(value, "a text with one [[mark]], or (text, start, end)"))


def mentions(values: Any, name: str = "row") -> tuple[list[Mention], bool]:
    """Return the mentions, and whether the caller gave several."""
    if _is_text(values) or _has_offsets(values := _plain(values)):
        return [_mention(values)], False
    return list(_each(_mention, _items(values, "a text, (text, start, end) or a list of those"), name)), True


def _texts(values: Any, kind: str) -> tuple[list[str], bool]:
    if _is_text(values):
        return [text_of(values)], False
    return list(_each(lambda row: text_of(row, f"a {kind}"), _items(values, f"a {kind} or a list of them"))), True


def _paired[T](
    first: tuple[list[T], bool], second: tuple[list[T], bool], mismatch: str
) -> tuple[list[tuple[T, T]], bool]:
    """Return the pairs, and whether there are several. A single value is paired with each of a list's."""
    (firsts, several_firsts), (seconds, several_seconds) = first, second
    if several_firsts and several_seconds and len(firsts) != len(seconds):
        raise LinkdescError(mismatch.format(len(firsts), len(seconds)))
    firsts = firsts if several_firsts else firsts * len(seconds)
    seconds = seconds if several_seconds else seconds * len(firsts)
    return list(zip(firsts, seconds, strict=True)), several_firsts or several_seconds


def mention_pairs(first: Any, second: Any) -> tuple[list[tuple[Mention, Mention]], bool]:
    """Return the pairs to compare, and whether the caller gave several."""
    sides = mentions(first, "first list, row"), mentions(second, "second list, row")
    return _paired(*sides, "cannot pair {} texts with {}")


def questions(question: Any, page: Any) -> tuple[list[tuple[str, str]], bool]:
    """Return each question with its page, and whether the caller gave several."""
    return _paired(_texts(question, "question"), _texts(page, "page"), "{} questions need one page, or as many; not {}")


def question_stream(pairs: Any) -> Iterator[tuple[str, str]]:
    """Return an iterator that checks each (question, page) as it arrives."""

    def pair(row: Any) -> tuple[str, str]:
        if len(texts := list(_items(row, "(question, page)"))) != 2:
            raise _unexpected("(question, page)", row)
        return text_of(texts[0], "a question"), text_of(texts[1], "a page")

    return _each(pair, _items(pairs, "an iterable of (question, page) pairs"))
