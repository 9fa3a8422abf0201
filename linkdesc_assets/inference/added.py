"""The file of concepts that users added: JSON lines of a title, its Wikidata item, and marked sentences."""

from collections.abc import Iterable
from pathlib import Path

from pydantic import BaseModel, Field, PositiveInt, ValidationError

from linkdesc_assets.errors import LinkdescError
from linkdesc_assets.spans import to_mention
from linkdesc_assets.store.artifacts import write_file


class AddedConcept(BaseModel, extra="forbid"):
    title: str = Field(min_length=1)
    item: PositiveInt | None = None
    sentences: list[str] = Field(min_length=1)


def read_added(path: Path) -> list[AddedConcept]:
    concepts = []
    for number, line in enumerate(path.read_text("utf-8-sig").split("\n") if path.exists() else [], 1):
        try:
            if line.strip():
                concepts.append(AddedConcept.model_validate_json(line))
                for sentence in concepts[-1].sentences:
                    to_mention(sentence)
        except ValidationError as error:
            first = error.errors()[0]
            raise LinkdescError(": ".join(map(str, [f"{path}, line {number}", *first["loc"], first["msg"]]))) from None
        except LinkdescError as error:
            raise LinkdescError(f"{path}, line {number}: {error}") from None
    return merged(concepts)


def merged(concepts: Iterable[AddedConcept]) -> list[AddedConcept]:
    """One for each article, with all its sentences."""
    distinct: dict[int | str, AddedConcept] = {}
    for concept in concepts:
        first = distinct.setdefault(concept.item or concept.title, concept)
        first.sentences = list(dict.fromkeys(first.sentences + concept.sentences))
    return list(distinct.values())


def write_added(path: Path, concepts: Iterable[AddedConcept]) -> None:
    write_file(path, lambda file: file.write_text("".join(f"{one.model_dump_json()}\n" for one in concepts), "utf-8"))
