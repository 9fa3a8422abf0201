"""Writing users' own concepts into a model's folder: one that is being published, or one that stands alone."""

import os
from collections.abc import Sequence
from pathlib import Path

from linkdesc_assets.errors import LinkdescError
from linkdesc_assets.inference.added import AddedConcept
from linkdesc_assets.store import folders
from linkdesc_assets.store.artifacts import find, load_whole
from linkdesc_assets.store.hashing import fingerprint
from linkdesc_assets.store.manifest import seal
from linkdesc_assets.store.publications import NUMBER, PREVIOUS

TRAINED = "trained"  # holds the concepts as they were trained, to start from when the added ones change


def set_added(folder: Path, added: Sequence[AddedConcept]) -> None:
    """Make these the added concepts of a model that is being written."""
    if (trained := folder / TRAINED).exists():
        for file in trained.iterdir():
            file.replace(folder / file.name)
        trained.rmdir()
    if added:
        _add(folder, added)


def _add(folder: Path, added: Sequence[AddedConcept]) -> None:
    from linkdesc_assets.inference.adding import with_concepts
    from linkdesc_assets.inference.link_model import LinkModel

    articles = with_concepts(LinkModel.load(folder, "cpu", "fp32"), added)
    (trained := folder / TRAINED).mkdir(exist_ok=True)
    for name in articles.FILES:  # each may be a hard link, so none is written to
        (folder / name).unlink() if (trained / name).exists() else (folder / name).rename(trained / name)
    articles.save(folder)


def add_to_folder(path: Path, added: Sequence[AddedConcept]) -> None:
    """Add concepts to a model that belongs to no project. Its folder changes in one step."""
    path = path.expanduser().absolute()
    if folders.is_format_1_link(path) or (folders.read_receipt(path := path.resolve()) and folders.is_ours(path)):
        raise LinkdescError(f"{path} belongs to a project, whose next build would replace it: leave out --model")
    load_whole(path, "model", "heads.safetensors", find)
    with folders.lock(path), folders.staging(path) as out:
        model = find(path, even_damaged=True)  # another command may have added to it meanwhile
        assert model
        model.copy_to(out, os.link)
        _add(out, added)
        titles = dict.fromkeys([*model.info.get("added_concepts", []), *(concept.title for concept in added)])
        # With no number it is no publication, wherever it is copied.
        info = {key: value for key, value in model.info.items() if key not in (NUMBER, PREVIOUS)}
        seal(out, out.name, fingerprint(model.digest, added), info | {"added_concepts": list(titles)})
        folders.exchange(out, path)
