"""The stages that train and measure models. They import torch only when there is work to do."""

import json
from functools import partial
from pathlib import Path
from typing import Any

from linkdesc_assets.errors import LinkdescError
from linkdesc_assets.evaluation.benchmark_files import read_benchmark
from linkdesc_assets.evaluation.probes import load_probes
from linkdesc_assets.pretrained import locate
from linkdesc_assets.settings import SAMPLE_MIRROR, Settings
from linkdesc_assets.stages import text
from linkdesc_assets.stages.layout import digests, need, need_all, path_of
from linkdesc_assets.store.artifacts import Artifact, build
from linkdesc_assets.student.examples import Corpus, Inputs

TRAINING_VERSION = 1
CALIBRATION_VERSION = 1
REPORT_VERSION = 1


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
