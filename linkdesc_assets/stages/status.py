"""What is built and what is out of date, by the recipes' own fingerprints. It changes nothing, and asks no server."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, TypedDict

from linkdesc_assets.errors import LinkdescError
from linkdesc_assets.settings import Settings
from linkdesc_assets.stages import sources
from linkdesc_assets.stages.disk import disk_by_part, size_text
from linkdesc_assets.stages.layout import label, path_of
from linkdesc_assets.stages.models import faults_of
from linkdesc_assets.stages.publishing import publications, was_rejected
from linkdesc_assets.stages.recipes import failed_sources, stage_of
from linkdesc_assets.store.artifacts import Artifact, find

BUILT, STALE, ABSENT = "up to date", "out of date", "not built"

LISTED = 5  # added concepts, in a line on a model


class Node(NamedTuple):
    """An asset's place in the graph that `assets/` declares."""

    inputs: Sequence[str]
    english_only: Sequence[str]  # among the inputs
    by_language: bool


class AssetState(TypedDict):
    asset: str
    key: str
    state: str
    snapshot: str | None
    bytes: int
    note: str
    failed: bool


def status(settings: Settings, nodes: Mapping[str, Node]) -> dict[str, Any]:
    """Return the state of each asset, the published and previous models, and the disk used."""
    record = publications(settings)
    model, previous = record.current(), record.previous()
    return {
        "assets": asset_states(settings, nodes),
        "published": model and model.info,
        "previous": previous and previous.info,
        "disk": disk_by_part(settings),
    }


def asset_states(settings: Settings, nodes: Mapping[str, Node], until: str = "") -> list[AssetState]:
    """Return a row for each key of each asset, in the graph's order and up to the asset `until`."""
    failed, rows = failed_sources(settings), list[AssetState]()
    for name, node in nodes.items():
        keys = stage_of(name).keys(settings)
        left_out = [key for key in settings.languages if key not in keys and node.by_language and node.inputs]
        for key in sorted([*keys, *left_out], key=settings.partitions.index) if left_out else keys:
            found = find(path_of(settings, name, key), even_damaged=True)
            behind = [
                row for row in rows if row["state"] != BUILT and not row["failed"] and _feeds(row, nodes, name, key)
            ]
            state, note = _state(settings, name, key, found, behind) if found else (ABSENT, "")
            if cause := failed.get(label(name, key)):  # builds go on without it, so it holds up nothing
                note = f"failed: {cause}"
            elif key in left_out:
                note = f"failed: {next(source for source in failed if source.endswith(f'[{key}]'))} could not be read"
            rows.append(
                AssetState(
                    asset=name,
                    key=key,
                    state=state,
                    snapshot=found.info.get("snapshot") if found else None,
                    bytes=sum(found.manifest.files.values()) if found else 0,
                    note=note or (cut_text(found.info["cut"]) if found and "cut" in found.info else ""),
                    failed=bool(cause) or key in left_out,
                )
            )
        if name == until:
            break
    return rows


def _feeds(row: AssetState, nodes: Mapping[str, Node], name: str, key: str) -> bool:
    node = nodes[name]
    language = "en" if row["asset"] in node.english_only else key if node.by_language else None
    return row["asset"] in node.inputs and (not nodes[row["asset"]].by_language or language in (None, row["key"]))


def _state(settings: Settings, name: str, key: str, artifact: Artifact, behind: list[AssetState]) -> tuple[str, str]:
    if damaged := artifact.damaged():
        return STALE, f"{damaged[0]} is missing or changed: a build restores it"
    if behind:
        return STALE, f"waits for {label(behind[0]['asset'], behind[0]['key'])}"
    if "request" in artifact.info and sources.is_remote(settings, key or name):
        asked = artifact.info["request"] == sources.request(settings, key or name)
        return (BUILT, "the mirror was not asked for a newer snapshot") if asked else (STALE, "")
    try:
        current = stage_of(name).recipe(settings, key).current()
    except LinkdescError as error:
        return STALE, str(error)
    if not current:
        return STALE, ""
    if name == "published_model" and (new := find(path_of(settings, "trained_model", settings.published))):
        return BUILT, "the newest model was rolled back" if was_rejected(new, current) else ""
    return BUILT, "; ".join(faults_of(artifact)) if name == "trained_model" else ""


def cut_text(cut: dict[str, str]) -> str:
    """Return where `max_pages` ended the reading of a dump, in words."""
    return f"max_pages cut {cut['file']} after the article {cut['after']!r}; max_pages = 0 reads all"


def model_text(info: dict[str, Any]) -> str:
    """Return a published model's name, snapshots and added concepts, in one line."""
    snapshots = ", ".join(f"{language} {snapshot}" for language, snapshot in info["snapshots"].items())
    titles = info["added_concepts"]
    more = f" and {len(titles) - LISTED:,} more" if len(titles) > LISTED else ""
    added = f"; added: {', '.join(titles[:LISTED])}{more}" if titles else ""
    return f"{info['experiment']} {info['model'][:8]} ({snapshots}{added})"


def status_text(found: dict[str, Any]) -> str:
    """Return the result of `status` as a table."""
    names = [label(row["asset"], row["key"]) for row in found["assets"]]
    lines = [
        f"{name:{max(map(len, names))}}  {row['state']:11}  {row['snapshot'] or '':10}  "
        f"{size_text(row['bytes']) if row['bytes'] else '':>9}  {row['note']}".rstrip()
        for name, row in zip(names, found["assets"], strict=True)
    ]
    lines += [
        "",
        *(f"{role}: {model_text(found[role]) if found[role] else 'none'}" for role in ("published", "previous")),
    ]
    return "\n".join(
        [*lines, f"disk: {', '.join(f'{part} {size_text(size)}' for part, size in found['disk'].items())}"]
    )
