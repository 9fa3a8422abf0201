"""The stages that read a mirror: dumps and sitelinks."""

import json
from pathlib import Path
from typing import Any

from linkdesc_assets import sample
from linkdesc_assets.settings import SAMPLE_MIRROR, Settings
from linkdesc_assets.stages.layout import path_of
from linkdesc_assets.store.artifacts import Artifact, build, find
from linkdesc_assets.wiki import download, mirror
from linkdesc_assets.wiki import sitelinks as sitelink_table

SITELINKS = "sitelinks"


def snapshot_of(settings: Settings, source: str) -> mirror.Snapshot:
    """What to read for a language, or for the sitelinks."""
    if files := settings.files.get(source):
        return mirror.own_files("wikidatawiki" if source == SITELINKS else mirror.wiki_id(source), files)
    if source == SITELINKS:
        return mirror.find_sitelinks(_address(settings), settings.sitelinks_snapshot or settings.snapshot)
    return mirror.find_pages(_address(settings), source, settings.snapshot)


def _address(settings: Settings) -> str:
    if settings.mirror != SAMPLE_MIRROR:
        return settings.mirror
    sources = sorted(file for file in Path(sample.__file__).parent.rglob("*.*") if file.suffix != ".pyc")
    texts = [file.read_text("utf-8") for file in sources]
    path = path_of(settings, "sample_mirror")

    def write(out: Path) -> dict[str, Any]:
        sample.write_mirror(out)
        return {}

    build(path, texts, write)
    return str(path)


def _downloads(settings: Settings) -> Path:
    return settings.data_dir / "downloads"


def download_size(settings: Settings, sources: list[str]) -> int:
    """The most bytes that building these sources will download."""
    if "://" not in settings.mirror:
        return 0
    return sum(download.bytes_to_download(snapshot_of(settings, source), _downloads(settings)) for source in sources)


def dumps(settings: Settings, language: str) -> Artifact:
    snapshot = snapshot_of(settings, language)
    path = path_of(settings, "dumps", language)

    def write(out: Path) -> dict[str, Any]:
        files = download.fetch(snapshot, _downloads(settings), settings.max_pages or None)
        partial = any(file.partial for file in files)
        (out / "snapshot.json").write_text(json.dumps([snapshot.identity, partial and settings.max_pages]))
        return {
            "snapshot": snapshot.date or "own files",
            "partial": partial,
            "bytes": sum(file.path.stat().st_size for file in files),
            "paths": [str(file.path) for file in files],
        }

    # The files lie outside the artifact, so it is out of date when they have moved.
    if (current := find(path)) and not all(Path(file).exists() for file in current.info["paths"]):
        path.unlink(missing_ok=True)
    return build(path, [snapshot.identity, snapshot.date, settings.max_pages], write)


def sitelinks(settings: Settings) -> Artifact:
    snapshot = snapshot_of(settings, SITELINKS)

    def write(out: Path) -> dict[str, Any]:
        files = [file.path for file in download.fetch(snapshot, _downloads(settings))]
        counts = sitelink_table.write_sitelinks(files, out, workers=settings.workers)
        return {"snapshot": snapshot.date or "own files", **counts}

    return build(path_of(settings, SITELINKS), [sitelink_table.VERSION, snapshot.identity], write)
