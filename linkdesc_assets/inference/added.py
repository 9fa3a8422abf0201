"""The file of concepts that users added: JSON lines of a title, its Wikidata item, marked sentences and aliases."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from pydantic import BaseModel, Field, PositiveInt, ValidationError

from linkdesc_assets.errors import LinkdescError
from linkdesc_assets.store.files import write_file
from linkdesc_assets.text.spans import to_mention


class AddedConcept(BaseModel, extra="forbid"):
    """One line of the file holds an article and the sentences that mention it."""

    title: str = Field(min_length=1)
    item: PositiveInt | None = None
    sentences: list[str] = []
    id: str | None = Field(default=None, exclude_if=lambda id: id is None)  # the user's own
    aliases: list[str] = Field(default=[], exclude_if=lambda aliases: not aliases)

    @property
    def identity(self) -> tuple[str, int | str]:
        """Return what two lines on one article have in common."""
        return ("item", self.item) if self.item else ("id", self.id) if self.id else ("title", self.title)


def read_added(path: Path) -> list[AddedConcept]:
    """Return the concepts in the file, one for each article. A file that is absent has none."""
    concepts = []
    for number, raw in enumerate(path.read_bytes().splitlines() if path.exists() else [], 1):
        try:
            if line := raw.decode("utf-8-sig").strip():
                concepts.append(AddedConcept.model_validate_json(line))
                for sentence in concepts[-1].sentences:
                    to_mention(sentence)
        except UnicodeDecodeError:
            raise LinkdescError(f"{path}, line {number}: it is not UTF-8: save the file in that encoding") from None
        except ValidationError as error:
            first = error.errors()[0]
            raise LinkdescError(": ".join(map(str, [f"{path}, line {number}", *first["loc"], first["msg"]]))) from None
        except LinkdescError as error:
            raise LinkdescError(f"{path}, line {number}: {error}") from None
    return merged(concepts)


def merged(concepts: Iterable[AddedConcept]) -> list[AddedConcept]:
    """Return one concept for each article, with all its sentences and aliases, and its latest title and id."""
    distinct: dict[tuple[str, int | str], AddedConcept] = {}
    concepts = list(concepts)
    items = {concept.id: concept.item for concept in concepts if concept.id and concept.item}
    for concept in concepts:
        if concept.id in items and concept.item not in (None, items[concept.id]):
            raise LinkdescError(
                f"the id {concept.id!r} has two Wikidata items: Q{concept.item} and Q{items[concept.id]}"
            )
        concept.item = items.get(concept.id or "", concept.item)
        first = distinct.setdefault(concept.identity, concept)
        if first.id and concept.id and first.id != concept.id:
            raise LinkdescError(f"the Wikidata item Q{concept.item} has two ids: {first.id!r} and {concept.id!r}")
        first.sentences = list(dict.fromkeys(first.sentences + concept.sentences))
        first.aliases = [
            name for name in dict.fromkeys([first.title, *first.aliases, *concept.aliases]) if name != concept.title
        ]
        first.title, first.id = concept.title, concept.id or first.id
    return list(distinct.values())


@contextmanager
def append_added(path: Path, concepts: Iterable[AddedConcept]) -> Iterator[None]:
    """Add lines to the file, and take them out again if the block fails. The user's other lines stay as they are."""
    path = path.resolve()
    before = path.read_bytes() if path.exists() else None
    lines = before + b"\n" * (not before.endswith(b"\n")) if before else b""
    present = set(lines.splitlines())
    lines += b"".join(
        line + b"\n" for concept in concepts if (line := concept.model_dump_json().encode()) not in present
    )
    write_file(path, lambda file: file.write_bytes(lines))
    try:
        yield
    except BaseException:
        if before is None:
            path.unlink()
        else:
            os.truncate(path, len(before))
        raise
