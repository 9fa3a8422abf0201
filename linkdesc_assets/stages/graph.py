"""The graph of stages, with no word on where they run: Dagster's assets and `linkdesc status` both follow it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

from linkdesc_assets.settings import Settings
from linkdesc_assets.stages import models, publishing, questions, reporting, sources, teaching, text
from linkdesc_assets.stages.layout import failure_file, label, languages
from linkdesc_assets.store.artifacts import Recipe

SOURCES = ("dumps", "sitelinks", "articles")  # when one fails, the build goes on with its last good version


class Work(NamedTuple):
    """What is left for a GPU: named pieces, each of them JSON, and how many of the asset's units they make up."""

    pieces: dict[str, Any]
    units: int


@dataclass(frozen=True)
class Stage:
    make: Callable[..., Recipe]
    inputs: Sequence[str] = ()
    keys: Callable[[Settings], Sequence[str]] = lambda settings: [""]
    by_language: bool = False
    english_only: Sequence[str] = ()  # among the inputs
    all_gpus: bool = False  # whether a step uses all of its machine's

    def recipe(self, settings: Settings, key: str) -> Recipe:
        return self.make(settings, key) if key else self.make(settings)

    def plan(self, settings: Settings, keys: Sequence[str]) -> Work:
        stale = [key for key in keys if not self.recipe(settings, key).current()]
        return Work({key or "all": key for key in stale}, len(stale))

    def compute(self, settings: Settings, piece: Any) -> None:
        self.recipe(settings, piece).build()


class Teaching(Stage):
    def plan(self, settings: Settings, keys: Sequence[str]) -> Work:
        steps, missing = ([], 0) if self.make(settings).current() else teaching.teacher_steps(settings)
        return Work({f"from_{shards[0].partition('.')[0]}": shards for shards in steps}, missing)

    def compute(self, settings: Settings, piece: Any) -> None:
        teaching.answer_shards(settings, piece)


@dataclass(frozen=True)
class OnDatasets(Stage):
    splits: Sequence[str] = ()

    def plan(self, settings: Settings, keys: Sequence[str]) -> Work:
        models.refresh_datasets(settings, *self.splits)
        return super().plan(settings, keys)


class Publishing(Stage):
    def plan(self, settings: Settings, keys: Sequence[str]) -> Work:
        self.make(settings)  # refuses what is known to be unfit
        contest = publishing.publish_gate(settings)
        return Work({"contest": ""} if contest and not contest.current() else {}, 0)

    def compute(self, settings: Settings, piece: Any) -> None:
        if contest := publishing.publish_gate(settings):
            contest.build()


def stages_of(settings: Settings) -> dict[str, Stage]:
    """Each stage comes after its inputs. Those of other methods are there when the settings ask for them."""
    prose = ["articles", "title_map"]
    stages = {
        "dumps": Stage(sources.dumps, [], lambda settings: settings.languages, True),
        "sitelinks": Stage(sources.sitelinks),
        "articles": Stage(text.articles, ["dumps"], partial(languages, asset="dumps"), True),
        "title_map": Stage(text.title_map, ["articles", "sitelinks"], languages, True),
        "concepts": Stage(text.concepts, prose),
        "teacher_features": Teaching(teaching.teacher_features, [*prose, "concepts"], english_only=prose),
        "article_descriptions": Stage(teaching.article_descriptions, ["teacher_features"]),
    }
    for split in ("train", "valid", "test"):
        stages[f"{split}_dataset"] = Stage(partial(text.dataset, split=split), [*prose, "concepts"], languages, True)
    targets = ["article_descriptions"]
    if settings.with_targets("pmi"):
        targets.append("pmi_descriptions")
        stages["pmi_descriptions"] = Stage(
            teaching.pmi_descriptions,
            prose,
            lambda settings: list(teaching.pmi_backbones(settings)),
            english_only=prose,
        )
    if settings.pairs.files:
        targets.append("sentence_pairs")
        stages["sentence_pairs"] = Stage(
            teaching.sentence_pairs, [], lambda settings: sorted(settings.pairs.files), True
        )
    material = ["train_dataset", "valid_dataset", "title_map", "concepts", *targets]
    stages |= {
        "trained_model": OnDatasets(
            models.trained_model,
            material,
            lambda settings: list(settings.experiments),
            all_gpus=True,
            splits=["train", "valid"],
        ),
        "evaluation_report": OnDatasets(
            reporting.evaluation_report, ["trained_model", "test_dataset"], splits=["test"]
        ),
        "published_model": Publishing(publishing.published_model, ["evaluation_report"]),
    }
    if settings.qa:
        stages |= {
            "qa_examples": Stage(questions.qa_examples),
            "qa_model": Stage(questions.qa_model, ["qa_examples"], questions.members, all_gpus=True),
            "qa_thresholds": Stage(questions.qa_thresholds, ["qa_model"]),
            "qa_report": Stage(questions.qa_report, ["qa_thresholds"]),
        }
    return stages


def failures(settings: Settings) -> dict[str, str]:
    """The sources whose last reading failed, and why."""
    stages = stages_of(settings)
    files = {
        label(asset, key): failure_file(settings, asset, key)
        for asset in SOURCES
        for key in stages[asset].keys(settings)
    }
    return {name: file.read_text("utf-8") for name, file in files.items() if file.exists()}
