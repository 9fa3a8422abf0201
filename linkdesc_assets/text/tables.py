"""Reading users' tables as a stream of rows: CSV, TSV, JSON lines and Parquet. One bad row does not spoil the rest."""

import csv
import json
from collections import deque
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from pathlib import Path
from typing import Any, NamedTuple

import orjson

from linkdesc_assets.errors import LinkdescError
from linkdesc_assets.text.spans import MOST_CHARACTERS

FORMATS = {".csv": "csv", ".tsv": "tsv", ".jsonl": "jsonl", ".ndjson": "jsonl", ".parquet": "parquet"}
DELIMITERS = ",;\t"  # where the decimal mark is a comma, spreadsheets write semicolons
ROWS_AT_ONCE = 1024
Record = tuple[int, dict[str, Any] | str]  # a line's number, and its cells or what is wrong with it


class Row(NamedTuple):
    """A row is counted from 1, without the header and blank lines. A bad one has a `fault` and no cells."""

    number: int
    line: int  # where it starts in the file; 0 in Parquet
    cells: dict[str, Any]
    fault: str = ""

    @property
    def name(self) -> str:
        """Return the row as a message names it."""
        return f"row {self.number} (line {self.line})" if self.line else f"row {self.number}"


class Table(NamedTuple):
    """Holds a table's columns and its rows. The columns of JSON lines are those of its first rows."""

    path: Path
    columns: list[str]
    rows: Iterator[Row]
    schema: Any = None  # Arrow's, of a Parquet file
    length: int | None = None

    def column(self, *names: str) -> str | None:
        """Return the first of these columns that the table has, in any letter case, as the table spells it."""
        for name in names:
            matches = [column for column in self.columns if column.strip().casefold() == name.strip().casefold()]
            if name not in matches and len(matches) > 1:
                raise LinkdescError(
                    f"{self.path}: the columns {matches[0]!r} and {matches[1]!r} could both be {name!r}"
                )
            if matches:
                return name if name in matches else matches[0]
        return None

    def lacks(self, wanted: str) -> LinkdescError:
        """Return the error for a column that is not there, or was not named."""
        return LinkdescError(f"{self.path}: {wanted}. Its columns are {', '.join(map(repr, self.columns))}")


def format_of(path: Path) -> str:
    """Return a table's format, by its suffix."""
    if path.suffix.lower() not in FORMATS:
        raise LinkdescError(f"{path}: a table's name must end in one of {', '.join(FORMATS)}")
    return FORMATS[path.suffix.lower()]


def read_table(path: Path) -> Table:
    """Return the table in a file."""
    if (kind := format_of(path)) == "parquet":
        return _parquet(path)
    lines = _lines(path)
    columns, records = _json_lines(lines) if kind == "jsonl" else _delimited(path, lines, kind)
    if not columns:
        first = next(records, None)
        raise LinkdescError(f"{path}, line {first[0]}: {first[1] or 'it has no keys'}" if first else f"{path} is empty")
    rows = (
        Row(number, line, {}, cells) if isinstance(cells, str) else Row(number, line, cells)
        for number, (line, cells) in enumerate(records, 1)
    )
    return Table(path, columns, rows)


def _lines(path: Path) -> Iterator[tuple[int, str]]:
    """Yield the numbered lines. Bytes that are not UTF-8 become surrogates, so that only their row is refused."""
    with path.open(encoding="utf-8-sig", errors="surrogateescape") as file:
        for number, line in enumerate(file, 1):
            if number == 1 and (line.startswith(("\udcff\udcfe", "\udcfe\udcff")) or "\0" in line):
                raise LinkdescError(f"{path} is not UTF-8 text: if it is UTF-16, save it as UTF-8")
            yield number, line


def _is_utf8(text: str) -> bool:
    return text.isascii() or text.encode(errors="ignore").decode() == text


def _integer(digits: str) -> int | str:
    """Return the number, or its text if it does not fit in 64 bits."""
    return int(digits) if len(digits) <= len(str(-(1 << 63))) and abs(int(digits)) < 1 << 63 else digits


def _json_lines(lines: Iterable[tuple[int, str]]) -> tuple[list[str], Iterator[Record]]:
    def parse(line: str) -> dict[str, Any] | str:
        try:
            cells = json.loads(line, parse_constant=lambda _: None, parse_int=_integer)  # pandas writes NaN for a gap
            orjson.dumps(cells)  # which refuses what is not UTF-8
        except (ValueError, TypeError, RecursionError) as error:
            return f"it is not JSON in UTF-8: {getattr(error, 'msg', error)}"
        return cells if isinstance(cells, dict) else "it is not a JSON object"

    records = ((number, parse(line)) for number, line in lines if line.strip())
    first = list(islice(records, ROWS_AT_ONCE))
    return list({key: None for _, cells in first if isinstance(cells, dict) for key in cells}), chain(first, records)


def _delimited(path: Path, lines: Iterator[tuple[int, str]], kind: str) -> tuple[list[str], Iterator[Record]]:
    number, header = next((line for line in lines if line[1].strip(f" \n{DELIMITERS}")), (0, ""))
    if header.lower().startswith("sep=") and len(header.strip("\n")) == len("sep=;"):  # Excel's own hint
        delimiter = header[4]
    else:
        delimiter = (
            "\t" if kind == "tsv" else max(DELIMITERS, key=lambda mark: len(next(csv.reader([header], delimiter=mark))))
        )
        lines = chain([(number, header)], lines)
    records = (record for record in _records(lines, delimiter) if "".join(record[1]).strip())
    number, names = next(records, (0, []))
    if isinstance(names, str):
        raise LinkdescError(f"{path}, line {number}: {names}")
    while names and not names[-1].strip():
        names.pop()
    columns = [name.strip() or f"column {nth}" for nth, name in enumerate(names, 1)]
    if len(set(columns)) < len(columns):
        raise LinkdescError(f"{path}: two columns are named {max(columns, key=columns.count)!r}")

    def by_name(cells: list[str] | str) -> dict[str, Any] | str:
        if isinstance(cells, str):
            return cells
        if len(columns) == 1 and delimiter not in header:  # its spreadsheet may have quoted for another delimiter
            return {columns[0]: delimiter.join(cells)}
        if len(cells) < len(columns) or any(cells[len(columns) :]):
            cause = "a line break" if len(cells) < len(columns) else repr(delimiter)
            return f"it has {len(cells)} cells, and the header {len(columns)}: is {cause} in a text unquoted?"
        return dict(zip(columns, cells, strict=False))

    return columns, ((number, by_name(cells)) for number, cells in records)


def _records(lines: Iterator[tuple[int, str]], delimiter: str) -> Iterator[tuple[int, list[str] | str]]:
    """Yield each record's cells, or its fault. After a stray quote, the lines that it swallowed are read again."""
    csv.field_size_limit(max(csv.field_size_limit(), 2 * MOST_CHARACTERS))
    waiting, taken = deque[tuple[int, str]](), list[tuple[int, str]]()

    def take() -> str | None:
        if line := waiting.popleft() if waiting else next(lines, None):
            taken.append(line)
        return line[1] if line else None

    tabs = 0  # in the header
    while True:
        taken.clear()
        try:
            cells = next(csv.reader(iter(take, None), delimiter=delimiter, strict=True))
        except StopIteration:
            return
        except csv.Error:
            cells = None
        # Most programs quote nothing in TSV, so a quotation that spans whole rows is text.
        is_raw = tabs and len(taken) > 1 and all(line.count("\t") == tabs for _, line in taken)
        if cells is None or is_raw:
            waiting.extendleft(reversed(taken[1:]))
            if delimiter != "\t":
                yield taken[0][0], "a cell's quotation marks do not pair up"
                continue
            cells = taken[0][1].rstrip("\n").split("\t")
        tabs = tabs or (len(cells) - 1) * (delimiter == "\t")
        yield (
            taken[0][0],
            cells if _is_utf8("".join(cells)) else "it is not valid UTF-8: save the file in that encoding",
        )


def _parquet(path: Path) -> Table:
    import pyarrow as pa
    import pyarrow.parquet as pq

    try:
        file = pq.ParquetFile(path, buffer_size=1 << 20, pre_buffer=False)
    except pa.ArrowInvalid as error:
        raise LinkdescError(f"{path} is not a Parquet file: {error}") from None
    records = chain.from_iterable(batch.to_pylist() for batch in file.iter_batches(ROWS_AT_ONCE))
    rows = (Row(number, 0, cells) for number, cells in enumerate(records, 1))
    return Table(path, file.schema_arrow.names, rows, file.schema_arrow, file.metadata.num_rows)
