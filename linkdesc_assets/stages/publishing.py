"""Which model is published: a new one that passes its checks, the previous one, or the same with added concepts."""

import json
import shutil
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import pyarrow.parquet as pq
from filelock import FileLock

from linkdesc_assets.corpus.samples import Corpus
from linkdesc_assets.errors import LinkdescError
from linkdesc_assets.inference.added import AddedConcept, append_added, read_added
from linkdesc_assets.settings import Settings
from linkdesc_assets.stages.layout import digests, need, need_all, need_current, path_of
from linkdesc_assets.stages.models import ExperimentArtifacts, corpus_of, faults_of
from linkdesc_assets.stages.naming import article_named
from linkdesc_assets.stages.reporting import evaluation_report
from linkdesc_assets.store.artifacts import Artifact, Recipe
from linkdesc_assets.store.manifest import CARD
from linkdesc_assets.store.publications import NUMBER, Publications, Release
from linkdesc_assets.text.spans import Mention

VERSION = 1
HELD_OUT = "held_out.parquet"
_ORIGIN = ("experiment", "identity", "model", "report", "snapshots")  # of a published model's info


def publications(settings: Settings) -> Publications:
    """Return the project's record of publications."""
    return Publications(path_of(settings, "published_model"))


def published(settings: Settings) -> Artifact | None:
    """Return the current publication, even a damaged one, whose manifest still names the rejected models."""
    return publications(settings).current()


def _whole(model: Artifact) -> Artifact:
    if damaged := model.damaged():
        raise LinkdescError(
            f"the published model's {damaged[0]} is missing or changed in both its copies: put it back, "
            "run `linkdesc rollback`, or start anew with `linkdesc prune published_model`"
        )
    return model


def was_rejected(model: Artifact, current: Artifact) -> bool:
    """A rollback rejects a model, and with it any that is calibrated anew from the same student and settings."""
    return not {model.digest, model.info["identity"]}.isdisjoint(current.info["rejected"])


def _candidate(settings: Settings) -> Artifact:
    model = need(settings, "trained_model", settings.published)
    if faults := faults_of(model):
        raise LinkdescError(f"{settings.published} {faults[0]}. It is not published")
    return model


def _tests(settings: Settings, scratch: Path) -> Corpus:
    return corpus_of(settings, need_all(settings, "test_dataset"), need(settings, "concepts"), scratch)


def publish_gate(settings: Settings) -> Recipe | None:
    """The new model's score against the published one's, if it is to replace that one."""
    model, current = _candidate(settings), published(settings)
    if not current or model.digest == current.info["model"] or was_rejected(model, current):
        return None
    added = {concept.item for concept in read_added(settings.added_concepts) if concept.item}

    def write(out: Path) -> dict[str, Any]:
        from linkdesc_assets.evaluation.gate import compare_models

        return compare_models(model.path, _whole(current).path, _tests(settings, out), current.path / HELD_OUT, added)

    inputs = [VERSION, model.digest, current.info["model"], digests(need_all(settings, "test_dataset")), added]
    return Recipe(path_of(settings, "contest"), inputs, write)


def _refuse_if_worse(settings: Settings, result: Artifact | None) -> None:
    tolerance = settings.evaluation.tolerance
    if result and not result.info["new"] >= result.info["published"] - tolerance:
        raise LinkdescError(
            "{0} is not published: its linking accuracy is {new:.3f}, and the published model's {published:.3f}, on "
            "{links:,} held-out links. evaluation.tolerance allows a loss of {1}; raise it if the new model is meant "
            "to know less".format(settings.published, tolerance, **result.info)
        )


def published_model(settings: Settings) -> Recipe:
    report = need_current(evaluation_report(settings), "evaluation_report")
    model, current, against = _candidate(settings), published(settings), publish_gate(settings)
    added = read_added(settings.added_concepts)
    if current and was_rejected(model, current):
        return _again(settings, current, current, added)
    _refuse_if_worse(settings, against.current() if against else None)

    def fill(out: Path) -> dict[str, Any]:
        from linkdesc_assets.evaluation.pages import card_facts

        _refuse_if_worse(settings, result := against.build() if against else None)
        model.copy_to(out, shutil.copyfile)
        (out / "training.svg").unlink()
        facts = card_facts(json.loads((report.path / "report.json").read_bytes()), settings.published)
        (out / "card.json").write_text(json.dumps(facts), "utf-8")
        pages = _tests(settings, out).query("SELECT DISTINCT language, page FROM numbered ORDER BY ALL")
        pq.write_table(pages, out / HELD_OUT, compression="zstd")
        return {"against_previous": result.info} if result else {}

    articles = ExperimentArtifacts(settings, settings.published).by_language("articles")
    snapshots = {language: own.info["snapshot"] for language, own in articles.items()}
    origin = [settings.published, model.info["identity"], model.digest, report.digest, snapshots]
    return _release(settings, current, dict(zip(_ORIGIN, origin, strict=True)), added, fill)


def _again(settings: Settings, current: Artifact, source: Artifact, added: list[AddedConcept]) -> Recipe:
    """Return the recipe that publishes an earlier model again, with these added concepts."""

    def fill(out: Path) -> dict[str, Any]:
        _whole(publications(settings).numbered(source.info[NUMBER])).copy_to(out)
        leaving, staying = ({own.info["identity"], own.info["model"]} for own in (current, source))
        return {"rejected": sorted({*current.info["rejected"], *leaving} - staying)}

    return _release(settings, current, {field: source.info[field] for field in _ORIGIN}, added, fill)


def _release(
    settings: Settings,
    current: Artifact | None,
    origin: dict[str, Any],
    added: list[AddedConcept],
    fill: Callable[[Path], dict[str, Any]],
) -> Recipe:
    def write(out: Path) -> dict[str, Any]:
        from linkdesc_assets.evaluation.pages import model_card

        info = {"rejected": current.info["rejected"] if current else []} | fill(out)
        _add_concepts(out, added)
        titles = [concept.title for concept in added]
        (out / CARD).unlink(missing_ok=True)
        (out / CARD).write_text(model_card(json.loads((out / "card.json").read_bytes()), titles), "utf-8")
        return origin | info | {"added_concepts": titles}

    return Release(path_of(settings, "published_model"), [VERSION, origin, added], write, after=current)


def _add_concepts(folder: Path, added: Sequence[AddedConcept]) -> None:
    """The articles as trained stay in `trained/`, to start from when the added concepts change."""
    if (trained := folder / "trained").exists():
        for file in trained.iterdir():
            file.replace(folder / file.name)
        trained.rmdir()
    if added:
        from linkdesc_assets.inference.adding import with_concepts
        from linkdesc_assets.inference.link_model import LinkModel

        articles = with_concepts(LinkModel.load(folder, "cpu"), added)
        trained.mkdir()
        for name in articles.FILES:
            (folder / name).replace(trained / name)
        articles.save(folder)


def rollback(settings: Settings) -> Artifact:
    """Publish the previous model. The one that it replaces becomes the previous, and no build publishes it."""
    if not (current := published(settings)) or not (previous := publications(settings).previous()):
        raise LinkdescError("there is no previous model to go back to")
    return _again(settings, current, previous, read_added(settings.added_concepts)).build()


def add_concept(settings: Settings, title: str, mentions: Sequence[Mention]) -> str:
    """Publish the model again with the article, keep its sentences if that works, and return its title."""
    if not mentions:
        raise LinkdescError("there are no sentences: give a few, each with one [[marked]] mention")
    if not published(settings):
        raise LinkdescError("there is no published model to add to: run `linkdesc build` first")
    title, item = article_named(settings, title)
    concept = AddedConcept(title=title, item=item, sentences=[mention.marked() for mention in mentions])
    with FileLock(settings.data_dir / ".added_concepts.lock"), append_added(settings.added_concepts, concept):
        current = published(settings)
        assert current
        _again(settings, current, current, read_added(settings.added_concepts)).build()
    return f"{title} ({f'Q{item}' if item else 'no Wikidata item'})"
