"""The articles and redirects of a dump, read a chunk at a time on several cores."""

import re
from collections import Counter, deque
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import Future, ProcessPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import pcre2
from lxml import etree

from linkdesc_assets.cores import end_with_parent
from linkdesc_assets.wiki.chunks import Chunk, read_chunks
from linkdesc_assets.wiki.languages import Site, language_of
from linkdesc_assets.wiki.titles import normalize_title
from linkdesc_assets.wiki.wikitext import Prose, parser_for

T = TypeVar("T")

# Old schemas do not give a redirect's target, or even mark it, and the keyword differs by language.
_REDIRECT = re.compile(rb"\s*+#(?:[A-Z\x80-\xff]{2,60}+|(?i:redirect))\s*+:?\s*+\[\[([^\[\]|\n]++)")


class Page(NamedTuple):
    """A page of the main namespace. Only an article has prose."""

    title: str
    redirect: str | None = None
    disambiguation: bool = False
    prose: Prose | None = None


def read_pages(chunk: Chunk, max_articles: int | None = None) -> tuple[list[Page], Counter[str]]:
    """A chunk's pages, and how many gave no article or redirect, by reason."""
    pages, dropped, articles = [], Counter[str](), 0
    for element in chunk.elements().iterchildren("page"):
        if articles == max_articles:
            break
        page, reason = _read_page(element, chunk.site)
        if page:
            pages.append(page)
            articles += page.prose is not None
        if reason:
            dropped[reason] += 1
    return pages, dropped


def map_chunks(
    work: Callable[[Chunk], T], files: Sequence[Path], *, language: str | None, workers: int
) -> Generator[tuple[Chunk, T], None, None]:
    """Each chunk of the files, in order, with the result of `work` on it. A few for each worker are in memory."""
    chunks = (chunk for path in files for chunk in read_chunks(path, language=language, workers=workers))
    if workers == 1:
        yield from ((chunk, work(chunk)) for chunk in chunks)
        return
    with ProcessPoolExecutor(workers, initializer=end_with_parent) as pool:
        pool.submit(int)  # forks the workers now, before decompression starts its threads
        running: deque[tuple[Chunk, Future[T]]] = deque()
        for chunk in chunks:
            running.append((chunk, pool.submit(work, chunk)))
            if len(running) > 3 * workers:
                oldest, future = running.popleft()
                yield oldest, future.result()
        yield from ((chunk, future.result()) for chunk, future in running)


def _read_page(element: Any, site: Site) -> tuple[Page | None, str | None]:
    fields = {child.tag: child for child in element}  # of several revisions, the last is the newest
    title = element.findtext("title", "").strip()
    if not title:
        return None, "no title"
    if not _is_main_namespace(title, element.findtext("ns"), site):
        return None, "other namespace"
    if "redirect" in fields and (target := normalize_title(fields["redirect"].get("title", ""))):
        return Page(title, redirect=target), None
    revision = fields.get("revision")
    text = None if revision is None else revision.find("text")
    wikitext = b"" if text is None else etree.tostring(text, method="text", encoding="utf-8", with_tail=False)
    if (redirect := _REDIRECT.match(wikitext)) and (target := normalize_title(redirect[1].decode())):
        return Page(title, redirect=target), None
    if revision is None or not wikitext:
        return Page(title), "no text"
    if revision.findtext("model", "wikitext") != "wikitext":
        return None, "not wikitext"
    parser = parser_for(site)
    try:
        prose = parser.parse(wikitext)
    except pcre2.LibraryError:  # a limit of the pattern engine
        return Page(title), "unparsable"
    if prose is None:
        return Page(title, disambiguation=True), "disambiguation"
    return (Page(title, prose=prose), None) if prose.text else (Page(title), "no prose")


def _is_main_namespace(title: str, number: str | None, site: Site) -> bool:
    if number is not None:
        return number.strip() == "0"
    prefix, colon, _ = title.partition(":")
    return not (colon and prefix in language_of(site).namespaces)
