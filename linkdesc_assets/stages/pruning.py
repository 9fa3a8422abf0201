"""Freeing disk. Only what nothing will read again goes, unless more is asked for by name.

A file is deleted only if linkdesc provably wrote it, and never through a link that leads out of the data folder.
"""

import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import Path

from filelock import Timeout

from linkdesc_assets.descriptions import cache
from linkdesc_assets.errors import LinkdescError
from linkdesc_assets.settings import Settings
from linkdesc_assets.stages import questions, sources
from linkdesc_assets.stages.disk import disk_used
from linkdesc_assets.stages.layout import build_lock, path_of
from linkdesc_assets.stages.models import CHECKPOINT, ExperimentArtifacts, checkpoint_folder
from linkdesc_assets.stages.publishing import publications
from linkdesc_assets.stages.recipes import stage_of
from linkdesc_assets.store import folders
from linkdesc_assets.store.artifacts import find
from linkdesc_assets.store.publications import NUMBER
from linkdesc_assets.wiki.download import downloaded_files
from linkdesc_assets.wiki.mirror import wiki_id

_BY_EXPERIMENT = ("pools", "students", "trained_model", "tracked")
_BY_LANGUAGE = ("dumps", "articles", "title_map", "train_dataset", "valid_dataset", "test_dataset")
_KEYED = (*_BY_EXPERIMENT, *_BY_LANGUAGE, "pmi_descriptions", "sentence_pairs", "qa_model")


_PARTIAL = re.compile(r"\..+\.[0-9a-f]{12}\.partial")
Doomed = Iterator[tuple[Path, list[Path]]]  # folders, each with its files that go


def prune(settings: Settings, names: Collection[str], dry_run: bool) -> dict[Path, int]:
    """Return the bytes that go from each folder."""
    if not settings.data_dir.exists():
        return {}
    record, freed, seen = publications(settings), dict[Path, int](), set[int]()
    try:
        with build_lock(settings).acquire(timeout=0):
            if not dry_run and not record.archive.exists() and {"previous_model", "published_model"} & set(names):
                record.restore()  # takes over the record of format 1, which hidden folders hold
            with folders.lock(record.path):
                for folder, files in list(_doomed(settings, names)):
                    if not folder.parent.resolve().is_relative_to(settings.data_dir):
                        continue
                    if size := disk_used(files, seen):
                        freed[folder] = freed.get(folder, 0) + size
                    if not dry_run:
                        folders.delete(files, folder)
    except Timeout:
        raise LinkdescError("a build is running: prune when it has ended") from None
    return freed


def _doomed(settings: Settings, names: Collection[str]) -> Doomed:
    yield from ((folder, downloaded_files(folder)) for folder in _snapshots(settings))
    for language in settings.languages:
        if spare := sources.spare_downloads(settings, language):
            yield spare[0].parent, spare
    yield from _checkpoints(settings)
    yield from _leftovers(settings)
    if "unused" in names:
        yield from _unused(settings)
    cached = cache.written_files(settings.teacher_cache)
    yield settings.teacher_cache, [file for file in cached if "teacher_cache" in names or file.suffix == ".partial"]
    current = (record := publications(settings)).current()
    for copy in record.copies():
        older = current and copy.info[NUMBER] != current.info[NUMBER] and copy.path != record.path
        if "published_model" in names or (older and "previous_model" in names):
            yield copy.path, folders.written_files(copy.path)


def _artifact(path: Path) -> Doomed:
    if folders.is_format_1_link(path):
        yield path, [path]
        if [link.resolve() for link in path.parent.iterdir() if link.is_symlink()].count(path.resolve()) == 1:
            yield path.resolve(), folders.written_files(path.resolve())
    elif folders.is_ours(path) and folders.read_receipt(path):
        yield path, folders.written_files(path)


def _wikis(settings: Settings) -> dict[str, Path]:
    """The artifact that is made of each wiki's downloads."""
    dumps = {wiki_id(language): path_of(settings, "dumps", language) for language in settings.languages}
    return dumps | {"wikidatawiki": path_of(settings, "sitelinks")}


def _snapshots(settings: Settings) -> Iterator[Path]:
    """Downloads older than those in use. A newer one is unfinished, and the next build resumes it."""
    in_place = [file for files in settings.files.values() for file in files] + [Path(settings.mirror)]
    for wiki, path in _wikis(settings).items():
        if (artifact := find(path)) and (in_use := artifact.info["snapshot"]) != sources.OWN_FILES:
            for folder in (sources.downloads(settings) / wiki).glob("[0-9]*"):
                pinned = folder.name in (settings.snapshot, settings.sitelinks_snapshot)
                if folder.name < in_use and not pinned and not any(file.is_relative_to(folder) for file in in_place):
                    yield folder


def _checkpoints(settings: Settings) -> Doomed:
    """Yield all but those that the next build would resume. In doubt, an experiment's stay."""
    members = _members(settings)
    for folder in path_of(settings, "checkpoints").glob("*@*"):
        if folder.is_symlink() or not re.fullmatch(r".+@[0-9a-f]{16}", folder.name):
            continue
        yield folder, [file for file in folder.glob("*") if _PARTIAL.fullmatch(file.name)]
        with suppress(LinkdescError):
            name, inputs = folder.name.partition("@")[0], []
            if name in settings.experiments:
                inputs = ExperimentArtifacts(settings, name).student_inputs()
            elif name in members:
                inputs = questions.qa_model(settings, members[name]).inputs
            if folder != checkpoint_folder(settings, name, inputs):
                yield folder, list(folder.glob(CHECKPOINT))


def _members(settings: Settings) -> dict[str, str]:
    return {questions.run_name(member): member for member in (questions.members(settings) if settings.qa else [])}


def _leftovers(settings: Settings) -> Doomed:
    """Yield what killed builds were writing."""
    record = publications(settings)
    for parent in (settings.data_dir, record.archive, *(path_of(settings, asset) for asset in _KEYED)):
        names = {found[1] for entry in parent.glob(".*@*") if (found := folders.HIDDEN.fullmatch(entry.name))}
        for path in (parent / name for name in names):
            for folder in folders.leftovers(path) if path != record.path or record.archive.exists() else ():
                files, proven = folders.files_in(folder), folders.written_files(folder)
                if not folder.is_symlink() and (not proven or set(files) == set(proven)):
                    yield folder, files  # one that holds a user's files waits for the next build, which returns them


def _unused(settings: Settings) -> Doomed:
    optional = ["pmi_descriptions", "sentence_pairs", *["qa_model"] * bool(settings.qa)]
    wanted = {asset: stage_of(asset).keys(settings) for asset in optional}
    wanted |= dict.fromkeys(_BY_EXPERIMENT, tuple(settings.experiments)) | dict.fromkeys(
        _BY_LANGUAGE, settings.languages
    )
    wanted["tracked"] = [*settings.experiments, *_members(settings)]
    unwanted = [] if settings.qa else ["qa_examples", "qa_report"]
    for asset in unwanted + ["sense_descriptions"] * (not settings.learning_from("sense_descriptions")):
        yield from _artifact(path_of(settings, asset))
    for asset in _KEYED:
        for link in path_of(settings, asset).glob("[!.]*"):
            if link.name not in wanted.get(asset, ()):
                yield from _artifact(link)
    for folder in sources.downloads(settings).glob("*wiki"):
        if folder.name not in _wikis(settings):
            yield folder, downloaded_files(folder)
