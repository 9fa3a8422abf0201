"""Cutting a bz2 dump after a number of articles, from as little of it as that takes."""

import bz2
import os
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from linkdesc_assets.wiki.chunks import Chunk
from linkdesc_assets.wiki.languages import Site
from linkdesc_assets.wiki.pages import read_pages

_PAGE_END = b"</page>"
_STREAM = 800_000  # fits one bz2 block


class Corrupt(Exception):
    """Data that fails a CRC or a checksum."""


class Count(NamedTuple):
    """`cut` is where the last article wanted ends in the unpacked text, or None if the file has too few."""

    articles: int
    cut: int | None


def count_articles(packed: Iterable[bytes], limit: int, path: Path, language: str) -> Count:
    """Counts as the `articles` table does, without redirects and disambiguation pages, and stops at `limit`."""
    articles, offset, line, pending = 0, 0, 1, b""
    for text in _unpack(packed):
        *pages, pending = (pending + text).split(_PAGE_END)
        for page in pages:
            before, tag, rest = page.partition(b"<page")
            chunk = Chunk(path, Site(language, ()), line + before.count(b"\n"), tag + rest + _PAGE_END)
            articles += sum(parsed.prose is not None for parsed in read_pages(chunk)[0])
            offset, line = offset + len(page) + len(_PAGE_END), line + page.count(b"\n")
            if articles >= limit:
                return Count(articles, offset)
    return Count(articles, None)


def write_start(packed: Iterable[bytes], cut: int, target: Path) -> None:
    """Writes the first `cut` bytes of the text and a closing tag as multistream bz2, compressed on all cores."""
    pieces, workers = _closed(_unpack(packed), cut), os.cpu_count() or 1
    with target.open("wb") as file, ThreadPoolExecutor(workers) as pool:
        while batch := list(islice(pieces, 2 * workers)):
            file.writelines(pool.map(bz2.compress, batch))


def _unpack(packed: Iterable[bytes]) -> Iterator[bytes]:
    """The text of a bz2 file that may break off anywhere, in whole blocks that have passed their CRC."""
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
    piece = b""
    for text in texts:
        piece += text[:length]
        while len(piece) > _STREAM:
            yield piece[:_STREAM]
            piece = piece[_STREAM:]
        if (length := length - len(text)) <= 0:
            break
    yield piece + b"\n</mediawiki>\n"
