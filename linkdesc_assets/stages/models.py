"""The stages that train, measure and publish models. They import torch only when there is work to do."""

import json
import shutil
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import pyarrow.compute as pc
import pyarrow.parquet as pq
from filelock import FileLock

from linkdesc_assets.errors import LinkdescError
from linkdesc_assets.evaluation.benchmark_files import read_benchmark
from linkdesc_assets.evaluation.probes import load_probes
from linkdesc_assets.inference.added import AddedConcept, merged, read_added, write_added
from linkdesc_assets.pretrained import locate
from linkdesc_assets.settings import SAMPLE_MIRROR, Settings
from linkdesc_assets.spans import Mention
from linkdesc_assets.stages import text
from linkdesc_assets.stages.layout import digests, need, need_all, path_of
from linkdesc_assets.store.artifacts import MANIFEST, Artifact, build, find
from linkdesc_assets.student.examples import Corpus, Inputs
from linkdesc_assets.wiki.titles import normalize_title

TRAINING_VERSION = 1
CALIBRATION_VERSION = 1
REPORT_VERSION = 1
PUBLISHING_VERSION = 1


def _datasets(settings: Settings, split: str) -> dict[str, Artifact]:
    """Brought up to date: backfilling one language changes the concepts, and so the labels of all the others."""
    return {language: text.dataset(settings, language, split) for language in settings.languages}


def _corpus(settings: Settings, datasets: dict[str, Artifact], scratch: Path) -> Corpus:
    return Corpus([file for dataset in datasets.values() for file in dataset.files()], scratch, settings.workers)


def training_inputs(settings: Settings, scratch: Path) -> Inputs:
    return Inputs(
        _corpus(settings, _datasets(settings, "train"), scratch),
        _corpus(settings, _datasets(settings, "valid"), scratch),
        need(settings, "article_descriptions").path,
        need(settings, "concepts").path / text.CONCEPTS,
        {language: artifact.path / text.TITLES for language, artifact in need_all(settings, "title_map").items()},
    )


def trained_model(settings: Settings, experiment: str) -> Artifact:
    own = settings.experiments[experiment]
    descriptions, concepts = need(settings, "article_descriptions"), need(settings, "concepts")
    if descriptions.info["concepts"] != concepts.digest:
        raise LinkdescError("the concepts have changed: materialize teacher_features and article_descriptions first")
    titles, training, validation = (
        need_all(settings, "title_map"),
        _datasets(settings, "train"),
        _datasets(settings, "valid"),
    )
    backbone = locate(own.backbone)
    data = [descriptions.digest, digests(training), digests(validation), backbone.revision]
    student_inputs = [TRAINING_VERSION, data, own.model_dump(exclude={"vector_mentions", "calibration_rows"})]

    def write(out: Path) -> dict[str, Any]:
        from linkdesc_assets.student.experiment import write_model, write_student

        # The student is kept on its own, so that indexing and calibrating it again does not train it again.
        inputs = training_inputs(settings, out)
        train = partial(write_student, inputs=inputs, backbone=backbone, settings=own)
        student = build(path_of(settings, "students", experiment), student_inputs, train)
        return write_model(out, student, inputs, own) | {
            "settings": own.model_dump(),
            "descriptions": descriptions.digest,
        }

    inputs = [CALIBRATION_VERSION, student_inputs, digests(titles), own.model_dump()]
    return build(path_of(settings, "trained_model", experiment), inputs, write)


def evaluation_report(settings: Settings) -> Artifact:
    models = {name: need(settings, "trained_model", name) for name in settings.experiments}
    descriptions, tests = need(settings, "article_descriptions"), _datasets(settings, "test")
    if stale := [name for name, model in models.items() if model.info["descriptions"] != descriptions.digest]:
        raise LinkdescError(
            f"the descriptions have changed since {stale[0]} was trained: materialize trained_model first"
        )
    probes = load_probes(settings.evaluation.probes)
    benchmarks = {str(kind): read_benchmark(kind, path) for kind, path in settings.evaluation.benchmarks.items()}
    dumps, articles = need_all(settings, "dumps"), need_all(settings, "articles")
    data = {
        "languages": {
            language: {"snapshot": dumps[language].info["snapshot"], "articles": articles[language].info["articles"]}
            for language in settings.languages
        },
        "sitelinks": need(settings, "sitelinks").info["snapshot"],
        "sample": settings.mirror == SAMPLE_MIRROR,
        "concepts": descriptions.info["rows"],
        "teacher": settings.teacher.model_dump(),
    }

    def write(out: Path) -> dict[str, Any]:
        from linkdesc_assets.evaluation import baselines, figures, links, pages, report
        from linkdesc_assets.student.targets import Targets

        corpus = _corpus(settings, tests, out)
        if not corpus.sample(1, concepts_only=True):
            raise LinkdescError("no test page links to a concept: read more pages, or raise datasets.holdout")
        training = _corpus(settings, _datasets(settings, "train"), out)
        test = links.LinkTest(corpus.sample(settings.evaluation.rows), training, Targets.load(descriptions.path))
        teacher = baselines.PromptedTeacher(settings, locate(settings.teacher.model), out)
        content: dict[str, Any] = {"data": data | {"test_links": len(test.items)}} | report.measure(
            models, test, teacher, probes, benchmarks
        )
        (out / "report.json").write_text(json.dumps(content, ensure_ascii=False, indent=1), "utf-8")
        (out / "report.html").write_text(pages.report_page(content), "utf-8")
        overall = [one for one in content["figures"] if one["subset"] == figures.ALL]
        return {f"{one['measure']}: {one['system']}": one["value"] for one in overall} | {"models": digests(models)}

    inputs = [REPORT_VERSION, digests(models), digests(tests), data, settings.evaluation.rows, probes, benchmarks]
    return build(path_of(settings, "evaluation_report"), inputs, write)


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

    inputs = [PUBLISHING_VERSION, name, model.digest, report.digest, added]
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
