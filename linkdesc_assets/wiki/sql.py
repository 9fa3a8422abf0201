"""Reading a `wb_items_per_site` SQL dump, with one row to a line or many.

Statements are found by their lines, because a dump escapes the line breaks in its strings. One regular expression
checks their rows, and Arrow's CSV reader, which alone would accept too much, splits them.
"""

import re
from collections import Counter, deque
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import islice
from typing import BinaryIO, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from linkdesc_assets.store.schemas import SITELINKS

BLOCK = 1 << 20
_LONGEST_LINE = 1 << 26
_TABLE = b"wb_items_per_site"
_COLUMNS = [b"ips_row_id", b"ips_item_id", b"ips_site_id", b"ips_site_page"]

_CREATE = re.compile(rb"CREATE TABLE (?:IF NOT EXISTS )?`(\w+)` \(([^;]*);\n")
_INSERT = re.compile(rb"INSERT INTO `(\w+)` VALUES[ \n]?")
_OTHER_LINE = re.compile(rb"(?:--.*|/\*.*\*/[; ]*|(?i:DROP|LOCK|UNLOCK|SET|USE|COMMIT)\b[^(\n]*;)?\n")

_BEFORE_TITLE = r"\([0-9]+,[0-9]{1,18},'[a-z0-9_-]+','"
_GOOD_ROW = _BEFORE_TITLE + r"""(?:[^'\\\x00-\x1f]|\\['"\\])+'\)"""
_ANY_ROW = re.compile(rf"({_BEFORE_TITLE}(?:[^'\\\n]|\\.)*+'\))(?:,\n?(?=\()|\Z)".encode())


class MalformedSQL(ValueError):
    """The message gives the position, as an offset into the unpacked text."""

    def __init__(self, offset: int, problem: str, text: bytes = b"") -> None:
        super().__init__(
            f"byte {offset:,}: {problem}" + (f", found {text[:60].decode(errors='replace')!r}" if text else "")
        )


class _Rows(NamedTuple):
    """Holds consecutive rows of one statement, from an opening parenthesis to a closing one."""

    offset: int
    text: bytes


def read_sql(stream: BinaryIO, dropped: Counter[str], workers: int = 1) -> Iterator[pa.Table]:
    """Yield tables of the rows in order, for all sites. Those whose title no wiki allows are counted in `dropped`."""
    with ThreadPoolExecutor(workers) as pool:
        pending: deque[Future[tuple[pa.Table, int]]] = deque()
        blocks = _statements(stream)
        while True:
            pending.extend(pool.submit(_parse, block) for block in islice(blocks, 2 * workers - len(pending)))
            if not pending:
                return
            table, invalid = pending.popleft().result()
            dropped["invalid_title"] += invalid
            yield table


def _statements(stream: BinaryIO) -> Iterator[list[_Rows]]:
    """Yield the rows in each block of whole lines. Any line that might be damaged data is an error."""
    offset = 0
    in_statement = keys_disabled = False
    while block := stream.read(BLOCK) + stream.readline(_LONGEST_LINE):
        block += b"" if block.endswith(b"\n") else b"\n"
        rows = []
        position = 0
        while position < len(block):
            if in_statement:
                end = _statement_end(block, position)
                if end == -1 and not block.endswith(b"),\n"):
                    raise MalformedSQL(offset + len(block) - 1, "the rows break off: truncated or damaged")
                in_statement = end == -1
                end = len(block) - 2 if in_statement else end
                rows.append(_Rows(offset + position, block[position:end]))
                position = end + 2
                continue
            match = _INSERT.match(block, position) or _CREATE.match(block, position)
            match = match or _OTHER_LINE.match(block, position)
            if not match:
                raise MalformedSQL(offset + position, "expected a statement of a SQL dump", block[position:])
            if match.re is not _OTHER_LINE:
                _check_table(match, offset)
            elif b" KEYS */" in match[0]:
                keys_disabled = b"DISABLE" in match[0]
            in_statement = match.re is _INSERT
            position = match.end()
        offset += len(block)
        if rows:
            yield rows
    if in_statement or keys_disabled:
        raise MalformedSQL(offset, "the dump ends before its table does: truncated")


def _statement_end(block: bytes, start: int) -> int:
    """Return the offset of the first semicolon that ends a line, or -1. One rare byte is found faster than two."""
    end = block.find(b";", start)
    while end != -1 and block[end + 1] != ord("\n"):
        end = block.find(b";", end + 1)
    return end


def _check_table(statement: re.Match[bytes], offset: int) -> None:
    start = offset + statement.start()
    if statement[1] != _TABLE:
        raise MalformedSQL(start, f"this is the table {statement[1].decode()}; sitelinks are in {_TABLE.decode()}")
    if statement.re is _CREATE and re.findall(rb"(?:^|,)\s*`(\w+)` \w", statement[2]) != _COLUMNS:
        raise MalformedSQL(start, f"expected the columns {b', '.join(_COLUMNS).decode()}")


def _parse(block: list[_Rows]) -> tuple[pa.Table, int]:
    """Return a block's good rows, and how many others it has. Only a block with a bad one is taken row by row."""
    texts = [rows.text for rows in block]
    if all(map(_are_good, texts)):
        return _table(b",".join(texts)), 0
    texts = [row for rows in block for row in _split(rows)]
    good = [row for row in texts if _is_good(row)]
    return _table(b",".join(good)) if good else SITELINKS.empty_table(), len(texts) - len(good)


def _are_good(text: bytes) -> bool:
    try:
        rows = pa.scalar(text).cast(pa.string())
    except pa.ArrowInvalid:
        return False
    return bool(pc.match_substring_regex(rows, rf"^{_GOOD_ROW}(?:,\n?{_GOOD_ROW})*$").as_py())


def _is_good(row: bytes) -> bool:
    try:
        return bool(re.fullmatch(_GOOD_ROW, row.decode()))
    except UnicodeDecodeError:
        return False


def _split(rows: _Rows) -> Iterator[bytes]:
    position = 0
    while match := _ANY_ROW.match(rows.text, position):
        yield match[1]
        if (position := match.end()) == len(rows.text):
            return
    raise MalformedSQL(rows.offset + position, "expected a row (number,number,'site','title')", rows.text[position:])


def _table(text: bytes) -> pa.Table:
    """Return the rows as a table. Each closing parenthesis becomes a CSV line break, and titles get theirs back."""
    lines = b"," + text.replace(b"\n", b"").replace(b")", b"\n")
    table = csv.read_csv(
        pa.py_buffer(lines),
        csv.ReadOptions(column_names=["", "row", "item", "site", "title"], use_threads=False, block_size=len(lines)),
        csv.ParseOptions(quote_char="'", escape_char="\\", double_quote=False, newlines_in_values=True),
        csv.ConvertOptions(column_types=SITELINKS, include_columns=SITELINKS.names, check_utf8=False),
    )
    _, offsets, characters = table["title"].combine_chunks().buffers()
    restored = pa.py_buffer(characters.to_pybytes().replace(b"\n", b")"))
    return table.set_column(1, "title", pa.StringArray.from_buffers(len(table), offsets, restored))
