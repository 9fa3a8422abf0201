"""Reading sitelinks from Wikidata's entity dumps, in JSON or XML."""

from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any, BinaryIO

import orjson
import pyarrow as pa
from lxml import etree

from linkdesc_assets.store.schemas import SITELINKS

_ROWS_IN_TABLE = 1 << 15
_LONGEST_LINE = 1 << 26

Row = tuple[str, str, int]


def read_json(stream: BinaryIO) -> Iterator[pa.Table]:
    """Return tables of sitelinks from one entity to a line: in an array, as Wikimedia publishes them, or bare."""
    return _tables(_json_rows(stream))


def read_xml(stream: BinaryIO) -> Iterator[pa.Table]:
    """Return tables of sitelinks from a MediaWiki dump in which the text of each item's page is that item in JSON."""
    return _tables(_xml_rows(stream))


def _xml_rows(stream: BinaryIO) -> Iterator[Row]:
    try:
        for _, page in etree.iterparse(stream, tag="{*}page", huge_tree=True, resolve_entities=False):
            position = f"page {page.findtext('{*}title')!r}"
            if page.findtext("{*}revision[last()]/{*}model") == "wikibase-item":
                if text := page.findtext("{*}revision[last()]/{*}text"):
                    yield from _rows(text, position)
            elif page.findtext("{*}ns", "0") == "0":
                raise ValueError(f"{position} is not an item: this is not a dump of Wikidata")
            page.clear(keep_tail=True)
            while page.getprevious() is not None:
                del page.getparent()[0]
    except etree.XMLSyntaxError as error:
        raise ValueError(f"malformed or truncated XML: {error.msg}") from None


def _json_rows(stream: BinaryIO) -> Iterator[Row]:
    in_array = False
    number = 0
    for number, line in enumerate(iter(lambda: stream.readline(_LONGEST_LINE), b""), 1):
        text = line.strip().removesuffix(b",")
        if text in (b"[", b"]"):
            in_array = text == b"["
        elif text:
            yield from _rows(text, f"line {number:,}")
    if in_array:
        raise ValueError(f"line {number:,}: the array of entities is never closed: truncated")


def _rows(text: bytes | str, position: str) -> list[Row]:
    """Return an entity's sitelinks. Only items have any; labels are not page titles."""
    try:
        entity: Any = orjson.loads(text)
        if "redirect" in entity or entity["type"] != "item" or not entity.get("sitelinks"):
            return []
        item = int(entity["id"].removeprefix("Q"))
        rows = [(site, link["title"], item) for site, link in entity["sitelinks"].items()]
        if not (0 < item < 1 << 63 and all(isinstance(title, str) for _, title, _ in rows)):
            raise ValueError("a bad number or title")
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise ValueError(f"{position}: not a Wikidata entity ({type(error).__name__}: {error})") from None
    return rows


def _tables(rows: Iterable[Row]) -> Iterator[pa.Table]:
    rows = iter(rows)
    while batch := list(islice(rows, _ROWS_IN_TABLE)):
        yield pa.table(list(zip(*batch, strict=True)), schema=SITELINKS)
