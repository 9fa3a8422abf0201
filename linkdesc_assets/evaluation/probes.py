"""Probes: pairs of marked spans whose descriptions should share their words, or should not."""

import tomllib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from linkdesc_assets.errors import LinkdescError
from linkdesc_assets.text.spans import Mention, parse_marks

BUILT_IN = Path(__file__).with_name("probes.toml")
USER = "user"  # the group of the probes in a user's files
TOP_WORDS = 10
LEAST_SHARED_IF_SAME = 7
MOST_SHARED_IF_DIFFERENT = 4

_KEYS = {
    "name": (str, "a string"),
    "group": (str, "a string"),
    "same": (bool, "true or false"),
    "sentences": (list, "a list of strings"),
}


@dataclass(frozen=True)
class Probe:
    """It holds two spans, and whether they mean the same. `group` is "core", "development" or "user"."""

    name: str
    group: str
    same: bool
    first: Mention
    second: Mention

    def passes(self, shared: int, shown: int = TOP_WORDS) -> bool:
        """Return whether the two spans may have `shared` words in common, of `shown` in the shorter list."""
        shared = round(shared * TOP_WORDS / max(shown, 1))
        return shared >= LEAST_SHARED_IF_SAME if self.same else shared <= MOST_SHARED_IF_DIFFERENT


def load_probes(extra: Sequence[Path] = ()) -> list[Probe]:
    """Return the built-in probes, then those of the `extra` files, which are all in the group "user"."""
    probes: dict[str, Probe] = {}
    for index, path in enumerate([BUILT_IN, *extra]):
        for probe in _read(path):
            if probe.name in probes:
                raise LinkdescError(f"{path}: another probe already has the name {probe.name!r}")
            probes[probe.name] = replace(probe, group=USER) if index else probe
    return list(probes.values())


def _read(path: Path) -> Iterator[Probe]:
    try:
        tables = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise LinkdescError(f"{path}: cannot read the probes: {error.strerror}") from error
    except ValueError as error:
        raise LinkdescError(f"{path}: not TOML in UTF-8: {error}") from error
    entries = tables.pop("probe", None)
    if tables:
        raise LinkdescError(f"{path}: unknown key {min(tables)!r}; each probe starts with [[probe]]")
    if not isinstance(entries, list) or not all(isinstance(entry, dict) for entry in entries):
        raise LinkdescError(f"{path}: no probes found; each one starts with [[probe]]")
    for number, entry in enumerate(entries, 1):
        try:
            yield _parse({"group": "development"} | entry)
        except LinkdescError as error:
            raise LinkdescError(f"{path}: probe {number}: {error}") from error


def _parse(entry: dict[str, Any]) -> Probe:
    if unknown := entry.keys() - _KEYS:
        raise LinkdescError(f"unknown key {min(unknown)!r}; the keys are name, same and sentences")
    for key, (kind, expected) in _KEYS.items():
        value = entry.get(key)
        if not isinstance(value, kind) or (isinstance(value, list) and not all(isinstance(s, str) for s in value)):
            raise LinkdescError(f"{key!r} must be {expected}" if key in entry else f"{key!r} is missing")
    mentions = [Mention(text, *span) for text, spans in map(parse_marks, entry["sentences"]) for span in spans]
    if len(mentions) != 2:
        raise LinkdescError(f"mark exactly two spans with [[ ]], in one sentence or two; found {len(mentions)}")
    return Probe(entry["name"], entry["group"], entry["same"], *mentions)
