"""What a run made of an asset: for each partition its versions, its metadata, and the work that it took."""

import sys
import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from linkdesc_assets.assets.metadata import metadata_of, tracking_links
from linkdesc_assets.assets.project import Project
from linkdesc_assets.stages.failures import Source
from linkdesc_assets.stages.layout import label, need, path_of
from linkdesc_assets.stages.recipes import stage_of
from linkdesc_assets.stages.status import cut_text
from linkdesc_assets.store.artifacts import Artifact, find
from linkdesc_assets.store.hashing import fingerprint


@dataclass(frozen=True)
class Effort:
    """What an asset's earlier steps did."""

    planning: float = 0  # seconds
    units: int = 0  # of an artifact that counts its own rows
    pieces: Sequence[Sequence[Any]] = ()  # each piece, with the times at which it began and ended

    def seconds(self, key: str | None = None) -> float:
        """Return how long any step ran, or one key's. The time in which all waited for a GPU does not count."""
        seconds, reached = 0.0, 0.0
        for start, end in sorted((start, end) for piece, start, end in self.pieces if key in (None, piece)):
            seconds, reached = seconds + max(end - max(start, reached), 0), max(end, reached)
        return seconds

    def computed(self, key: str, artifact: Artifact) -> int:
        """Return the units of an artifact that this run computed. It is one unit, unless it counts its own rows."""
        if "computed" not in artifact.info:
            return int(artifact.computed or self._made(key))
        ours = artifact.info["computed"] if artifact.computed or self._made(key) else 0
        return min(self.units + ours, _units(artifact))

    def _made(self, key: str) -> bool:
        return any(piece == key for piece, _, _ in self.pieces)


@dataclass(frozen=True)
class Outcome:
    partition: str | None
    data_version: str
    code_version: str
    metadata: dict[str, Any]
    computed: int = 0


def finish(
    project: Project, name: str, keys: Sequence[str], effort: Effort, partitions: Sequence[str] = ()
) -> list[Outcome]:
    """Build what is left of these keys, and return an outcome for each partition. A source that failed has none."""
    started, settings, stage = time.time(), project.settings, stage_of(name)
    if isinstance(stage, Source):
        failures = stage.failures(settings)
        artifacts = {key: need(settings, name, key) for key in keys if key not in failures}
    else:
        artifacts = {key: stage.recipe(settings, key).build() for key in keys}
    shared, version = effort.planning + time.time() - started, project.code_versions()[name]
    for key, artifact in artifacts.items():
        if "cut" in artifact.info:
            print(f"{label(name, key)}: {cut_text(artifact.info['cut'])}", file=sys.stderr)
    if project.nodes[name].by_language:
        outcomes = _by_language(project, name, artifacts, effort, shared, version)
        wanted = settings.pairs.files if name == "sentence_pairs" else settings.languages
        empty = {"note": "The settings have nothing for this language.", **_work(0, 0, 0)}
        outcomes += [Outcome(key, "empty", version, empty) for key in partitions if key not in wanted]
    else:
        outcomes = [_whole(project, name, artifacts, effort, shared + effort.seconds(), version)] if artifacts else []
    computed, cached = (sum(outcome.metadata[field] for outcome in outcomes) for field in ("computed", "cached"))
    print(f"{name}: {computed:,} computed, {cached:,} cached, {shared + effort.seconds():.1f} s", file=sys.stderr)
    return outcomes


def _by_language(
    project: Project, name: str, artifacts: dict[str, Artifact], effort: Effort, shared: float, version: str
) -> list[Outcome]:
    built = (find(path_of(project.settings, name, key)) for key in stage_of(name).keys(project.settings))
    all_rows = sum(artifact.info.get("rows", 0) for artifact in built if artifact)
    outcomes = []
    for key, artifact in artifacts.items():
        metadata, computed = metadata_of(project.settings, name, artifact), effort.computed(key, artifact)
        if "dagster/row_count" in metadata:  # the UI shows this one for the whole asset
            metadata |= {"dagster/partition_row_count": metadata["dagster/row_count"], "dagster/row_count": all_rows}
        work = _work(shared / len(artifacts) + effort.seconds(key), computed, _units(artifact))
        outcomes.append(Outcome(key, artifact.digest, version, metadata | work, computed))
    return outcomes


def _whole(
    project: Project, name: str, artifacts: dict[str, Artifact], effort: Effort, seconds: float, version: str
) -> Outcome:
    settings, stage = project.settings, stage_of(name)
    others = {key: stage.recipe(settings, key).current() for key in stage.keys(settings) if key not in artifacts}
    every = {key: artifact for key, artifact in sorted((artifacts | others).items()) if artifact}
    metadata = {
        f"{key}/{field}" if len(artifacts) + len(others) > 1 else field: value
        for key, artifact in every.items()
        for field, value in metadata_of(settings, name, artifact).items()
    }
    if left := [key for key in others if key not in every]:  # Dagster then shows the asset as out of date
        version, metadata = f"{version}-incomplete", {"out of date": ", ".join(left)} | metadata
    computed = sum(effort.computed(key, artifact) for key, artifact in artifacts.items())
    metadata |= tracking_links(settings, name) | _work(seconds, computed, sum(map(_units, artifacts.values())))
    digest = every[""].digest if "" in every else fingerprint({key: found.digest for key, found in every.items()})
    return Outcome(None, digest, version, metadata, computed)


def _units(artifact: Artifact) -> int:
    return artifact.info["rows"] if "computed" in artifact.info else 1


def _work(seconds: float, computed: int, total: int) -> dict[str, float]:
    return {"seconds": round(seconds, 2), "computed": computed, "cached": total - computed}
