"""The stages that read a mirror: dumps and sitelinks."""

import json
from contextlib import suppress
from pathlib import Path
from typing import Any

from linkdesc_assets import sample
from linkdesc_assets.errors import LinkdescError
from linkdesc_assets.settings import SAMPLE_MIRROR, Settings
from linkdesc_assets.stages.layout import path_of
from linkdesc_assets.store.artifacts import Artifact, Recipe, find
from linkdesc_assets.wiki import download, mirror
from linkdesc_assets.wiki import sitelinks as sitelink_table

SITELINKS = "sitelinks"
OWN_FILES = "own files"  # in the place of a snapshot's date


def snapshot_of(settings: Settings, source: str) -> mirror.Snapshot:
    """What to read for a language, or for the sitelinks."""
    if files := settings.files.get(source):
        return mirror.own_files("wikidatawiki" if source == SITELINKS else mirror.wiki_id(source), files)
    if source == SITELINKS:
        found = mirror.find_sitelinks(_address(settings), _pinned(settings, source))
    else:
        found = mirror.find_pages(_address(settings), source, _pinned(settings, source))
    built = find(path_of(settings, SITELINKS) if source == SITELINKS else path_of(settings, "dumps", source))
    if built and not _pinned(settings, source) and str(found.date) < built.info["snapshot"] != OWN_FILES:
        # A mirror that is being synced can lack its newest snapshot for a night.
        raise LinkdescError(
            f"the mirror's newest complete snapshot, {found.date}, is older than {built.info['snapshot']}, which is "
            "built: to go back to it, set `snapshot`"
        )
    return found


def _pinned(settings: Settings, source: str) -> str | None:
    return (settings.sitelinks_snapshot if source == SITELINKS else None) or settings.snapshot


def is_remote(settings: Settings, source: str) -> bool:
    return "://" in settings.mirror and source not in settings.files


def request(settings: Settings, source: str) -> str:
    """What the settings ask of a source. It shows that they have changed, with no question to the mirror."""
    pages = "" if source == SITELINKS else f", {settings.max_pages or 'all'} pages"
    return f"{_pinned(settings, source) or 'newest'} snapshot{pages}"


def _address(settings: Settings) -> str:
    if settings.mirror != SAMPLE_MIRROR:
        return settings.mirror
    sources = sorted(file for file in Path(sample.__file__).parent.rglob("*.*") if file.suffix != ".pyc")
    texts = [file.read_text("utf-8") for file in sources]
    path = path_of(settings, "sample_mirror")

    def write(out: Path) -> dict[str, Any]:
        sample.write_mirror(out)
        return {}

    Recipe(path, texts, write).build()
    return str(path)


def downloads(settings: Settings) -> Path:
    return settings.data_dir / "downloads"


def download_size(settings: Settings, sources: list[str]) -> int:
    """The most bytes that building these sources will download."""
    size = 0
    for source in sources:
        with suppress(LinkdescError):  # its step reports that
            if is_remote(settings, source):
                size += download.bytes_to_download(snapshot_of(settings, source), downloads(settings))
    return size


def dumps(settings: Settings, language: str) -> Recipe:
    snapshot = snapshot_of(settings, language)

    def write(out: Path) -> dict[str, Any]:
        files = download.fetch(snapshot, downloads(settings), settings.max_pages or None)
        partial = any(file.partial for file in files)
        (out / "snapshot.json").write_text(json.dumps([snapshot.identity, partial and settings.max_pages]))
        return {
            "snapshot": snapshot.date or OWN_FILES,
            "request": request(settings, language),
            "partial": partial,
            "bytes": sum(file.path.stat().st_size for file in files),
            "paths": [str(file.path) for file in files],
        }

    def usable(artifact: Artifact) -> bool:
        return all(Path(file).exists() for file in artifact.info["paths"])

    inputs = [snapshot.identity, snapshot.date, request(settings, language)]
    return Recipe(path_of(settings, "dumps", language), inputs, write, usable=usable)


def sitelinks(settings: Settings) -> Recipe:
    snapshot = snapshot_of(settings, SITELINKS)

    def write(out: Path) -> dict[str, Any]:
        files = [file.path for file in download.fetch(snapshot, downloads(settings))]
        counts = sitelink_table.write_sitelinks(files, out, workers=settings.workers)
        return {"snapshot": snapshot.date or OWN_FILES, "request": request(settings, SITELINKS), **counts}

    inputs = [sitelink_table.VERSION, snapshot.identity, request(settings, SITELINKS)]
    return Recipe(path_of(settings, SITELINKS), inputs, write)
