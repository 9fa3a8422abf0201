"""A user's table of entities: a name, and optionally an id, aliases, example sentences and a Wikidata item."""

import json
import math
import re
import unicodedata
from contextlib import suppress
from pathlib import Path
from typing import Any

from linkdesc_assets.errors import LinkdescError
from linkdesc_assets.inference.added import AddedConcept, merged
from linkdesc_assets.text.spans import Mention, checked, to_marked, to_mention
from linkdesc_assets.text.tables import read_table

MOST_ENTITIES = 200_000
LONGEST_NAME = 300
_COLUMNS = {
    "name": ("name", "title"),
    "id": ("id",),
    "qid": ("qid",),
    "aliases": ("aliases", "alias"),
    "examples": ("examples", "example", "sentences"),
}


def read_entities(path: Path) -> list[AddedConcept]:
    """Return the entities in a table. Rows with one id, or with no id and one name, are one entity."""
    table = read_table(path)
    columns = {field: table.column(*names) for field, names in _COLUMNS.items()}
    if not columns["name"]:
        raise table.lacks("it has no column 'name'")
    entities = []
    for row in table.rows:
        try:
            if row.fault or row.number > MOST_ENTITIES:
                raise LinkdescError(row.fault or f"the limit is {MOST_ENTITIES:,} entities")
            cells = {column.strip().casefold(): cell for column, cell in row.cells.items()}
            fields = {
                field: next((cells[name] for name in names if name in cells), None) for field, names in _COLUMNS.items()
            }
            entities.append(_entity(**fields))
        except LinkdescError as error:
            raise LinkdescError(f"{path}, {row.name}: {error}") from None
    if not entities:
        raise LinkdescError(f"{path} holds no entity")
    return merged(entities)


def _entity(name: Any, id: Any, qid: Any, aliases: Any, examples: Any) -> AddedConcept:
    names = [_text(name, "the name"), *_listed(aliases, "an alias", r"[|;\n]")]
    if not names[0]:
        raise LinkdescError("the name is empty")
    if len(max(names, key=len)) > LONGEST_NAME:
        raise LinkdescError(f"a name or an alias is longer than the limit of {LONGEST_NAME} characters")
    if (qid := _text(qid, "the qid")) and not re.fullmatch(r"[Qq][1-9]\d{0,9}", qid):
        raise LinkdescError(f"the qid {qid!r} is not a Wikidata item such as Q42")
    return AddedConcept(
        title=names[0],
        item=int(qid[1:]) if qid else None,
        sentences=[_marked(sentence, names) for sentence in _listed(examples, "an example", r"[|\n]")],
        id=_text(id, "the id") or None,
        aliases=names[1:],
    )


def _text(cell: Any, what: str) -> str:
    if isinstance(cell, float) and (cell.is_integer() or math.isnan(cell)):  # pandas' integers, in a column with gaps
        cell = int(cell) if cell.is_integer() else None
    if not isinstance(cell, str | int | None) or isinstance(cell, bool):
        raise LinkdescError(f"{what} is not a text")
    return " ".join(unicodedata.normalize("NFC", checked("" if cell is None else str(cell), what)).split())


def _listed(cell: Any, what: str, separators: str) -> list[str]:
    if isinstance(cell, str) and cell.lstrip().startswith('["'):
        with suppress(ValueError):
            cell = json.loads(cell)
    values = cell if isinstance(cell, list) else re.split(separators, cell) if isinstance(cell, str) else [cell]
    return list(filter(None, (_text(value, what) for value in values)))


def _marked(sentence: str, names: list[str]) -> str:
    """Return the sentence with its one mark, which is on the longest of the names unless the user put it."""
    if to_marked(sentence).spans:
        return to_mention(sentence).marked()
    for name in sorted(names, key=len, reverse=True):
        if found := re.search(rf"(?<![A-Za-z]){re.escape(name)}(?![A-Za-z])", sentence, re.IGNORECASE):
            return Mention(sentence, *found.span()).marked()
    raise LinkdescError(
        f"the example {sentence[:60]!r} holds neither the name nor an alias: mark its mention with [[ ]]"
    )
