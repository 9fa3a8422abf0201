"""Writing a stream of rows as CSV, TSV, JSON lines or Parquet."""

import csv
import io
import re
from collections.abc import Iterable, Mapping
from typing import Any, BinaryIO

import orjson
import pyarrow as pa
import pyarrow.parquet as pq

from linkdesc_assets.runtime.chunking import chunked

ROWS_A_GROUP = 8192
_FORMULA = re.compile(r"[\t\r\n]|\s*[=+\-@＝＋－＠]")
_NUMBER = re.compile(r"[+-]?(\d+([.,]\d*)?|[.,]\d+)([eE][+-]?\d+)?%?", re.ASCII)
Cells = Mapping[str, Any]


def write_rows(rows: Iterable[Cells], schema: pa.Schema, kind: str, file: BinaryIO) -> None:
    """Write the rows in a format of `text.tables.FORMATS`."""
    if kind == "jsonl":
        file.writelines(_json(row) + b"\n" for row in rows)
    elif kind == "parquet":
        texts = [field.name for field in schema if field.type == pa.string()]
        with pq.ParquetWriter(file, schema, compression="zstd") as writer:
            for batch in chunked(rows, ROWS_A_GROUP):
                cast = [
                    {**row, **{name: _text(row[name]) for name in texts if row.get(name) is not None}} for row in batch
                ]
                writer.write_table(pa.Table.from_pylist(cast, schema))
    else:
        text = io.TextIOWrapper(file, "utf-8", newline="")
        lines = csv.writer(text, "excel-tab" if kind == "tsv" else "excel")
        lines.writerow(map(_cell, schema.names))
        lines.writerows([_cell(row.get(name)) for name in schema.names] for row in rows)
        text.detach()


def _json(value: Any) -> bytes:
    return orjson.dumps(value, default=str)


def _text(value: Any) -> str:
    return _json(value).decode() if isinstance(value, list | dict | bool) else str(value)


def _cell(value: Any) -> str:
    """Return a spreadsheet's cell. A text that would be a formula gets an apostrophe; a number does not."""
    if value is None:
        return ""
    if type(value) in (int, float):
        return str(value)
    if type(value) is list and value and type(value[0]) is float:
        text = _json(value)[1:-1].decode().replace(",", ", ")
    else:
        is_flat = type(value) is list and value and type(value[0]) is str
        text = value if type(value) is str else ", ".join(map(str, value)) if is_flat else _text(value)
    return f"'{text}" if _FORMULA.match(text) and not _NUMBER.fullmatch(text) else text
