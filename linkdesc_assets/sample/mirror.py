"""Packing the sample into the folders of a Wikimedia dump mirror."""

import bz2
import gzip
import hashlib
import json
import math
from pathlib import Path

from linkdesc_assets.sample.formats import DATE, XML_END, sql_sitelinks, xml_pages, xml_start
from linkdesc_assets.sample.source import Page, read_pages, read_sitelinks

Files = dict[str, bytes]

_LEGACY_DATE = DATE.replace("-", "")
_PAGES_PER_STREAM = 20


def write_mirror(folder: Path) -> None:
    """Write the sample in both mirror layouts, with checksums. Files that are already right are left untouched."""
    sitelinks = gzip.compress(sql_sitelinks(read_sitelinks()).encode(), mtime=0)
    files = (
        _content_export("en", parts=2)
        | _content_export("fr", parts=1)
        | _legacy_dump("eswiki", "articlesmultistreamdump", _multistream("es"))
        | _legacy_dump("wikidatawiki", "wbitemspersitetable", {"wb_items_per_site.sql.gz": sitelinks})
    )
    for name, content in files.items():
        path = folder / name
        if not path.is_file() or path.read_bytes() != content:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content)


def _content_export(language: str, parts: int) -> Files:
    pages = read_pages(language)
    files = {
        f"{language}wiki-{DATE}-p{part[0].id}p{part[-1].id}.xml.bz2": _bz2(
            xml_start(language) + xml_pages(part) + XML_END
        )
        for part in _runs(pages, math.ceil(len(pages) / parts))
    }
    sums = "".join(f"{hashlib.sha256(content).hexdigest()}  {name}\n" for name, content in files.items())
    folder = f"other/mediawiki_content_current/{language}wiki/{DATE}/xml/bzip2"
    return {f"{folder}/{name}": content for name, content in (files | {"SHA256SUMS": sums.encode()}).items()}


def _multistream(language: str) -> Files:
    """Return concatenated bz2 streams, and the index of the offset at which each page's stream starts."""
    dump = _bz2(xml_start(language))
    index = ""
    for pages in _runs(read_pages(language), _PAGES_PER_STREAM):
        index += "".join(f"{len(dump)}:{page.id}:{page.title}\n" for page in pages)
        dump += _bz2(xml_pages(pages))
    return {
        "pages-articles-multistream.xml.bz2": dump + _bz2(XML_END),
        "pages-articles-multistream-index.txt.bz2": _bz2(index),
    }


def _legacy_dump(wiki: str, job: str, outputs: Files) -> Files:
    folder = f"{wiki}/{_LEGACY_DATE}"
    files = {f"{wiki}-{_LEGACY_DATE}-{name}": content for name, content in outputs.items()}
    listed = {
        name: {"size": len(content), "url": f"/{folder}/{name}", "sha1": hashlib.sha1(content).hexdigest()}
        for name, content in files.items()
    }
    status = {"jobs": {job: {"status": "done", "updated": f"{DATE} 00:00:00", "files": listed}}, "version": "0.8"}
    files["dumpstatus.json"] = json.dumps(status, indent=2).encode()
    return {f"{folder}/{name}": content for name, content in files.items()}


def _runs(pages: list[Page], size: int) -> list[list[Page]]:
    return [pages[start : start + size] for start in range(0, len(pages), size)]


def _bz2(text: str) -> bytes:
    return bz2.compress(text.encode())
