"""One built article, by its title."""

from pathlib import Path

import pyarrow.compute as pc
import pyarrow.dataset as ds

from linkdesc_assets.errors import LinkdescError
from linkdesc_assets.store.artifacts import find
from linkdesc_assets.wiki.titles import normalize_title


def article_text(folder: Path, title: str) -> str:
    """Return an article's paragraphs with blank lines between, following a redirect.

    Case matters only where it tells two titles apart.
    """
    if not (articles := find(folder.expanduser())) or not articles.files("pages-*.parquet"):
        raise LinkdescError(f"no articles at {folder}: run `linkdesc build --until articles`")
    wanted = normalize_title(title)
    alike = pc.utf8_lower(pc.field("title")) == pc.utf8_lower(wanted)
    pages = ds.dataset(articles.files("pages-*.parquet")).to_table(filter=alike).to_pylist()
    pages = [page for page in pages if page["title"] == wanted] or pages
    if len(targets := sorted({page["redirect"] or page["title"] for page in pages})) > 1:
        raise LinkdescError(f"{title!r} could be any of {', '.join(targets)}: give one of those")
    paragraphs = ds.dataset(articles.files("paragraphs-*.parquet"))
    rows = paragraphs.to_table(["paragraph", "text"], filter=pc.field("title") == "".join(targets))
    if not len(rows):
        raise LinkdescError(f"the built articles have none with prose that is called {title!r}")
    return "\n\n".join(rows.sort_by("paragraph")["text"].to_pylist())
