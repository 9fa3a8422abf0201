"""MCL-WiC: JSON lists of sentence pairs (.data) and of their tags (.gold), matched by id."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from linkdesc_assets.errors import LinkdescError
from linkdesc_assets.evaluation.benchmark_files.pairs import Pairs
from linkdesc_assets.evaluation.benchmark_files.sources import Source, find, nearest, require
from linkdesc_assets.text.spans import Mention

_RANGE = re.compile(r"\s*(\d+)-(\d+)\s*")
_LEVELS_TO_GOLD = 5  # from all-datasets/MCL-WiC/test/crosslingual/ up to the folder that both downloads are in


def read(path: Path) -> Iterator[tuple[str, Path, Pairs]]:
    """Yield the pairs of each file."""
    for source, pairs in with_pairs(path, require(path, ".data")):
        yield source.path.stem, source.path, pairs


def with_pairs(path: Path, sources: list[Source]) -> Iterator[tuple[Source, Pairs]]:
    """Yield each .data file with its pairs, in the order of its records."""
    golds = find(path, ".gold")
    for source in sources:
        wanted = source.path.with_suffix(".gold")
        yield source, _pairs(source, nearest(golds, wanted) or _gold_around(wanted))


def _gold_around(wanted: Path) -> Source:
    """Return the tags from a folder above, or from a gold folder there: the test tags are a separate download."""
    for folder in wanted.parents[:_LEVELS_TO_GOLD]:
        for candidate in [folder / wanted.name, *sorted(folder.glob("*[Gg]old*"))]:
            if gold := nearest(find(candidate, wanted.name), wanted):
                return gold
    raise LinkdescError(f"{wanted}: not found; put it beside the .data file, or in a folder named gold next to its own")


def _pairs(data: Source, gold: Source) -> Pairs:
    records, tags = records_of(data), records_of(gold)
    for source, ids in ((data, records.keys() - tags), (gold, tags.keys() - records)):
        if ids:
            raise source.record_error(min(ids), f"must be in both {data.path.name} and {gold.path.name}")
    pairs = Pairs([], [], [])
    for key, record in records.items():
        if (tag := tags[key].get("tag")) not in ("T", "F"):
            raise gold.record_error(key, f"the tag must be T or F, not {tag!r}")
        try:
            pairs.first.append(_mention(record, 1))
            pairs.second.append(_mention(record, 2))
        except KeyError as error:
            raise data.record_error(key, f"{error} is missing") from error
        except ValueError as error:
            raise data.record_error(key, str(error)) from error
        pairs.same.append(tag == "T")
    return pairs


def records_of(source: Source) -> dict[str, dict[str, Any]]:
    """Return a file's records by id."""
    listed = source.json()
    if not isinstance(listed, list) or not listed:
        raise source.error(1, "expected a JSON list of records")
    records: dict[str, dict[str, Any]] = {}
    for number, record in enumerate(listed, 1):
        if not isinstance(record, dict) or not isinstance(record.get("id"), str):
            raise LinkdescError(f"{source.path}: record {number} has no id")
        if records.setdefault(record["id"], record) is not record:
            raise source.record_error(record["id"], "two records have this id")
    return records


def _mention(record: dict[str, Any], side: int) -> Mention:
    """Return a side's span. Pieces with only spaces between them are joined; of others, the longest counts."""
    text = record[f"sentence{side}"]
    if not isinstance(text, str):
        raise ValueError(f"sentence{side} must be a string")
    ranges = str(record.get(f"ranges{side}") or f"{record[f'start{side}']}-{record[f'end{side}']}")
    matches = [_RANGE.fullmatch(piece) for piece in ranges.split(",")]
    pieces = sorted((int(match[1]), int(match[2])) for match in matches if match)
    if len(pieces) < len(matches) or any(end > len(text) or not text[start:end].strip() for start, end in pieces):
        raise ValueError(f"{ranges!r} marks no word in sentence{side}, which has {len(text)} characters")
    spans: list[Mention] = []
    for start, end in pieces:
        if spans and not text[spans[-1].end : start].strip():
            start = spans.pop().start
        anchor = text[start:end]
        spans.append(Mention(text, end - len(anchor.lstrip()), start + len(anchor.rstrip())))
    return max(spans, key=lambda span: len(span.anchor))
