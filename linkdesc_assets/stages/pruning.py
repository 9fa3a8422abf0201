"""Freeing disk. Only what nothing will read again goes, unless more is asked for by name."""

import shutil
from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import Path

from filelock import Timeout

from linkdesc_assets.errors import LinkdescError
from linkdesc_assets.settings import Settings
from linkdesc_assets.stages import questions, sources
from linkdesc_assets.stages.graph import stages_of
from linkdesc_assets.stages.layout import build_lock, path_of
from linkdesc_assets.stages.models import Material, checkpoint_folder
from linkdesc_assets.stages.status import disk_used
from linkdesc_assets.store.artifacts import find, leftovers, lock
from linkdesc_assets.wiki.mirror import wiki_id

_BY_EXPERIMENT = ("students", "trained_model", "tracked")
_BY_LANGUAGE = ("dumps", "articles", "title_map", "train_dataset", "valid_dataset", "test_dataset")
_KEYED = (*_BY_EXPERIMENT, *_BY_LANGUAGE, "pmi_descriptions", "sentence_pairs", "qa_model")


def prune(settings: Settings, names: Collection[str], dry_run: bool) -> dict[Path, int]:
    """The bytes of each path that goes."""
    if not settings.data_dir.exists():
        return {}
    try:
        with build_lock(settings).acquire(timeout=0), lock(model := path_of(settings, "published_model")):
            paths = [*_snapshots(settings), *_checkpoints(settings), *_leftovers(settings)]
            paths += [settings.data_dir / "step_values"]
            paths += _unused(settings) if "unused" in names else []
            paths += [settings.teacher_cache] * ("teacher_cache" in names)
            if "previous_model" in names:
                paths += _with_folder(model.with_suffix(".previous"))
            if "published_model" in names:
                paths += [path for link in (model, *model.parent.glob("model.*")) for path in _with_folder(link)]
            seen = set[int]()
            freed = {path: disk_used([path], seen) for path in dict.fromkeys(paths) if path.exists()}
            for path in [] if dry_run else freed:
                if path.is_symlink() or not path.is_dir():
                    path.unlink(missing_ok=True)
                else:
                    shutil.rmtree(path)
    except Timeout:
        raise LinkdescError("a build is running: prune when it has ended") from None
    return {path: size for path, size in freed.items() if size and path.name != "step_values"}


def _with_folder(link: Path) -> list[Path]:
    return [link, link.resolve()] if link.is_symlink() else []


def _wikis(settings: Settings) -> dict[str, Path]:
    """The artifact that is made of each wiki's downloads."""
    dumps = {wiki_id(language): path_of(settings, "dumps", language) for language in settings.languages}
    return dumps | {"wikidatawiki": path_of(settings, "sitelinks")}


def _snapshots(settings: Settings) -> Iterator[Path]:
    """Downloads older than those in use. A newer one is unfinished, and the next build resumes it."""
    own = [file for files in settings.files.values() for file in files] + [Path(settings.mirror)]
    for wiki, path in _wikis(settings).items():
        if (artifact := find(path)) and (in_use := artifact.info["snapshot"]) != sources.OWN_FILES:
            for folder in (sources.downloads(settings) / wiki).glob("[0-9]*"):
                pinned = folder.name in (settings.snapshot, settings.sitelinks_snapshot)
                if folder.name < in_use and not pinned and not any(file.is_relative_to(folder) for file in own):
                    yield folder


def _checkpoints(settings: Settings) -> Iterator[Path]:
    """All but those that the next build would resume. In doubt, an experiment's stay."""
    members = _members(settings)
    for folder in path_of(settings, "checkpoints").glob("*@*"):
        with suppress(LinkdescError):
            name, inputs = folder.name.partition("@")[0], []
            if name in settings.experiments:
                inputs = Material(settings, name).student_inputs()
            elif name in members:
                inputs = questions.qa_model(settings, members[name]).inputs
            if folder != checkpoint_folder(settings, name, inputs):
                yield folder


def _members(settings: Settings) -> dict[str, str]:
    return {questions.run_name(member): member for member in (questions.members(settings) if settings.qa else [])}


def _leftovers(settings: Settings) -> Iterator[Path]:
    """What killed builds were writing."""
    for parent in (settings.data_dir, *(path_of(settings, asset) for asset in _KEYED)):
        for name in {folder.name[1:].partition("@")[0] for folder in parent.glob(".*@*")}:
            yield from leftovers(parent / name)
    for folder in (settings.teacher_cache, path_of(settings, "checkpoints")):
        yield from folder.glob("*/.*.partial")


def _unused(settings: Settings) -> Iterator[Path]:
    stages = stages_of(settings)
    wanted = {asset: stages[asset].keys(settings) for asset in _KEYED if asset in stages}
    wanted |= dict.fromkeys(_BY_EXPERIMENT, tuple(settings.experiments)) | dict.fromkeys(
        _BY_LANGUAGE, settings.languages
    )
    wanted["tracked"] = [*settings.experiments, *_members(settings)]
    for asset in () if settings.qa else ("qa_examples", "qa_report"):
        yield from _with_folder(path_of(settings, asset))
    for asset in _KEYED:
        for link in path_of(settings, asset).glob("[!.]*"):
            if link.name not in wanted.get(asset, ()):
                yield from _with_folder(link)
    yield from (folder for folder in sources.downloads(settings).glob("*wiki") if folder.name not in _wikis(settings))
