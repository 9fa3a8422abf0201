"""The `articles` artifact: a language's paragraphs, links and redirects, as Parquet.

Arrow and the parser are imported where they are used, so that reading VERSION costs nothing.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from linkdesc_assets.runtime.progress import progress

if TYPE_CHECKING:
    import pyarrow as pa

    from linkdesc_assets.wiki.chunks import Chunk

VERSION = 3  # raise it when the same dump would give other tables
MOST_UNKNOWN_TEMPLATES = 30


class _Batch(NamedTuple):
    paragraphs: pa.Table
    pages: pa.Table
    counts: Counter[str]
    dropped: Counter[str]
    unknown_templates: Counter[str]


def write_articles(
    files: Sequence[Path], out: Path, *, language: str, max_pages: int | None, workers: int
) -> dict[str, Any]:
    """Write `paragraphs-*.parquet` and `pages-*.parquet` into the empty folder `out`, and return counts.

    It stops before the article that would exceed `max_pages`, and then `cut` names the last article read and its file.
    `unknown_templates` has the commonest ones that left a hole in prose, if any did. The bytes written do not depend on
    `workers`.
    """
    from linkdesc_assets.store.schemas import PAGES, PARAGRAPHS
    from linkdesc_assets.wiki.pages import map_chunks
    from linkdesc_assets.wiki.tables import ShardWriter

    counts = Counter(articles=0, redirects=0, paragraphs=0, links=0)
    dropped, unknown = Counter[str](), Counter[str]()
    last_read = {}
    is_cut = False
    with (
        closing(ShardWriter(out, "paragraphs", PARAGRAPHS)) as paragraphs,
        closing(ShardWriter(out, "pages", PAGES)) as pages,
        closing(map_chunks(_read_batch, files, language=language, workers=workers)) as batches,
        progress(desc=f"articles[{language}]", unit=" articles", total=max_pages) as bar,
    ):
        for chunk, batch in batches:
            if max_pages is not None and counts["articles"] + batch.counts["articles"] > max_pages:
                batch = _read_batch(chunk, max_pages - counts["articles"])
                is_cut = True
            if batch.counts["articles"]:
                last_read = {"file": chunk.path.name, "after": batch.paragraphs["title"][-1].as_py()}
            paragraphs.write(batch.paragraphs)
            pages.write(batch.pages)
            counts.update(batch.counts)
            dropped.update(batch.dropped)
            unknown.update(batch.unknown_templates)
            bar.update(batch.counts["articles"])
            if is_cut:
                break
    result: dict[str, Any] = {**counts, "dropped": dict(sorted(dropped.items()))}
    if unknown:
        result["unknown_templates"] = dict(unknown.most_common(MOST_UNKNOWN_TEMPLATES))
    if is_cut:
        result["cut"] = last_read
    return result


def _read_batch(chunk: Chunk, max_articles: int | None = None) -> _Batch:
    from linkdesc_assets.wiki.pages import read_pages
    from linkdesc_assets.wiki.tables import page_table, paragraph_table

    unknown = Counter[str]()
    pages, dropped = read_pages(chunk, max_articles, unknown)
    paragraphs = paragraph_table(pages)
    counts = Counter(
        articles=sum(page.prose is not None for page in pages),
        redirects=sum(page.redirect is not None for page in pages),
        paragraphs=len(paragraphs),
        links=sum(len(page.prose.targets) for page in pages if page.prose),
    )
    return _Batch(paragraphs, page_table(pages), counts, dropped, unknown)
