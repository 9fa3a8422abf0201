"""A dump as JSON lines, one for each article."""

from collections import Counter
from pathlib import Path
from typing import Any, BinaryIO

import orjson

from linkdesc_assets.runtime.progress import progress
from linkdesc_assets.wiki.chunks import Chunk
from linkdesc_assets.wiki.pages import map_chunks, read_pages


def extract(dump: Path, out: BinaryIO, *, language: str | None, workers: int) -> dict[str, Any]:
    """Write each article's `title`, `text` (a paragraph a line) and `links`, and return counts."""
    articles = 0
    dropped = Counter[str]()
    with progress(desc=dump.name, unit=" articles") as bar:
        for _, (lines, count, reasons) in map_chunks(_json_lines, [dump], language=language, workers=workers):
            out.write(lines)
            articles += count
            dropped += reasons
            bar.update(count)
    return {"articles": articles, "dropped": dict(sorted(dropped.items()))}


def _json_lines(chunk: Chunk) -> tuple[bytes, int, Counter[str]]:
    """Return a chunk's articles as JSON lines, their number, and the dropped pages by reason."""
    pages, dropped = read_pages(chunk)
    lines = []
    for page in pages:
        if page.prose:
            text, *columns = page.prose
            links = [
                {"start": start, "end": end, "target": target} for start, end, target in zip(*columns, strict=True)
            ]
            article = {"title": page.title, "text": text, "links": links}
            lines.append(orjson.dumps(article, option=orjson.OPT_APPEND_NEWLINE))
    return b"".join(lines), len(lines), dropped
