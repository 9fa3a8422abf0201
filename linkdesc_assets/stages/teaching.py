"""The stages that make targets: the teacher's features and descriptions, PMI descriptions, and sentence pairs."""

import re
import shutil
from pathlib import Path
from typing import Any, cast

from linkdesc_assets.corpus import concepts as concept_table
from linkdesc_assets.descriptions import aggregate, cache, features, pmi
from linkdesc_assets.descriptions.mentions import write_mentions
from linkdesc_assets.errors import LinkdescError
from linkdesc_assets.model.pretrained import locate
from linkdesc_assets.model.pretrained_files import ModelFiles
from linkdesc_assets.settings import Settings
from linkdesc_assets.stages.layout import need, need_current, path_of
from linkdesc_assets.stages.text import CONCEPTS, PARAGRAPHS, TITLES
from linkdesc_assets.store.artifacts import Artifact, Recipe
from linkdesc_assets.store.hashing import fingerprint, stamps

MENTIONS = "mentions.parquet"
SHARDS_A_STEP = 16  # a step loads the teacher once
PAIRS_VERSION = 1
SENSES_VERSION = 1


class TeacherFeaturesInfo(features.FeatureCounts):
    revision: str  # of the teacher
    concepts: str  # the digest of the concepts whose mentions it read


class DescriptionsInfo(aggregate.DescriptionCounts):
    concepts: str  # the digest of the concepts that it describes


def features_info(artifact: Artifact) -> TeacherFeaturesInfo:
    """Return the record of `teacher_features`."""
    return cast(TeacherFeaturesInfo, artifact.info)


def descriptions_info(artifact: Artifact) -> DescriptionsInfo:
    """Return the record of `article_descriptions`."""
    return cast(DescriptionsInfo, artifact.info)


def _features(settings: Settings) -> features.Features:
    return features.Features(
        settings.teacher_cache, locate(settings.teacher.model), settings.teacher, settings.workers, settings.checksums
    )


def _answering(settings: Settings) -> list[Any]:
    """Return what changes the teacher's answer to a mention."""
    teacher = settings.teacher
    return [
        features.VERSION,
        cache.FORMAT,
        locate(teacher.model).revision,
        teacher.prompts,
        teacher.top_k,
        teacher.precision,
    ]


def unlinked_samples(settings: Settings) -> dict[str, int]:
    """Return how many plain words and other names the teacher reads: none that no experiment learns from."""
    return {
        "words": settings.teacher.words if settings.learning_from("article_descriptions") else 0,
        "names": settings.teacher.names if settings.learning_from("sense_descriptions") else 0,
    }


def _mentions(settings: Settings) -> Recipe:
    pages = need(settings, "articles", "en")
    titles = need(settings, "title_map", "en")
    concepts = need(settings, "concepts")
    teacher = settings.teacher
    options: dict[str, Any] = {"per_concept": teacher.mentions, "reach": teacher.window, **unlinked_samples(settings)}
    options["holdout"] = settings.datasets.holdout

    def write(out: Path) -> dict[str, Any]:
        sources = pages.files(PARAGRAPHS), titles.path / TITLES, concepts.path / CONCEPTS
        write_mentions(*sources, out / MENTIONS, workers=settings.workers, **options)
        return {}

    inputs = [features.VERSION, pages.digest, titles.digest, concepts.digest, options]
    return Recipe(path_of(settings, "teacher_mentions"), inputs, write)


def teacher_steps(settings: Settings) -> tuple[list[list[str]], int]:
    """Return shards of the mentions not yet cached, dealt out to steps, and the number of those mentions."""
    shutil.rmtree(folder := path_of(settings, "teacher_shards"), ignore_errors=True)
    folder.mkdir()
    missing = _features(settings).find_missing(_mentions(settings).build().path / MENTIONS, folder)
    shards = sorted(file.name for file in folder.iterdir())
    execution = settings.execution
    steps = max(min(len(shards), execution.gpus * execution.machines), -(-len(shards) // SHARDS_A_STEP))
    return [shards[step::steps] for step in range(steps)], missing


def answer_shards(settings: Settings, shards: list[str]) -> None:
    """Have the teacher answer these shards of `teacher_steps`, into the cache."""
    _features(settings).answer([path_of(settings, "teacher_shards", shard) for shard in shards])


def teacher_features(settings: Settings) -> Recipe:
    """Return the recipe of the sampled English mentions with the teacher's answers."""
    mentions = _mentions(settings)
    concepts = need(settings, "concepts")
    teacher = _features(settings)

    def write(out: Path) -> dict[str, Any]:
        ModelFiles(teacher.model.folder).require_teacher()
        info = teacher.write(mentions.build().path / MENTIONS, out / "features.parquet")
        for name in aggregate.TEACHER_FILES:
            shutil.copyfile(teacher.model.folder / name, out / name)
        return dict(TeacherFeaturesInfo(**info, revision=teacher.model.revision, concepts=concepts.digest))

    return Recipe(path_of(settings, "teacher_features"), [mentions.inputs, _answering(settings)], write)


def article_descriptions(settings: Settings) -> Recipe:
    """Return the recipe of the concepts' descriptions, averaged from the teacher's features."""
    source = need(settings, "teacher_features")
    concepts = features_info(source)["concepts"]

    def write(out: Path) -> dict[str, Any]:
        info = aggregate.write_descriptions(source.path, out, settings.descriptions)
        return dict(DescriptionsInfo(**info, concepts=concepts))

    inputs = [aggregate.VERSION, source.digest, concepts, settings.descriptions.model_dump(exclude={"lemmas"})]
    return Recipe(path_of(settings, "article_descriptions"), inputs, write)


def sense_descriptions(settings: Settings) -> Recipe:
    """Return the recipe of the senses, with those of the concepts and of other names."""
    source = need(settings, "teacher_features")
    pages = need(settings, "articles", "en")
    titles = need(settings, "title_map", "en")
    concepts = need(settings, "concepts")
    holdout = settings.datasets.holdout

    def write(out: Path) -> dict[str, Any]:
        from linkdesc_assets.descriptions.senses.write import write_senses

        if features_info(source)["concepts"] != concepts.digest:
            raise LinkdescError("the concepts have changed: materialize teacher_features first")
        sources = source.path, pages.files(PARAGRAPHS), titles.path / TITLES, concepts.path / CONCEPTS
        counts = write_senses(*sources, out, settings=settings.descriptions, holdout=holdout, workers=settings.workers)
        return dict(counts)

    options = [settings.descriptions.lemmas, settings.descriptions.temperature, holdout]
    inputs = [SENSES_VERSION, source.digest, pages.digest, titles.digest, concepts.digest, options]
    return Recipe(path_of(settings, "sense_descriptions"), inputs, write)


def tokenizer_key(backbone: str) -> str:
    """Return the key of a backbone's PMI descriptions, which are in its tokens."""
    return f"{re.sub(r'[^A-Za-z0-9]+', '-', Path(backbone).name)}-{fingerprint(backbone)[:6]}"


def pmi_backbones(settings: Settings) -> dict[str, str]:
    """Return the backbones that need PMI descriptions, by key."""
    return {
        tokenizer_key(experiment.backbone): experiment.backbone
        for experiment in settings.learning_from("pmi_descriptions")
    }


def pmi_descriptions(settings: Settings, key: str) -> Recipe:
    """Return the recipe of one backbone's PMI descriptions."""
    pages = need(settings, "articles", "en")
    titles = need(settings, "title_map", "en")
    backbone = locate(pmi_backbones(settings)[key])
    options: dict[str, Any] = settings.pmi.model_dump() | {
        "count": settings.concepts.count,
        "holdout": settings.datasets.holdout,
    }

    def write(out: Path) -> dict[str, Any]:
        ModelFiles(backbone.folder).require_tokenizer_json()
        sources = pages.files(PARAGRAPHS), titles.path / TITLES, backbone.folder / "tokenizer.json"
        return dict(pmi.write_pmi(*sources, out, workers=settings.workers, **options))

    inputs = [pmi.VERSION, concept_table.VERSION, pages.digest, titles.digest, backbone.revision, options]
    return Recipe(path_of(settings, "pmi_descriptions", key), inputs, write)


def sentence_pairs(settings: Settings, language: str) -> Recipe:
    """Return the recipe of a language's aligned nouns."""
    files = settings.pairs.files[language]
    most = settings.pairs.sentences

    def write(out: Path) -> dict[str, Any]:
        from linkdesc_assets.descriptions.pairs.aligned import write_nouns

        return dict(write_nouns(out, files, language, most, _features(settings)))

    inputs = [PAIRS_VERSION, [stamps(file, settings.checksums) for file in files], most, _answering(settings)]
    return Recipe(path_of(settings, "sentence_pairs", language), inputs, write)


def current_sentence_pairs(settings: Settings) -> dict[str, Artifact]:
    """Return each language's sentence pairs, which must be up to date."""
    return {
        language: need_current(sentence_pairs(settings, language), "sentence_pairs", language)
        for language in sorted(settings.pairs.files)
    }
