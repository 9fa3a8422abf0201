"""Running a model on one column of a table."""

import sys
from collections import defaultdict, deque
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from linkdesc_assets.errors import LinkdescError
from linkdesc_assets.runtime.progress import progress
from linkdesc_assets.serving.table_writers import Cells, write_rows
from linkdesc_assets.store.files import write_file
from linkdesc_assets.text.spans import Marked, Mention, checked, to_marked, to_mention
from linkdesc_assets.text.tables import Row, format_of, read_table

if TYPE_CHECKING:
    from linkdesc_assets.inference.describer import Describer

_SPAN = {"mention": pa.string(), "mention_start": pa.int64(), "mention_end": pa.int64()}
_WORDS = {"mention_words": pa.list_(pa.string()), "mention_weights": pa.list_(pa.float64())}
_ARTICLE = {"title": pa.string(), "qid": pa.string(), "id": pa.string(), "score": pa.float64()}
DESCRIBED = _SPAN | {"mention_kind": pa.string()} | _WORDS | {f"link_{name}": kind for name, kind in _ARTICLE.items()}
CANDIDATES = {"link_candidates": pa.list_(pa.struct(_ARTICLE))}
SENSES = _SPAN | {"sense": pa.int64()} | _WORDS
_LongInteger = type("LongInteger", (), {})  # marks one that no float holds
_TYPES: dict[frozenset[type], pa.DataType] = {
    frozenset([bool]): pa.bool_(),
    **{frozenset(types): pa.int64() for types in ([int], [_LongInteger], [int, _LongInteger])},
    **{frozenset(types): pa.float64() for types in ([float], [int, float])},
}


class TableJob:
    """Reads a table's column, and writes the results beside its other columns. Faults in either file show at once."""

    def __init__(self, source: Path, column: str | None, output: Path | None, as_json: bool) -> None:
        self.table = read_table(source)
        self.schema, self.length = self.table.schema, self.table.length
        if self.schema is None:
            self.schema, self.length = _survey(source)
            self.table = self.table._replace(columns=self.schema.names)
        if not (found := column and self.table.column(column)):
            raise self.table.lacks(
                f"it has no column {column!r}" if column else "name the column of texts with --column"
            )
        self.column, self.output = found, output
        self.format = format_of(output) if output else "jsonl" if as_json else "csv"
        if output and output.exists() and output.samefile(source):
            raise LinkdescError(f"{output} is the input too: choose another name for the output")
        if output and (output.is_dir() or not output.absolute().parent.is_dir()):
            raise LinkdescError(
                f"cannot write {output}: {'it is a folder' if output.is_dir() else 'its folder does not exist'}"
            )
        self.bad_rows = 0

    def describe(self, describer: Describer, marks: bool, **options: Any) -> None:
        """Write a row for each mention, and one for each text with none. A text is not repeated for each mention."""
        pending = deque[tuple[Row, Marked]]()  # rows whose texts the model has taken

        def texts() -> Iterator[Marked]:
            for row, text in self._parsed(to_marked if marks else lambda text: Marked(checked(text), [])):
                pending.append((row, text or Marked("", [])))
                yield pending[-1][1]

        def results() -> Iterator[tuple[Row, Cells]]:
            for result in descriptions:
                row, text = pending.popleft()
                if not result["mentions"]:
                    yield row, {}
                for nth, mention in enumerate(result["mentions"]):
                    article: Any = mention["article"] or {}
                    cells = _cells(mention["text"], mention, _shift(nth) if text.spans else 0)
                    cells |= {"mention_kind": mention["kind"], "link_candidates": mention.get("candidates")}
                    yield row, cells | {f"link_{name}": article.get(name) for name in _ARTICLE}

        descriptions = describer.describe_stream(texts(), marks=False, **options)
        self._write(results(), DESCRIBED | (CANDIDATES if options.get("candidates") else {}), [self.column])

    def senses(self, describer: Describer, **options: Any) -> None:
        """Write each row with the sense of its marked span. Grouping needs all texts, so it reads them first."""
        mentions: dict[int, Mention | None] = {row.number: mention for row, mention in self._parsed(to_mention)}
        senses = iter(describer.senses(list(filter(None, mentions.values())), **options))

        def results() -> Iterator[tuple[Row, Cells]]:
            for row in read_table(self.table.path).rows:
                if mention := mentions.get(row.number):
                    sense = next(senses)
                    yield row, _cells(mention.anchor, sense, _shift(0)) | {"sense": sense["sense"]}
                elif row.number in mentions:
                    yield row, {}

        self._write(results(), SENSES, [])

    def _parsed[T](self, parse: Callable[[str], T]) -> Iterator[tuple[Row, T | None]]:
        """Yield each good row with its parsed text, or None if that is empty, and report the others."""
        bar = progress(self.table.rows, desc=self.table.path.name, unit=" rows", total=self.length)
        for row in bar:
            try:
                if row.fault or not isinstance(text := row.cells.get(self.column), str | None):
                    raise LinkdescError(row.fault or f"its {self.column!r} is not a text")
                parsed = parse(text) if text and text.strip() else None
            except LinkdescError as error:
                self.bad_rows += 1
                bar.write(f"{self.table.path}, {row.name}: {error}", sys.stderr)
            else:
                yield row, parsed

    def _write(self, results: Iterator[tuple[Row, Cells]], added: dict[str, pa.DataType], dropped: list[str]) -> None:
        kept = [field for field in self.schema if field.name not in dropped]
        names = {name: _free(name, self.schema.names) for name in ("row", *added)}
        schema = pa.schema([(names["row"], pa.int64()), *kept, *((names[name], kind) for name, kind in added.items())])
        columns = [field.name for field in kept]
        rows = (
            {names["row"]: row.number}
            | {name: row.cells.get(name) for name in columns}
            | {names[name]: cells.get(name) for name in added}
            for row, cells in results
        )

        def write(path: Path) -> None:
            with path.open("wb") as file:
                write_rows(rows, schema, self.format, file)

        write_file(self.output, write) if self.output else write_rows(rows, schema, self.format, sys.stdout.buffer)
        if self.bad_rows:
            raise LinkdescError(
                f"{self.bad_rows:,} of {self.length:,} rows were bad, and are left out; the rest are written"
            )


def _survey(path: Path) -> tuple[pa.Schema, int]:
    """Return a text file's columns with their types, and its length. A column of mixed or nested values is text."""
    table = read_table(path)
    types = defaultdict[str, set[type]](set, {name: set() for name in table.columns})
    length = 0
    for length, _, cells, _ in table.rows:  # noqa: B007
        for name, cell in cells.items():
            types[name].add(_LongInteger if isinstance(cell, int) and abs(cell) > 1 << 53 else type(cell))
    return pa.schema(
        {name: _TYPES.get(frozenset(found - {type(None)}), pa.string()) for name, found in types.items()}
    ), length


def _shift(nth: int) -> int:
    """Return the length of the brackets before a text's nth marked span."""
    return len("[[]]") * nth + len("[[")


def _cells(anchor: str, result: Any, shift: int) -> dict[str, Any]:
    return {
        "mention": anchor,
        "mention_start": result["start"] + shift,
        "mention_end": result["end"] + shift,
        "mention_words": [word["word"] for word in result["words"]],
        "mention_weights": [word["weight"] for word in result["words"]],
    }


def _free(name: str, taken: list[str]) -> str:
    return _free(f"{name}_", taken) if name in taken else name
