"""ZELDA's form of entity linking: JSON lines of a text, the offsets of its mentions, and their English titles."""

from collections.abc import Iterator
from pathlib import Path

from pydantic import BaseModel, NonNegativeInt, ValidationError

from linkdesc_assets.evaluation.benchmark_files.linking import Document, Linking
from linkdesc_assets.evaluation.benchmark_files.sources import Source, first_mistake, require
from linkdesc_assets.wiki.titles import normalize_title


class _Record(BaseModel):
    text: str
    index: list[tuple[NonNegativeInt, NonNegativeInt]]
    wikipedia_titles: list[str]


def read(path: Path) -> Iterator[tuple[str, Path, Linking]]:
    """Yield the documents of each file."""
    for source in require(path, ".jsonl", ".jsonl.gz", holding=b'"wikipedia_titles"'):
        documents = [_document(source, number, line) for number, line in source.lines()]
        if not any(document.links for document in documents):
            raise source.error(1, "no mentions found")
        yield source.stem, source.path, Linking(documents)


def _document(source: Source, number: int, line: str) -> Document:
    try:
        record = _Record.model_validate_json(line)
    except ValidationError as error:
        raise source.error(number, first_mistake(error)) from None
    if len(record.index) != len(record.wikipedia_titles):
        raise source.error(number, f"{len(record.index)} spans have {len(record.wikipedia_titles)} titles")
    links: dict[tuple[int, int], frozenset[tuple[str, str]]] = {}
    for (start, end), title in zip(record.index, record.wikipedia_titles, strict=True):
        if end > len(record.text) or not record.text[start:end].strip():
            raise source.error(number, f"offsets {start} to {end} mark nothing in {len(record.text)} characters")
        links[start, end] = links.get((start, end), frozenset()) | {("en", normalize_title(title))}
    return Document(record.text, [(*span, links[span]) for span in sorted(links)])
