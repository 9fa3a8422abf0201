"""Publishing a model, with the concepts that users added."""

import json
import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pyarrow.compute as pc
import pyarrow.parquet as pq
from filelock import FileLock

from linkdesc_assets.errors import LinkdescError
from linkdesc_assets.inference.added import AddedConcept, merged, read_added, write_added
from linkdesc_assets.settings import Settings
from linkdesc_assets.spans import Mention
from linkdesc_assets.stages import text
from linkdesc_assets.stages.layout import need, path_of
from linkdesc_assets.store.artifacts import MANIFEST, Artifact, build, find
from linkdesc_assets.wiki.titles import normalize_title

VERSION = 1


def _publishable(settings: Settings) -> tuple[Artifact, Artifact]:
    """The model to publish and its report, if it may be published."""
    name = settings.published
    model, report = need(settings, "trained_model", name), need(settings, "evaluation_report")
    if report.info["models"].get(name) != model.digest:
        raise LinkdescError(f"the report is of an older {name}: materialize evaluation_report first")
    if faults := model.info["collapse"]["faults"]:
        raise LinkdescError(f"{name} has collapsed, and is not published: {'; '.join(faults)}")
    return model, report


def published_model(settings: Settings) -> Artifact:
    model, report = _publishable(settings)
    name, added = settings.published, read_added(settings.added_concepts)

    def write(out: Path) -> dict[str, Any]:
        from linkdesc_assets.evaluation.pages import model_card

        shutil.copytree(model.path, out, dirs_exist_ok=True, ignore=shutil.ignore_patterns(MANIFEST, "*.svg"))
        if added:
            from linkdesc_assets.inference.adding import with_concepts
            from linkdesc_assets.inference.reader import Reader

            with_concepts(Reader.load(model.path), added).save(out)
        titles = [concept.title for concept in added]
        card = model_card(json.loads((report.path / "report.json").read_bytes()), name, titles)
        (out / "README.md").write_text(card, "utf-8")
        return {"experiment": name, "added_concepts": titles}

    inputs = [VERSION, name, model.digest, report.digest, added]
    return build(path_of(settings, "published_model"), inputs, write, keep_previous=True)


def add_concept(settings: Settings, title: str, mentions: Sequence[Mention]) -> str:
    """Keep the sentences, publish the model again with them, and return the article's title."""
    if not (title := normalize_title(title)):
        raise LinkdescError("the title is empty")
    if not mentions:
        raise LinkdescError("there are no sentences: give a few, each with one [[marked]] mention")
    if not find(path_of(settings, "published_model")):
        raise LinkdescError("there is no published model to add to: run `linkdesc build` first")
    known = pq.read_table(need(settings, "title_map", "en").path / text.TITLES, filters=pc.field("title") == title)
    [row, *_] = known.to_pylist() or [{"article": title, "item": None}]
    concept = AddedConcept(title=row["article"], item=row["item"], sentences=[mention.marked() for mention in mentions])
    with FileLock(settings.data_dir / ".added_concepts.lock"):
        _publishable(settings)
        write_added(settings.added_concepts, merged([*read_added(settings.added_concepts), concept]))
        published_model(settings)
    return f"{concept.title} ({f'Q{concept.item}' if concept.item else 'no Wikidata item'})"
