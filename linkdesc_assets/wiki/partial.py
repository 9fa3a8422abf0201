"""Cutting a bz2 dump after a number of articles, from as little of it as that takes."""

import bz2
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from linkdesc_assets.runtime.cores import cores
from linkdesc_assets.wiki.chunks import PAGE_END, Chunk
from linkdesc_assets.wiki.languages import Site
from linkdesc_assets.wiki.pages import read_pages

_STREAM_BYTES = 800_000  # fits one bz2 block


class Corrupt(Exception):
    """The data fails a CRC or a checksum."""


class Count(NamedTuple):
    """`cut` is where the last article wanted ends in the unpacked text, or None if the file has too few."""

    articles: int
    cut: int | None


def count_articles(packed: Iterable[bytes], limit: int, path: Path, language: str) -> Count:
    """Return the count of articles, up to `limit`. As in `articles`, redirects and disambiguation pages are none."""
    articles = offset = 0
    line = 1
    pending = b""
    for text in _unpack(packed):
        *pages, pending = (pending + text).split(PAGE_END)
        for page in pages:
            before, tag, rest = page.partition(b"<page")
            chunk = Chunk(path, Site(language, ()), line + before.count(b"\n"), tag + rest + PAGE_END)
            articles += sum(parsed.prose is not None for parsed in read_pages(chunk)[0])
            offset += len(page) + len(PAGE_END)
            line += page.count(b"\n")
            if articles >= limit:
                return Count(articles, offset)
    return Count(articles, None)


def write_start(packed: Iterable[bytes], cut: int, target: Path) -> None:
    """Write the first `cut` bytes of the text and a closing tag as multistream bz2, compressed on all cores."""
    pieces = _closed(_unpack(packed), cut)
    workers = cores()
    with target.open("wb") as file, ThreadPoolExecutor(workers) as pool:
        while batch := list(islice(pieces, 2 * workers)):
            file.writelines(pool.map(bz2.compress, batch))


def _unpack(packed: Iterable[bytes]) -> Iterator[bytes]:
    """Yield the text of a bz2 file that may break off anywhere, in whole blocks that have passed their CRC."""
    decompressor = bz2.BZ2Decompressor()
    for chunk in packed:
        while chunk:
            try:
                texts = [decompressor.decompress(chunk)]
                while texts[-1] and not decompressor.eof:  # the CRC is checked once all of a block has been taken
                    texts.append(decompressor.decompress(b""))
            except OSError as error:
                raise Corrupt("its bz2 CRCs") from error
            chunk = decompressor.unused_data
            if decompressor.eof:
                decompressor = bz2.BZ2Decompressor()
            if texts[0]:
                yield b"".join(texts)


def _closed(texts: Iterable[bytes], length: int) -> Iterator[bytes]:
    """Yield the first `length` bytes in pieces that each fill a stream, and then the dump's closing tag."""
    piece = b""
    for text in texts:
        piece += text[:length]
        while len(piece) > _STREAM_BYTES:
            yield piece[:_STREAM_BYTES]
            piece = piece[_STREAM_BYTES:]
        if (length := length - len(text)) <= 0:
            break
    yield piece + b"\n</mediawiki>\n"
