"""Which article a user means by a title."""

import unicodedata

import pyarrow.compute as pc

from linkdesc_assets.errors import LinkdescError
from linkdesc_assets.settings import Settings
from linkdesc_assets.stages.layout import need
from linkdesc_assets.wiki.titles import normalize_title


def article_named(settings: Settings, title: str) -> tuple[str, int | None]:
    """Return the title, and its Wikidata item if English Wikipedia has it.

    The title is text and no link, so it stays as given (C#, iPhone) unless it is a redirect to another.
    """
    if any(unicodedata.category(character) == "Cs" for character in title):
        raise LinkdescError("the title is not valid UTF-8")
    if not (title := " ".join(unicodedata.normalize("NFC", title).split())):
        raise LinkdescError("the title is empty")
    spaced = " ".join(title.replace("_", " ").split())
    stored = (normalize_title(spaced[:1]) or spaced[:1]) + spaced[1:]  # Wikipedia stores a capital first letter

    def look_up(asset: str, pattern: str) -> list[dict]:
        import pyarrow.dataset as ds  # it loads pandas

        files = need(settings, asset, "en").files(pattern)
        return ds.dataset(files).to_table(filter=pc.field("title") == stored).to_pylist()

    articles, pages = look_up("title_map", "titles.parquet"), look_up("articles", "pages-*.parquet")
    if stored.lower().endswith("(disambiguation)") or any(row["disambiguation"] for row in articles + pages):
        raise LinkdescError(f"{title!r} is a disambiguation page, which has many meanings: give the title of one")
    if not articles:
        return title, None
    return spaced if articles[0]["article"] == stored else articles[0]["article"], articles[0]["item"]
