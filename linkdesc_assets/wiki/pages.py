"""The articles and redirects of a dump, read a chunk at a time on several cores."""

import re
from collections import Counter, deque
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import Future, ProcessPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

import pcre2
from lxml import etree

from linkdesc_assets.runtime.cores import end_with_parent
from linkdesc_assets.wiki.chunks import Chunk, read_chunks
from linkdesc_assets.wiki.languages import Language, Site, language_of
from linkdesc_assets.wiki.titles import normalize_title
from linkdesc_assets.wiki.wikitext import Prose, parser_for

CHUNKS_PER_WORKER = 3  # that are in memory at once

# Old schemas do not give a redirect's target, or even mark it, and the keyword differs by language.
_REDIRECT = re.compile(rb"\s*+(?:#|\xef\xbc\x83)([^\s:\[]{2,60}+)\s*+:?\s*+\[\[([^\[\]|\n]++)")


class Page(NamedTuple):
    """Holds a page of the main namespace. Only an article has prose."""

    title: str
    redirect: str | None = None
    disambiguation: bool = False
    prose: Prose | None = None


def read_pages(
    chunk: Chunk, max_articles: int | None = None, unknown_templates: Counter[str] | None = None
) -> tuple[list[Page], Counter[str]]:
    """Return a chunk's pages, and how many gave no article or redirect, by reason.

    It stops before the article that would exceed `max_articles`. The articles' unknown templates are counted into
    `unknown_templates`.
    """
    pages = []
    dropped = Counter[str]()
    articles = 0
    for element in chunk.elements().iterchildren("page"):
        page, reason = _read_page(element, chunk.site, None if articles == max_articles else unknown_templates)
        if page and page.prose:
            if articles == max_articles:
                break
            articles += 1
        if page:
            pages.append(page)
        if reason:
            dropped[reason] += 1
    return pages, dropped


def map_chunks[T](
    work: Callable[[Chunk], T], files: Sequence[Path], *, language: str | None, workers: int
) -> Generator[tuple[Chunk, T]]:
    """Yield each chunk of the files, in order, with the result of `work` on it. Only a few are in memory at once."""
    chunks = (chunk for path in files for chunk in read_chunks(path, language=language, workers=workers))
    if workers == 1:
        yield from ((chunk, work(chunk)) for chunk in chunks)
        return
    with ProcessPoolExecutor(workers, initializer=end_with_parent) as pool:
        pool.submit(int)  # forks the workers now, before decompression starts its threads
        running: deque[tuple[Chunk, Future[T]]] = deque()
        for chunk in chunks:
            running.append((chunk, pool.submit(work, chunk)))
            if len(running) > CHUNKS_PER_WORKER * workers:
                oldest, future = running.popleft()
                yield oldest, future.result()
        yield from ((chunk, future.result()) for chunk, future in running)


def _read_page(element: Any, site: Site, unknown_templates: Counter[str] | None) -> tuple[Page | None, str | None]:
    """Return the page if it is kept, and the reason if it gives no article or redirect."""
    fields = {child.tag: child for child in element}  # of several revisions, the last is the newest
    title = element.findtext("title", "").strip()
    if not title:
        return None, "no title"
    if not _is_main_namespace(title, element.findtext("ns"), site):
        return None, "other namespace"
    language = language_of(site)
    marked = "redirect" in fields
    if marked and (target := normalize_title(fields["redirect"].get("title", ""), language.first_letter)):
        return Page(title, redirect=target), None
    revision = fields.get("revision")
    text = None if revision is None else revision.find("text")
    wikitext = b"" if text is None else etree.tostring(text, method="text", encoding="utf-8", with_tail=False)
    if target := _redirect_target(wikitext, language, marked):
        return Page(title, redirect=target), None
    if revision is None or not wikitext:
        return Page(title), "no text"
    if revision.findtext("model", "wikitext") != "wikitext":
        return None, "not wikitext"
    parser = parser_for(site)
    try:
        prose = parser.parse(wikitext.replace(b"{{PAGENAME}}", title.encode()), unknown_templates)
    except pcre2.LibraryError:  # a limit of the pattern engine
        return Page(title), "unparsable"
    if prose is None:
        return Page(title, disambiguation=True), "disambiguation"
    return (Page(title, prose=prose), None) if prose.text else (Page(title), "no prose")


def _redirect_target(wikitext: bytes, language: Language, marked: bool) -> str:
    """Return the title that the text redirects to, or nothing. A numbered list starts with # too."""
    match = _REDIRECT.match(wikitext)
    if not match:
        return ""
    keyword = match[1].decode()
    is_keyword = keyword.lower() in language.redirect_keywords or (keyword.isupper() and b"\n#" not in wikitext)
    return normalize_title(match[2].decode(), language.first_letter) if marked or is_keyword else ""


def _is_main_namespace(title: str, namespace: str | None, site: Site) -> bool:
    if namespace is not None:
        return namespace.strip() == "0"
    prefix, colon, _ = title.partition(":")
    return not (colon and prefix in language_of(site).namespaces)
