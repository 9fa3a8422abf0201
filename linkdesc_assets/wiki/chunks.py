"""Cutting an XML dump into runs of whole pages, which can be parsed apart from each other."""

import codecs
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from lxml import etree

from linkdesc_assets.errors import LinkdescError
from linkdesc_assets.runtime.compression import DAMAGE, open_dump
from linkdesc_assets.wiki.languages import Site

CHUNK_BYTES = 1 << 20
PAGE_END = b"</page>"
_ROOT_WITHIN = 4096  # bytes from the start of a dump
_ROOT = re.compile(rb"<mediawiki[\s>]")
_PAGE = re.compile(rb"<page[\s>]")
_ROOT_END = b"</mediawiki>"
_XML = etree.XMLParser(encoding="utf-8", huge_tree=True, resolve_entities=False, remove_comments=True)


@dataclass(frozen=True)
class Chunk:
    """Holds whole <page> elements, and the line of the dump on which they start."""

    path: Path
    site: Site
    line: int
    xml: bytes

    def elements(self) -> Any:
        """Return the pages, parsed. Their tags have no namespace, whatever the schema's version."""
        return _parse(b"<mediawiki>" + self.xml + _ROOT_END, self.path, self.line)


def read_chunks(path: Path, *, language: str | None, workers: int = 1) -> Iterator[Chunk]:
    """Yield a dump's chunks. Where they are cut depends on its content alone. `language` overrides the dump's."""
    blocks = _read_blocks(path, workers)
    first = next(blocks, b"")
    if not _ROOT.search(first, 0, _ROOT_WITHIN):
        raise LinkdescError(f"{path}: line 1: not a MediaWiki XML dump")
    page = _PAGE.search(first)
    header = first[: page.start()] if page else first.rpartition(_ROOT_END)[0] or first
    root = _parse(header + _ROOT_END, path, 1)
    if root.findtext(".//{*}dbname") == "wikidatawiki":
        raise LinkdescError(f"{path}: this is a dump of Wikidata, which holds sitelinks but no articles")
    site = _read_site(root, language)
    line = 1 + header.count(b"\n")
    pending = bytearray(first[len(header) :])
    for block in blocks:
        if (end := pending.rfind(PAGE_END, -CHUNK_BYTES)) >= 0:
            xml = bytes(memoryview(pending)[: end + len(PAGE_END)])
            del pending[: len(xml)]
            yield Chunk(path, site, line, xml)
            line += xml.count(b"\n")
        pending += block
    xml, closed, after = bytes(pending).rpartition(_ROOT_END)
    if not closed:
        Chunk(path, site, line, b"".join(pending.rpartition(PAGE_END)[:2])).elements()  # an earlier fault comes first
        line += pending.count(b"\n")
        raise LinkdescError(f"{path}: line {line}: the dump is truncated: it ends before </mediawiki>")
    _parse(b"<mediawiki/>" + after, path, line + xml.count(b"\n"))
    yield Chunk(path, site, line, xml)


def _read_blocks(path: Path, workers: int) -> Iterator[bytes]:
    """Yield the dump in UTF-8, a block at a time."""
    done = 0
    try:
        with open_dump(path, workers) as stream:
            block = stream.read(CHUNK_BYTES)
            in_utf16 = block.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
            decoder = codecs.getincrementaldecoder("utf-16")()
            while block:
                yield decoder.decode(block).encode() if in_utf16 else block
                done += len(block)
                block = stream.read(CHUNK_BYTES)
    except DAMAGE as error:
        cause = " ".join(str(error).split())
        raise LinkdescError(
            f"{path}: unreadable, truncated or corrupt after {done:,} unpacked bytes: {cause}"
        ) from error


def _parse(xml: bytes, path: Path, line: int) -> Any:
    try:
        return etree.fromstring(xml, _XML)
    except etree.XMLSyntaxError as error:
        cause = " ".join(re.sub(r",? line \d+|, column \d+", "", error.msg).split())
        raise LinkdescError(f"{path}: line {line + error.lineno - 1}: malformed XML: {cause}") from None


def _read_site(root: Any, language: str | None) -> Site:
    named = [element for element in root.iterfind(".//{*}namespace") if element.text]
    keys = [element.get("key", "") for element in named]
    return Site(
        language or root.get("{http://www.w3.org/XML/1998/namespace}lang") or "en",
        tuple(
            (int(key), element.text) for key, element in zip(keys, named, strict=True) if re.fullmatch(r"-?\d+", key)
        ),
        root.findtext("{*}siteinfo/{*}case", "").strip(),
    )
