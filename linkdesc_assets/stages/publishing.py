"""Which model is published: a new one that passed the gate, the previous one, or the same with added concepts."""

import json
import shutil
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, cast

import pyarrow.parquet as pq
from filelock import FileLock

from linkdesc_assets.errors import LinkdescError
from linkdesc_assets.inference.added import AddedConcept, append_added, read_added
from linkdesc_assets.settings import Settings
from linkdesc_assets.stages.layout import need, need_all, need_current, path_of
from linkdesc_assets.stages.models import ExperimentArtifacts, corpus_of
from linkdesc_assets.stages.naming import article_named
from linkdesc_assets.stages.own_concepts import set_added
from linkdesc_assets.stages.published import (
    HELD_OUT,
    Origin,
    publication_info,
    publications,
    published,
    was_rejected,
    whole,
)
from linkdesc_assets.stages.reporting import evaluation_report, read_report, verdict_of
from linkdesc_assets.store.artifacts import Artifact, Recipe
from linkdesc_assets.store.manifest import CARD
from linkdesc_assets.store.publications import Release
from linkdesc_assets.text.spans import Mention
from linkdesc_assets.training.records import model_info

VERSION = 1
CARD_FACTS = "card.json"


def published_model(settings: Settings) -> Recipe:
    """Return the recipe of the publication, or raise a LinkdescError with the reasons if the report refuses it."""
    report = need_current(evaluation_report(settings), "evaluation_report")
    model = need(settings, "trained_model", settings.published)
    current = published(settings)
    added = read_added(settings.added_concepts)
    if current and was_rejected(model, current):
        return _again(settings, current, current, added)
    verdict = verdict_of(report)
    if verdict["outcome"] != "approved":
        raise LinkdescError(". ".join(verdict["reasons"]))

    def fill(out: Path) -> dict[str, Any]:
        from linkdesc_assets.evaluation.pages import card_facts

        model.copy_to(out, shutil.copyfile)
        (out / "training.svg").unlink()
        (out / CARD_FACTS).write_text(json.dumps(card_facts(read_report(report), settings.published)), "utf-8")
        _write_held_out(settings, out)
        return {"against_previous": verdict["decision"]} if verdict["decision"] else {}

    articles = ExperimentArtifacts(settings, settings.published).by_language("articles")
    origin = Origin(
        experiment=settings.published,
        identity=model_info(model)["identity"],
        model=model.digest,
        report=report.digest,
        snapshots={language: artifact.info["snapshot"] for language, artifact in articles.items()},
    )
    return _release(settings, current, origin, added, fill)


def _write_held_out(settings: Settings, out: Path) -> None:
    datasets = {
        f"{asset}/{language}": dataset
        for asset in ("valid_dataset", "test_dataset")
        for language, dataset in need_all(settings, asset).items()
    }
    corpus = corpus_of(settings, datasets, need(settings, "concepts"), out)
    pages = corpus.query("SELECT DISTINCT language, page FROM numbered ORDER BY ALL")
    pq.write_table(pages, out / HELD_OUT, compression="zstd")


def _again(settings: Settings, current: Artifact, source: Artifact, added: list[AddedConcept]) -> Recipe:
    """Return the recipe that publishes an earlier model again, with these added concepts."""
    leaving, staying = publication_info(current), publication_info(source)

    def fill(out: Path) -> dict[str, Any]:
        whole(publications(settings).numbered(staying["publication"])).copy_to(out)
        rejected = {*leaving["rejected"], leaving["identity"], leaving["model"]}
        info: dict[str, Any] = {"rejected": sorted(rejected - {staying["identity"], staying["model"]})}
        return info | ({"against_previous": staying["against_previous"]} if "against_previous" in staying else {})

    origin = cast(Origin, {field: source.info[field] for field in Origin.__annotations__})
    return _release(settings, current, origin, added, fill)


def _release(
    settings: Settings,
    current: Artifact | None,
    origin: Origin,
    added: list[AddedConcept],
    fill: Callable[[Path], dict[str, Any]],
) -> Recipe:
    """Return the recipe of the publication after `current`. `fill` writes its model and returns part of its info."""

    def write(out: Path) -> dict[str, Any]:
        from linkdesc_assets.evaluation.pages import model_card

        info = {"rejected": publication_info(current)["rejected"] if current else []} | fill(out)
        set_added(out, added)
        titles = [concept.title for concept in added]
        (out / CARD).unlink(missing_ok=True)
        (out / CARD).write_text(model_card(json.loads((out / CARD_FACTS).read_bytes()), titles), "utf-8")
        return {**origin, **info, "added_concepts": titles}

    return Release(path_of(settings, "published_model"), [VERSION, origin, added], write, after=current)


def rollback(settings: Settings) -> Artifact:
    """Publish the previous model and return it. The one it replaces becomes the previous; no build publishes it."""
    if finished := publications(settings).finish_rollback():
        return finished
    if not (current := published(settings)) or not (previous := publications(settings).previous()):
        raise LinkdescError("there is no previous model to go back to")
    return _again(settings, current, previous, read_added(settings.added_concepts)).build()


def add_concept(settings: Settings, title: str, mentions: Sequence[Mention]) -> str:
    """Publish the model again with the article, keep its sentences if that works, and return its title."""
    if not mentions:
        raise LinkdescError("there are no sentences: give a few, each with one [[marked]] mention")
    _need_published(settings)
    title, item = article_named(settings, title)
    add_concepts(settings, [AddedConcept(title=title, item=item, sentences=[mention.marked() for mention in mentions])])
    return f"{title} ({f'Q{item}' if item else 'no Wikidata item'})"


def add_concepts(settings: Settings, concepts: Sequence[AddedConcept]) -> None:
    """Publish the model again with the concepts, and keep them for later builds if that works."""
    _need_published(settings)
    with FileLock(settings.data_dir / ".added_concepts.lock"), append_added(settings.added_concepts, concepts):
        current = _need_published(settings)
        _again(settings, current, current, read_added(settings.added_concepts)).build()


def _need_published(settings: Settings) -> Artifact:
    if not (current := published(settings)):
        raise LinkdescError("there is no published model to add to: run `linkdesc build` first")
    return current
