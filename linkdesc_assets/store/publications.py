"""The record of publications. The folders that users load are copies of it, so users may do anything to them.

Each publication is an artifact with a number, in `published_models/`. The highest is the current one, and its manifest
names the previous one and the rejected models, so all three change in one step. Whichever of a publication's two
copies is whole restores the other.
"""

import os
import shutil
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from linkdesc_assets.errors import LinkdescError
from linkdesc_assets.store import folders
from linkdesc_assets.store.artifacts import Artifact, Recipe, find
from linkdesc_assets.store.hashing import fingerprint
from linkdesc_assets.store.manifest import FORMAT, MANIFEST, seal

NUMBER, PREVIOUS = "publication", "previous_publication"  # in a publication's info


@dataclass(frozen=True)
class Publications:
    path: Path  # of the current model's copy

    @property
    def previous_path(self) -> Path:
        return self.path.with_name(f"{self.path.name}.previous")

    @property
    def archive(self) -> Path:
        return self.path.with_name("published_models")

    def current(self) -> Artifact | None:
        """Return the current publication: a whole copy, or else a damaged one, which still holds the record."""
        copies = self.copies()
        return _best(copies, max((copy.info[NUMBER] for copy in copies), default=None))

    def previous(self) -> Artifact | None:
        """Return a whole copy of the publication that a rollback would restore."""
        found = (current := self.current()) and _best(self.copies(), current.info[PREVIOUS])
        return found if found and not found.damaged() else None

    def numbered(self, number: int) -> Artifact:
        """Return the archive's copy of a publication."""
        if found := find(self.archive / str(number), even_damaged=True):
            return found
        raise LinkdescError(f"{self.archive / str(number)} is missing: run `linkdesc rollback`, or `linkdesc build`")

    def copies(self) -> list[Artifact]:
        """Return every copy that linkdesc keeps, whole or not, with those in the archive first."""
        archived = self._archived()
        latest = max((copy.info[NUMBER] for copy in archived), default=0)
        # With no archive, the model's own folder is the record. Its receipt shows that it is no other project's.
        shown = [self._ours(self.path)] if not archived or folders.read_receipt(self.path) else []
        latest = max([latest, *(copy.info[NUMBER] for copy in filter(None, shown))])
        if (previous := self._ours(self.previous_path)) and previous.info[NUMBER] < latest:
            shown += [previous] if not archived or folders.read_receipt(self.previous_path) else []
        return [*archived, *filter(None, shown)] or ([] if self.archive.exists() else self._format_1())

    def _archived(self) -> list[Artifact]:
        return [found for path in self.archive.glob("*") if path.name.isdecimal() and (found := self._ours(path))]

    def _ours(self, path: Path) -> Artifact | None:
        found = find(path, even_damaged=True)
        return found if found and NUMBER in found.info and folders.is_ours(path) else None

    def finish_rollback(self) -> Artifact | None:
        """Finish a rollback that was recorded and then cut short, and return it. With none, return None."""
        shown, current = self._ours(self.path), self.current()
        if not (shown and current and shown.info["model"] in current.info["rejected"]):
            return None
        self.restore()
        return Artifact(self.path, current.manifest)

    def _format_1(self) -> list[Artifact]:
        """Format 1 has the record in the model's manifest, or with that link gone in its newest hidden folder."""
        hidden = sorted(self.path.parent.glob(f".{self.path.name}@*/{MANIFEST}"), key=os.path.getmtime, reverse=True)
        versions = [found for file in hidden if (found := find(file.parent, even_damaged=True))]
        older = {name for version in versions for name in version.manifest.kept.values()}
        newest = (version for version in versions if version.path.name not in older)
        shown = find(self.path, even_damaged=True)
        current = (shown if folders.is_ours(self.path) else None) or next(newest, shown)
        if not current or "rejected" not in current.info:
            return []
        kept = current.manifest.kept.get("previous")
        previous = find(self.path.with_name(kept)) or find(self.previous_path) if kept else None
        return [
            Artifact(found.path, replace(found.manifest, info=found.info | {NUMBER: number, PREVIOUS: number - 1}))
            for number, found in enumerate([previous, current], 1)
            if found
        ]

    def is_shown(self, publication: Artifact, path: Path) -> bool:
        """Return whether the folder at `path` is a whole copy of the publication."""
        found = find(path, even_damaged=True)
        same = found and found.digest == publication.digest
        same = same and found and (found.manifest.format < FORMAT or found.info == publication.info)
        return bool(same and found and not found.damaged(thorough=True))

    def restore(self) -> bool:
        """Put back each copy that is missing or damaged, and return whether the current model's was."""
        with folders.lock(self.path):
            return self._restore()

    def _restore(self) -> bool:
        if not (current := self.current()):
            return False
        previous, was_shown = self.previous(), self.is_shown(current, self.path)
        kept = {str(found.info[NUMBER]): found for found in (previous, current) if found}
        if not self.archive.exists():  # in one step, since half of it would be another record
            with folders.staging(self.archive) as folder:
                for name, found in kept.items():
                    found.put_copy(folder / name)
                folder.rename(self.archive)
        for name, found in kept.items():
            if not self.is_shown(found, self.archive / name) and not found.damaged(thorough=True):
                found.put_copy(self.archive / name)
        archived = {copy.digest for copy in self._archived()}
        for shown, path in ((current, self.path), (previous, self.previous_path)):
            there = find(path, even_damaged=True)
            if there and there.digest not in archived and not folders.is_format_1_link(path):
                folders.disown(path)  # it may be the only copy of some model
            if shown and (source := find(self.archive / str(shown.info[NUMBER]))):
                self._show(source, path)
        for link in self.path.parent.glob(f"{self.path.name}.*"):
            if folders.is_format_1_link(link):
                link.unlink()
        folders.tidy(self.path)
        for old in self._archived():
            if old.path.name not in kept:
                self._forget(old.path)
        return not was_shown

    def _forget(self, path: Path) -> None:
        folders.delete(folders.written_files(path), path)
        if not path.exists():
            folders.delete(self.archive.glob(f".{path.name}.*"), path)

    def _show(self, source: Artifact, path: Path) -> None:
        found = find(path, even_damaged=True)
        if found and found.manifest.format == FORMAT and self.is_shown(source, path):
            folders.write_receipt(path, found.manifest)
        else:
            source.put_copy(path, shutil.copyfile)

    def publish(self, after: Artifact | None, inputs: Any, write: Callable[[Path], dict[str, Any]]) -> Artifact:
        """Publish what `write` writes, unless `after` is no longer the current publication, and return it."""
        with folders.lock(self.path):
            self._restore()
            number = current.info[NUMBER] if (current := self.current()) else 0
            if number != (after.info[NUMBER] if after else 0):
                raise LinkdescError("another command changed the published model just now: run this one again")
            for path in (self.path, *[self.previous_path] * bool(current)):
                folders.check_free(path)
            with folders.staging(path := self.archive / str(number + 1)) as folder:
                info = write(folder) | {NUMBER: number + 1, PREVIOUS: number}
                if current and (current.info["model"] == info["model"] or current.damaged()):
                    info[PREVIOUS] = current.info[PREVIOUS]
                manifest = seal(folder, path.name, fingerprint(inputs), info)
                folders.put(folder, path, manifest)
            try:
                self._show(Artifact(path, manifest), self.path)
            except BaseException:
                if not self.is_shown(Artifact(path, manifest), self.path):  # a command that fails changes nothing
                    self._forget(path)
                raise
            with suppress(OSError):  # the model is published, and the next build sees to the rest
                self._restore()
            return Artifact(self.path, replace(manifest, name=self.path.name), computed=True)


def _best(copies: list[Artifact], number: int | None) -> Artifact | None:
    same = [copy for copy in copies if copy.info[NUMBER] == number]
    return next((copy for copy in same if not copy.damaged(thorough=True)), same[0] if same else None)


@dataclass(frozen=True)
class Release(Recipe):
    """The recipe of a publication that follows the one `after`."""

    after: Artifact | None = None

    def current(self) -> Artifact | None:
        publications = Publications(self.path)
        found = publications.current()
        if found and found.manifest.fingerprint == fingerprint(self.inputs) and publications.is_shown(found, self.path):
            return Artifact(self.path, found.manifest)
        return None

    def build(self) -> Artifact:
        restored = (publications := Publications(self.path)).restore()
        if current := self.current():
            return replace(current, computed=restored)
        return publications.publish(self.after, self.inputs, self.write)
