"""The stages that make descriptions: the teacher's features, and their aggregation."""

import shutil
from pathlib import Path
from typing import Any

from linkdesc_assets.descriptions import aggregate, features
from linkdesc_assets.descriptions.mentions import write_mentions
from linkdesc_assets.pretrained import locate
from linkdesc_assets.settings import Settings
from linkdesc_assets.stages.layout import need, path_of
from linkdesc_assets.stages.text import CONCEPTS, PARAGRAPHS, TITLES
from linkdesc_assets.store.artifacts import Artifact, build


def teacher_features(settings: Settings) -> Artifact:
    pages, titles = need(settings, "articles", "en"), need(settings, "title_map", "en")
    concepts, teacher = need(settings, "concepts"), settings.teacher
    model = locate(teacher.model)

    def write(out: Path) -> dict[str, Any]:
        mentions = out / "mentions.parquet"
        write_mentions(
            pages.files(PARAGRAPHS),
            titles.path / TITLES,
            concepts.path / CONCEPTS,
            mentions,
            per_concept=teacher.mentions,
            words=teacher.words,
            reach=teacher.window,
            holdout=settings.datasets.holdout,
            workers=settings.workers,
        )
        cache = settings.teacher_cache
        info = features.write_features(mentions, out / "features.parquet", cache, model, teacher, settings.workers)
        mentions.unlink()
        for name in aggregate.TEACHER_FILES:
            shutil.copyfile(model.folder / name, out / name)
        return info | {"revision": model.revision, "concepts": concepts.digest}

    inputs = [features.VERSION, pages.digest, titles.digest, concepts.digest, settings.datasets.holdout]
    inputs += [model.revision, teacher.model_dump(exclude={"model"})]
    return build(path_of(settings, "teacher_features"), inputs, write)


def article_descriptions(settings: Settings) -> Artifact:
    source = need(settings, "teacher_features")

    def write(out: Path) -> dict[str, Any]:
        return aggregate.write_descriptions(source.path, out, settings.descriptions) | {
            "concepts": source.info["concepts"]
        }

    inputs = [aggregate.VERSION, source.digest, source.info["concepts"], settings.descriptions.model_dump()]
    return build(path_of(settings, "article_descriptions"), inputs, write)
