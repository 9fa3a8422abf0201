"""Which model is published: a new one that passes its checks, the previous one, or the same with added concepts."""

import json
import shutil
from collections.abc import Callable, Sequence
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
from linkdesc_assets.stages.layout import digests, need, need_all, need_current, path_of
from linkdesc_assets.stages.models import Material, corpus_of, faults_of
from linkdesc_assets.stages.reporting import evaluation_report
from linkdesc_assets.store.artifacts import CARD, Artifact, Recipe, find
from linkdesc_assets.student.corpus import Corpus
from linkdesc_assets.wiki.titles import normalize_title

VERSION = 1
HELD_OUT = "held_out.parquet"
_ORIGIN = ("experiment", "identity", "model", "report", "snapshots")  # of a published model's info


def published(settings: Settings) -> Artifact | None:
    """Even a damaged one, whose manifest still names the previous model and the rejected ones."""
    return find(path_of(settings, "published_model"), even_damaged=True)


def _whole(model: Artifact) -> Artifact:
    if damaged := model.damaged():
        raise LinkdescError(
            f"the published model's {damaged[0]} is missing or changed: put it back, "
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


def contest(settings: Settings) -> Recipe | None:
    """The new model's score against the published one's, if it is to replace that one."""
    model, current = _candidate(settings), published(settings)
    if not current or model.digest == current.info["model"] or was_rejected(model, current):
        return None
    added = {concept.item for concept in read_added(settings.added_concepts) if concept.item}

    def write(out: Path) -> dict[str, Any]:
        from linkdesc_assets.evaluation.contest import contest

        return contest(model.path, _whole(current).path, _tests(settings, out), current.path / HELD_OUT, added)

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
    model, current, against = _candidate(settings), published(settings), contest(settings)
    if current and was_rejected(model, current):
        return _again(settings, current, current)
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

    articles = Material(settings, settings.published).by_language("articles")
    snapshots = {language: own.info["snapshot"] for language, own in articles.items()}
    origin = [settings.published, model.info["identity"], model.digest, report.digest, snapshots]
    return _release(settings, current, dict(zip(_ORIGIN, origin, strict=True)), fill)


def _again(settings: Settings, current: Artifact, source: Artifact) -> Recipe:
    """Publish a model that was published before, with today's added concepts."""

    def fill(out: Path) -> dict[str, Any]:
        _whole(source).copy_to(out)
        leaving, staying = ({own.info["identity"], own.info["model"]} for own in (current, source))
        return {"rejected": sorted({*current.info["rejected"], *leaving} - staying)}

    return _release(settings, current, {field: source.info[field] for field in _ORIGIN}, fill)


def _release(
    settings: Settings, current: Artifact | None, origin: dict[str, Any], fill: Callable[[Path], dict[str, Any]]
) -> Recipe:
    """The previous model and the rejected ones are in the manifest, so they change in the same step as the model."""
    added, keep, path = read_added(settings.added_concepts), {}, path_of(settings, "published_model")
    if current and current.info["model"] != origin["model"]:
        keep = {"previous": current}
    elif current:  # a program may be loading the folder that is replaced
        keep = {"replaced": current} | ({"previous": older} if (older := current.older("previous")) else {})

    def write(out: Path) -> dict[str, Any]:
        from linkdesc_assets.evaluation.pages import model_card

        if published(settings) != current:
            raise LinkdescError("another command changed the published model just now: run this one again")
        info = {"rejected": current.info["rejected"] if current else []} | fill(out)
        _add_concepts(out, added)
        titles = [concept.title for concept in added]
        (out / CARD).unlink(missing_ok=True)
        (out / CARD).write_text(model_card(json.loads((out / "card.json").read_bytes()), titles), "utf-8")
        return origin | info | {"added_concepts": titles}

    return Recipe(path, [VERSION, origin, added], write, keep)


def _add_concepts(folder: Path, added: Sequence[AddedConcept]) -> None:
    """The articles as trained stay in `trained/`, to start from when the added concepts change."""
    if (trained := folder / "trained").exists():
        for file in trained.iterdir():
            file.replace(folder / file.name)
        trained.rmdir()
    if added:
        from linkdesc_assets.inference.adding import with_concepts
        from linkdesc_assets.inference.reader import Reader

        articles = with_concepts(Reader.load(folder, "cpu"), added)
        trained.mkdir()
        for name in articles.FILES:
            (folder / name).replace(trained / name)
        articles.save(folder)


def rollback(settings: Settings) -> Artifact:
    """Publish the previous model. The one that it replaces becomes the previous, and no build publishes it."""
    if not (current := published(settings)) or not (previous := current.older("previous")):
        raise LinkdescError("there is no previous model to go back to")
    return _again(settings, current, previous).build()


def add_concept(settings: Settings, title: str, mentions: Sequence[Mention]) -> str:
    """Keep the sentences, publish the model again with them, and return the article's title."""
    if not (title := normalize_title(title)):
        raise LinkdescError("the title is empty")
    if not mentions:
        raise LinkdescError("there are no sentences: give a few, each with one [[marked]] mention")
    with FileLock(settings.data_dir / ".added_concepts.lock"):
        if not (current := published(settings)):
            raise LinkdescError("there is no published model to add to: run `linkdesc build` first")
        titles = need(settings, "title_map", "en").path / text.TITLES
        [row, *_] = pq.read_table(titles, filters=pc.field("title") == title).to_pylist() or [
            {"article": title, "item": None}
        ]
        concept = AddedConcept(title=row["article"], item=row["item"], sentences=[own.marked() for own in mentions])
        write_added(settings.added_concepts, merged([*read_added(settings.added_concepts), concept]))
        _again(settings, current, current).build()
    return f"{concept.title} ({f'Q{concept.item}' if concept.item else 'no Wikidata item'})"
