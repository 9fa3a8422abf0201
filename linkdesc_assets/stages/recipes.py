"""The stage of each asset, under the asset's name."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

from linkdesc_assets.corpus import concepts as concept_table
from linkdesc_assets.corpus import rows
from linkdesc_assets.descriptions import aggregate, features, pmi
from linkdesc_assets.settings import Settings
from linkdesc_assets.stages import models, publishing, questions, reporting, sources, teaching, text
from linkdesc_assets.stages.failures import Source
from linkdesc_assets.stages.layout import label, languages
from linkdesc_assets.stages.preflight import check_models
from linkdesc_assets.stages.stage import Stage, Work
from linkdesc_assets.store.hashing import digest_of
from linkdesc_assets.wiki import articles as article_tables
from linkdesc_assets.wiki import sitelinks as sitelink_table
from linkdesc_assets.wiki import title_map as title_table


class _Teaching(Stage):
    """Its pieces are shards of the mentions that the cache lacks."""

    def plan(self, settings: Settings, keys: Sequence[str]) -> Work:
        check_models(settings)
        steps, missing = ([], 0) if self.make(settings).current() else teaching.teacher_steps(settings)
        return Work({f"from_{shards[0].partition('.')[0]}": shards for shards in steps}, missing)

    def compute(self, settings: Settings, piece: Any) -> None:
        teaching.answer_shards(settings, piece)


class _Publishing(Stage):
    """It has no pieces: the report holds the gate's verdict, and the step that records the asset publishes."""

    def plan(self, settings: Settings, keys: Sequence[str]) -> Work:
        """Put back the published model's missing copies, fail if the new model is refused, and return no work."""
        publishing.publications(settings).restore()
        self.make(settings)
        return Work({})


def _movable(table: Any, *without: str) -> dict[str, Any]:
    """Return a table of the settings with only the last part of each path, so that a project can move."""

    def shorten(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: shorten(part) for key, part in value.items()}
        if isinstance(value, list):
            return list(map(shorten, value))
        return Path(value).name if isinstance(value, str) and Path(value).is_absolute() else value

    return shorten(table.model_dump(mode="json", exclude=set(without)))


def _any_precision(settings: Settings, piece: Any) -> str:
    return "auto"


def _teacher_precision(settings: Settings, piece: Any) -> str:
    return settings.teacher.precision


def _reader_precision(settings: Settings, piece: Any) -> str:
    return questions.qa_settings(settings).precision


def _dataset(split: str) -> Stage:
    """Return a split's stage. A row's labels follow the concepts, which every language has a say in."""
    return Stage(
        partial(text.dataset, split=split),
        version=lambda settings: [rows.VERSION, settings.datasets],
        keys=languages,
        every_language=True,
    )


dumps = Source(
    sources.dumps,
    version=lambda settings: sources.request(settings, "en"),
    keys=lambda settings: settings.languages,
    asset="dumps",
)
sitelinks = Source(
    sources.sitelinks,
    version=lambda settings: [sitelink_table.VERSION, sources.request(settings, sources.SITELINKS)],
    asset="sitelinks",
)
articles = Source(
    text.articles,
    version=lambda settings: article_tables.VERSION,
    keys=partial(languages, asset="dumps"),
    asset="articles",
)
title_map = Stage(text.title_map, version=lambda settings: title_table.VERSION, keys=languages)
concepts = Stage(
    text.concepts,
    version=lambda settings: [concept_table.VERSION, settings.concepts, settings.datasets.holdout, settings.languages],
)
train_dataset, valid_dataset, test_dataset = map(_dataset, ("train", "valid", "test"))
teacher_features = _Teaching(
    teaching.teacher_features,
    version=lambda settings: [
        features.VERSION,
        _movable(settings.teacher, "shard"),
        teaching.unlinked_samples(settings),
    ],
    precision=_teacher_precision,
)
article_descriptions = Stage(
    teaching.article_descriptions, version=lambda settings: [aggregate.VERSION, settings.descriptions]
)
sense_descriptions = Stage(
    teaching.sense_descriptions,
    version=lambda settings: [teaching.SENSES_VERSION, settings.descriptions, settings.datasets.holdout],
)
pmi_descriptions = Stage(
    teaching.pmi_descriptions,
    version=lambda settings: [
        [pmi.VERSION, settings.pmi, settings.concepts.count, settings.datasets.holdout],
        sorted(Path(backbone).name for backbone in teaching.pmi_backbones(settings).values()),
    ],
    keys=lambda settings: list(teaching.pmi_backbones(settings)),
)
sentence_pairs = Stage(
    teaching.sentence_pairs,
    version=lambda settings: [
        [teaching.PAIRS_VERSION, settings.pairs.sentences],
        _movable(settings.teacher, "shard", "mentions", "names", "words", "window"),
    ],
    keys=lambda settings: sorted(settings.pairs.files),
    precision=_teacher_precision,
)
trained_model = Stage(
    models.trained_model,
    version=lambda settings: [
        [models.TRAINING_VERSION, models.CALIBRATION_VERSION],
        {name: _movable(experiment) for name, experiment in settings.experiments.items()},
    ],
    keys=lambda settings: list(settings.experiments),
    precision=lambda settings, name: settings.experiments[name].precision,
    trains=True,
)
evaluation_report = Stage(
    reporting.evaluation_report,
    version=lambda settings: [reporting.VERSION, _movable(settings.evaluation, "tolerance"), settings.published],
    precision=_any_precision,
)
published_model = _Publishing(
    publishing.published_model,
    version=lambda settings: [
        [publishing.VERSION, settings.published],
        digest_of(filter(Path.exists, [settings.added_concepts])),
    ],
)
qa_examples = Stage(
    questions.qa_examples,
    version=lambda settings: [
        questions.EXAMPLES_VERSION,
        {key: value for key, value in _movable(settings.qa).items() if key in questions.OF_EXAMPLES},
    ],
)
qa_model = Stage(
    questions.qa_model,
    version=lambda settings: [questions.TRAINING_VERSION, _movable(settings.qa, "shortlist")],
    keys=questions.members,
    precision=_reader_precision,
    trains=True,
)
qa_thresholds = Stage(
    questions.qa_thresholds,
    version=lambda settings: [questions.ANSWERING_VERSION, _movable(settings.qa)],
    precision=_reader_precision,
)
qa_report = Stage(questions.qa_report, version=lambda settings: [], precision=_reader_precision)


def stage_of(asset: str) -> Stage:
    """Return the stage of the asset with this name."""
    return globals()[asset]


def failed_sources(settings: Settings) -> dict[str, str]:
    """Return the cause for each source, such as `dumps[de]`, whose last reading failed."""
    return {
        label(source.asset, key): cause
        for source in (dumps, sitelinks, articles)
        for key, cause in source.failures(settings).items()
    }
