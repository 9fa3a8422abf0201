"""The stages that read a mirror: dumps and sitelinks."""

import json
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from linkdesc_assets.errors import LinkdescError
from linkdesc_assets.settings import SAMPLE_MIRROR, Settings
from linkdesc_assets.stages.layout import path_of
from linkdesc_assets.store.artifacts import Artifact, Recipe, find
from linkdesc_assets.wiki import download, mirror
from linkdesc_assets.wiki import sitelinks as sitelink_table
from linkdesc_assets.wiki.snapshots import Snapshot, user_files

SITELINKS = "sitelinks"
OWN_FILES = "own files"  # stands for the date of a snapshot that is the user's files
RECORD = "snapshot.json"


def snapshot_of(settings: Settings, source: str) -> Snapshot:
    """Return the snapshot to read for a language, or for the sitelinks."""
    if files := settings.files.get(source):
        wiki = "wikidatawiki" if source == SITELINKS else mirror.wiki_id(source)
        return user_files(wiki, files, settings.checksums)
    date = _pinned(settings, source)
    if source == SITELINKS:
        found = mirror.find_sitelinks(_address(settings), date, settings.contact)
        built = find(path_of(settings, SITELINKS))
    else:
        found = _pages(settings, source, date)
        built = find(path_of(settings, "dumps", source))
    if built and not date and built.info["snapshot"] != OWN_FILES and str(found.date) < built.info["snapshot"]:
        # A mirror that is being synced can lack its newest snapshot for a night.
        raise LinkdescError(
            f"the mirror's newest complete snapshot, {found.date}, is older than {built.info['snapshot']}, which is "
            "built: to go back to it, set `snapshot`"
        )
    return found


def _pages(settings: Settings, language: str, date: str | None) -> Snapshot:
    held = partial(_held_names, settings, language)
    return mirror.find_pages(_address(settings), language, date, settings.contact, held)


def _held_names(settings: Settings, language: str, date: str) -> list[str]:
    """Return the names of a date's files that are built, or else of those whose download has begun."""
    if (built := find(path_of(settings, "dumps", language))) and built.info["snapshot"] == date:
        return [Path(file).name for file in built.info["paths"]]
    return [file.name for file in (downloads(settings) / mirror.wiki_id(language) / date).glob("*")]


def _pinned(settings: Settings, source: str) -> str | None:
    """Return the snapshot date that the settings fix for a source, or None for the newest."""
    return (settings.sitelinks_snapshot if source == SITELINKS else None) or settings.snapshot


def is_remote(settings: Settings, source: str) -> bool:
    """Return whether a source is downloaded from a server."""
    return "://" in settings.mirror and source not in settings.files


def request(settings: Settings, source: str) -> str:
    """Return what the settings ask of a source. It shows that they have changed, with no question to the mirror."""
    pages = "" if source == SITELINKS else _pages_asked(settings)
    return f"{_pinned(settings, source) or 'newest'} snapshot{pages}"


def _pages_asked(settings: Settings) -> str:
    return f", {settings.max_pages or 'all'} pages"


def _address(settings: Settings) -> str:
    """Return the mirror's address. The sample's mirror is first written, unless it is up to date."""
    if settings.mirror != SAMPLE_MIRROR:
        return settings.mirror
    from linkdesc_assets import sample

    sources = sorted(file for file in Path(sample.__file__).parent.rglob("*.*") if file.suffix != ".pyc")
    texts = [file.read_text("utf-8") for file in sources]
    path = path_of(settings, "sample_mirror")

    def write(out: Path) -> dict[str, Any]:
        sample.write_mirror(out)
        return {}

    Recipe(path, texts, write).build()
    return str(path)


def downloads(settings: Settings) -> Path:
    """Return the folder that downloads go to."""
    return settings.data_dir / "downloads"


def download_size(settings: Settings, sources: list[str]) -> int:
    """Return the most bytes that building these sources will download."""
    size = 0
    for source in sources:
        with suppress(LinkdescError):  # its step reports that
            if is_remote(settings, source):
                snapshot = snapshot_of(settings, source)
                if source == SITELINKS or not _still_serving(settings, source, snapshot):
                    size += download.bytes_to_download(snapshot, downloads(settings))
    return size


def dumps(settings: Settings, language: str) -> Recipe:
    """Return the recipe of the record of a language's files. Its `paths` hold nothing of where the project lies."""
    snapshot = snapshot_of(settings, language)
    kept = _still_serving(settings, language, snapshot)
    identity = _identity(kept) if kept else snapshot.identity
    asked = request(settings, language)

    def write(out: Path) -> dict[str, Any]:
        if kept:
            files = _downloaded(settings, language, kept)
            is_cut = kept.info["partial"]
        else:
            fetched = download.fetch(snapshot, downloads(settings), settings.max_pages or None)
            files = [file.path for file in fetched]
            is_cut = any(file.partial for file in fetched)
        (out / RECORD).write_text(json.dumps([identity, is_cut and settings.max_pages]))
        return {
            "snapshot": snapshot.date or OWN_FILES,
            "request": asked,
            "partial": is_cut,
            "bytes": sum(file.stat().st_size for file in files),
            "paths": [str(file.relative_to(settings.data_dir)) if snapshot.server else file.name for file in files],
        }

    def usable(artifact: Artifact) -> bool:
        return not snapshot.server or download.are_intact(_downloaded(settings, language, artifact), thorough=False)

    return Recipe(path_of(settings, "dumps", language), [identity, snapshot.date, asked], write, usable=usable)


def dump_files(settings: Settings, language: str, built: Artifact) -> list[download.Fetched]:
    """Return the files of a `dumps` artifact, checked. Only a download that is damaged or gone needs the mirror."""
    if (files := _downloaded(settings, language, built)) and download.are_intact(files, thorough=True):
        return [download.Fetched(file, built.info["partial"] and file == files[-1]) for file in files]
    date = built.info["snapshot"]
    snapshot = snapshot_of(settings, language) if date == OWN_FILES else _pages(settings, language, date)
    if snapshot.identity != _identity(built):
        raise LinkdescError(f"dumps[{language}] is out of date: materialize it first")
    if not snapshot.server:  # `dumps` has verified these
        return [download.Fetched(Path(file.location)) for file in snapshot.files]
    return download.fetch(snapshot, downloads(settings), settings.max_pages or None)


def spare_downloads(settings: Settings, language: str) -> list[Path]:
    """Return linkdesc's downloads of the built date that are of another form than the one built."""
    built = find(path_of(settings, "dumps", language))
    if not built or not (files := _downloaded(settings, language, built)):
        return []
    return download.downloaded_files(files[0].parent, but=_identity(built)["checksums"])


def _identity(built: Artifact) -> dict[str, Any]:
    return json.loads((built.path / RECORD).read_bytes())[0]


def _downloaded(settings: Settings, language: str, built: Artifact) -> list[Path]:
    """Return where this project keeps a `dumps` artifact's downloads. Files that are read in place are none."""
    folder = downloads(settings) / mirror.wiki_id(language) / built.info["snapshot"]
    paths = map(Path, built.info["paths"])
    return [folder / path.name for path in paths if path.parent.parts[-3:] == folder.parts[-3:]]


def _still_serving(settings: Settings, language: str, offered: Snapshot) -> Artifact | None:
    """Return the built download if it serves the settings, and the mirror now has its date in another form only."""
    built = find(path_of(settings, "dumps", language))
    if not (built and offered.server and built.info["snapshot"] == offered.date):
        return None
    files = _downloaded(settings, language, built)
    same_pages = built.info["request"].endswith(_pages_asked(settings))
    is_gone = files and not offered.includes_any([file.name for file in files])
    return built if same_pages and is_gone and download.are_intact(files, thorough=False) else None


def sitelinks(settings: Settings) -> Recipe:
    """Return the recipe of the sitelinks table, which downloads Wikidata's dump and reads it."""
    snapshot = snapshot_of(settings, SITELINKS)

    def write(out: Path) -> dict[str, Any]:
        files = [file.path for file in download.fetch(snapshot, downloads(settings))]
        counts = sitelink_table.write_sitelinks(files, out, workers=settings.workers)
        return {"snapshot": snapshot.date or OWN_FILES, "request": request(settings, SITELINKS), **counts}

    inputs = [sitelink_table.VERSION, snapshot.identity, request(settings, SITELINKS)]
    return Recipe(path_of(settings, SITELINKS), inputs, write)
