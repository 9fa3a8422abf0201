"""The sample's pages and sitelinks, read from their source files."""

import csv
import re
from pathlib import Path
from typing import NamedTuple

FIRST_ITEM = 900_000_001  # far above Wikidata's numbers, so that nobody takes these for real items
NAMESPACES = {
    "en": {0: "", 6: "File", 10: "Template", 14: "Category"},
    "es": {0: "", 6: "Archivo", 10: "Plantilla", 14: "Categoría"},
    "fr": {0: "", 6: "Fichier", 10: "Modèle", 14: "Catégorie"},
}

_FOLDER = Path(__file__).parent
_REDIRECT = re.compile(r"#REDIREC\w+ \[\[([^\]#]+)")


class Page(NamedTuple):
    """Holds what a dump says of a page. Its `text` is wikitext."""

    id: int
    title: str
    namespace: int
    redirect: str | None
    text: str


def read_pages(language: str) -> list[Page]:
    """Return a language's pages, numbered from 1."""
    source = (_FOLDER / f"{language}.wiki").read_text(encoding="utf-8")
    numbers = {name: number for number, name in NAMESPACES[language].items()}
    pages = []
    for number, block in enumerate(re.split("(?m)^@@ ", source)[1:], 1):
        title, _, text = block.strip().partition("\n")
        redirect = _REDIRECT.match(text)
        pages.append(Page(number, title, numbers.get(title.partition(":")[0], 0), redirect and redirect[1], text))
    return pages


def read_sitelinks() -> list[tuple[int, str, str]]:
    """Return rows of item number, language and title."""
    with (_FOLDER / "sitelinks.tsv").open(encoding="utf-8", newline="") as file:
        items = enumerate(csv.DictReader(file, delimiter="\t"), FIRST_ITEM)
        return [(item, language, title) for item, titles in items for language, title in titles.items() if title]
