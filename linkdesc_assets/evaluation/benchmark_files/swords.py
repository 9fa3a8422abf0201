"""Swords: one JSON object of contexts, target words, their substitutes, and the judges' votes on each substitute."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import ClassVar

from pydantic import BaseModel, ValidationError

from linkdesc_assets.evaluation.benchmark_files.sources import Source, first_mistake, require
from linkdesc_assets.evaluation.benchmark_files.words import AcceptedWords, Judged, normalized
from linkdesc_assets.text.spans import Mention

_YES = ("TRUE", "TRUE_IMPLICIT")
_VOTES = (*_YES, "FALSE", "FALSE_IMPLICIT", "UNSURE")


class Substitutes(AcceptedWords):
    """It holds English words in their passages, each with the substitutes that most judges accepted."""

    notes: ClassVar = {
        "hit in five words": "How often an English word's first five words, other than itself and its lemma, hold a "
        "substitute that more than half of Swords' judges accepted."
    }


class _Context(BaseModel):
    context: str


class _Extra(BaseModel):
    coinco_lemma: str = ""


class _Target(BaseModel):
    context_id: str
    target: str
    offset: int
    pos: str
    extra: _Extra | None = None


class _Substitute(BaseModel):
    target_id: str
    substitute: str


class _Release(BaseModel):
    contexts: dict[str, _Context]
    targets: dict[str, _Target]
    substitutes: dict[str, _Substitute]
    substitute_labels: dict[str, list[str]]


def read(path: Path) -> Iterator[tuple[str, Path, Substitutes]]:
    """Yield the targets of each file."""
    for source in require(path, ".json", ".json.gz", holding=b'"substitute_labels"'):
        try:
            release = _Release.model_validate(source.json())
        except ValidationError as error:
            raise source.error(1, f"not a Swords file: {first_mistake(error)}") from error
        if not release.targets:
            raise source.error(1, "there are no targets")
        accepted = _accepted(source, release)
        examples = [_example(source, release, key, frozenset(accepted[key])) for key in release.targets]
        yield source.stem, source.path, Substitutes(examples)


def _accepted(source: Source, release: _Release) -> defaultdict[str, set[str]]:
    """Return each target's substitutes that more than half of their judges accepted, the unsure ones included."""
    accepted = defaultdict(set)
    for key, substitute in release.substitutes.items():
        if substitute.target_id not in release.targets:
            raise source.record_error(key, f"there is no target {substitute.target_id}")
        if (votes := release.substitute_labels.get(key)) is None or not set(votes) <= set(_VOTES):
            raise source.record_error(key, "its substitute_labels must be a list of TRUE, FALSE and UNSURE")
        if 2 * sum(vote in _YES for vote in votes) > len(votes):
            accepted[substitute.target_id].add(normalized(substitute.substitute))
    return accepted


def _example(source: Source, release: _Release, key: str, accepted: frozenset[str]) -> Judged:
    target = release.targets[key]
    if target.context_id not in release.contexts:
        raise source.record_error(key, f"there is no context {target.context_id}")
    mention = Mention(release.contexts[target.context_id].context, target.offset, target.offset + len(target.target))
    if target.offset < 0 or not target.target.strip() or mention.anchor.lower() != target.target.lower():
        raise source.record_error(key, f"offset {target.offset} gives {mention.anchor!r}, not {target.target!r}")
    lemma = normalized((target.extra and target.extra.coinco_lemma) or target.target)
    return Judged(mention, lemma, target.pos.upper(), accepted, frozenset([lemma, normalized(target.target)]))
