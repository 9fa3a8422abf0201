"""Translations: in a true pair of MCL-WiC's cross-language files, the English lemma translates the other span."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import ClassVar

from linkdesc_assets.errors import LinkdescError
from linkdesc_assets.evaluation.benchmark_files import mcl_wic
from linkdesc_assets.evaluation.benchmark_files.sources import Source, require
from linkdesc_assets.evaluation.benchmark_files.words import AcceptedWords, Judged, normalized

_ONE_LANGUAGE = re.compile(r"\b([a-z]{2})-\1\b")  # as in the id dev.fr-fr.0, whose lemma is no translation


class Translations(AcceptedWords):
    """It holds foreign words in their sentences, each with its English translation."""

    notes: ClassVar = {
        "hit in five words": "How often a foreign word's first five words hold the English lemma that MCL-WiC's "
        "annotators paired it with. Other good translations count as misses."
    }


def read(path: Path) -> Iterator[tuple[str, Path, Translations]]:
    """Yield the true pairs of each cross-language file."""
    sources = [
        source for source in require(path, ".data") if not any(map(_ONE_LANGUAGE.search, mcl_wic.records_of(source)))
    ]
    if not sources:
        raise LinkdescError(f"{path}: its pairs are in one language; give a cross-language file, as test.en-fr.data is")
    for source, pairs in mcl_wic.with_pairs(path, sources):
        records = mcl_wic.records_of(source).values()
        examples = []
        for record, mention, same in zip(records, pairs.second, pairs.same, strict=True):
            if same:
                lemma = normalized(_field(source, record, "lemma"))
                examples.append(Judged(mention, lemma, _field(source, record, "pos").upper(), frozenset([lemma])))
        if not examples:
            raise source.error(1, "no pair has the tag T")
        yield source.path.stem, source.path, Translations(examples)


def _field(source: Source, record: dict[str, object], name: str) -> str:
    if not isinstance(value := record.get(name), str) or not value.strip():
        raise source.record_error(str(record["id"]), f"{name!r} must be a word")
    return value.strip()
