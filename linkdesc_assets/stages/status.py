"""What is built, what is out of date, and the disk used. It changes nothing, and asks no server."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from linkdesc_assets.errors import LinkdescError
from linkdesc_assets.settings import Settings
from linkdesc_assets.stages import sources
from linkdesc_assets.stages.graph import Stage, failures, stages_of
from linkdesc_assets.stages.layout import label, path_of
from linkdesc_assets.stages.models import faults_of
from linkdesc_assets.stages.publishing import publications, was_rejected
from linkdesc_assets.store.artifacts import Artifact, find

BUILT, STALE, ABSENT = "up to date", "out of date", "not built"


def status(settings: Settings) -> dict[str, Any]:
    stages, failed, rows = stages_of(settings), failures(settings), list[dict[str, Any]]()
    for name, stage in stages.items():
        for key in stage.keys(settings):
            artifact = find(path_of(settings, name, key))
            behind = [
                row for row in rows if row["state"] != BUILT and not row["failed"] and _feeds(row, stages, name, key)
            ]
            state, note = _state(settings, name, stage, key, artifact, behind) if artifact else (ABSENT, "")
            if not note and (damaged := find(path_of(settings, name, key), even_damaged=True)) and not artifact:
                state, note = STALE, f"{damaged.damaged()[0]} is missing or changed: a build restores it"
            if artifact and not note and "cut" in artifact.info:
                note = cut_text(artifact.info["cut"])
            if failure := failed.get(label(name, key)):  # builds go on without it, so it holds up nothing
                note = f"failed: {failure}"
            snapshot = artifact.info.get("snapshot") if artifact else None
            size = sum(artifact.manifest.files.values()) if artifact else 0
            rows.append(
                {
                    "asset": name,
                    "key": key,
                    "state": state,
                    "snapshot": snapshot,
                    "bytes": size,
                    "note": note,
                    "failed": bool(failure),
                }
            )
    record, seen = publications(settings), set[int]()
    model, previous = record.current(), record.previous()
    parts = {
        "downloads": [sources.downloads(settings)],
        "teacher_cache": [settings.teacher_cache],
        "checkpoints": [path_of(settings, "checkpoints")],
        "published": [copy.path.resolve() for copy in record.copies()],
        "other": [settings.data_dir],
    }
    disk = {part: disk_used(paths, seen) for part, paths in parts.items()}
    return {
        "assets": rows,
        "published": model and model.info,
        "previous": previous and previous.info,
        "disk": disk | {"total": sum(disk.values())},
    }


def _feeds(row: dict[str, Any], stages: dict[str, Stage], name: str, key: str) -> bool:
    stage = stages[name]
    language = "en" if row["asset"] in stage.english_only else key if stage.by_language else None
    return row["asset"] in stage.inputs and (not stages[row["asset"]].by_language or language in (None, row["key"]))


def _state(
    settings: Settings, name: str, stage: Stage, key: str, artifact: Artifact, behind: list[dict[str, Any]]
) -> tuple[str, str]:
    if behind:
        return STALE, f"waits for {label(behind[0]['asset'], behind[0]['key'])}"
    if not stage.inputs and "request" in artifact.info and sources.is_remote(settings, key or name):
        asked = artifact.info["request"] == sources.request(settings, key or name)
        return (BUILT, "the mirror was not asked for a newer snapshot") if asked else (STALE, "")
    try:
        current = stage.recipe(settings, key).current()
    except LinkdescError as error:
        return STALE, str(error)
    if not current:
        return STALE, ""
    if name == "published_model" and (new := find(path_of(settings, "trained_model", settings.published))):
        return BUILT, "the newest model was rolled back" if was_rejected(new, artifact) else ""
    return BUILT, "; ".join(faults_of(artifact)) if name == "trained_model" else ""


def disk_used(paths: Iterable[Path], seen: set[int]) -> int:
    """The bytes of the files that are not among those `seen`, which they then join: models share files."""
    total = 0
    for path in paths:
        for file in [path, *([] if path.is_symlink() else path.rglob("*"))]:
            try:
                facts = file.lstat()
            except FileNotFoundError:  # a build is running
                continue
            total += facts.st_size * (facts.st_ino not in seen and file.is_file())
            seen.add(facts.st_ino)
    return total


def cut_text(cut: dict[str, str]) -> str:
    """Return where `max_pages` ended the reading of a dump, in words."""
    return f"max_pages cut {cut['file']} after the article {cut['after']!r}; max_pages = 0 reads all"


def size_text(size: int) -> str:
    scale, unit = (1e9, "GB") if size >= 1e9 else (1e6, "MB") if size >= 1e6 else (1e3, "kB")
    return f"{size / scale:,.1f} {unit}"


def model_text(info: dict[str, Any]) -> str:
    snapshots = ", ".join(f"{language} {snapshot}" for language, snapshot in info["snapshots"].items())
    added = f"; added: {', '.join(info['added_concepts'])}" if info["added_concepts"] else ""
    return f"{info['experiment']} {info['model'][:8]} ({snapshots}{added})"


def status_text(found: dict[str, Any]) -> str:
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
