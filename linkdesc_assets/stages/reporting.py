"""The stage that measures models."""

from pathlib import Path
from typing import Any

import pyarrow.parquet as pq

from linkdesc_assets.corpus.examples import items_of
from linkdesc_assets.errors import LinkdescError
from linkdesc_assets.evaluation.benchmark_files import read_benchmark
from linkdesc_assets.evaluation.figures import ALL
from linkdesc_assets.evaluation.probes import load_probes
from linkdesc_assets.model.pretrained import locate
from linkdesc_assets.settings import SAMPLE_MIRROR, Settings
from linkdesc_assets.stages.layout import digests, need, need_all, need_current, path_of
from linkdesc_assets.stages.models import ExperimentArtifacts, faults_of, portable, trained_model
from linkdesc_assets.stages.teaching import current_sentence_pairs
from linkdesc_assets.store.artifacts import Artifact, Recipe
from linkdesc_assets.store.hashing import stamps
from linkdesc_assets.training.records import stop_reason

VERSION = 1


def evaluation_report(settings: Settings) -> Recipe:
    """Return the recipe of the report, which scores each experiment beside the baselines."""
    every = {name: need_current(trained_model(settings, name), "trained_model", name) for name in settings.experiments}
    stopped = {name: reason for name, model in every.items() if (reason := stop_reason(model))}
    if not (models := {name: model for name, model in every.items() if name not in stopped}):
        raise LinkdescError(f"there is no model: {settings.published} {faults_of(every[settings.published])[0]}")
    probes = load_probes(settings.evaluation.probes)
    paths = settings.evaluation.benchmarks
    pairs = current_sentence_pairs(settings)
    data = {
        "languages": {
            language: {field: artifact.info[field] for field in ("snapshot", "articles")}
            for language, artifact in need_all(settings, "articles").items()
        },
        "sitelinks": need(settings, "sitelinks").info["snapshot"],
        "sample": settings.mirror == SAMPLE_MIRROR,
        "concepts": need(settings, "concepts").info["rows"],
        "teacher": settings.teacher.model_dump(exclude={"shard"}),
    }
    movable = data | {
        "teacher": settings.teacher.model_dump(exclude={"shard"}) | {"model": portable(settings.teacher.model)}
    }

    def write(out: Path) -> dict[str, Any]:
        from linkdesc_assets.evaluation import baselines, pages, report
        from linkdesc_assets.evaluation.other_targets import JACCARD

        benchmarks = {str(kind): read_benchmark(kind, path) for kind, path in paths.items()}
        tests = _link_tests(settings, list(models), out)
        teacher = baselines.PromptedTeacher(settings, locate(settings.teacher.model), out)
        content: dict[str, Any] = {
            "data": data | {"test_links": max(len(test.items) for test in tests.values())},
            "stopped": stopped,
        }
        content |= report.measure(models, tests, _pair_test(settings, pairs), teacher, probes, benchmarks)
        pages.write_report(content, pages.report_page(content), out)
        overall: list[Any] = [
            figure for figure in content["figures"] if figure["subset"] == ALL or figure["measure"] == JACCARD
        ]
        return {f"{figure['measure']}: {figure['system']}": figure["value"] for figure in reversed(overall)}

    inputs = [VERSION, digests(models), stopped, digests(need_all(settings, "test_dataset")), digests(pairs), movable]
    inputs += [
        settings.evaluation.rows,
        probes,
        {kind: stamps(path, settings.checksums) for kind, path in paths.items()},
    ]
    return Recipe(path_of(settings, "evaluation_report"), inputs, write)


def _link_tests(settings: Settings, experiments: list[str], scratch: Path) -> dict[str, Any]:
    from linkdesc_assets.descriptions.distributions import Targets
    from linkdesc_assets.evaluation.links import LinkTest

    shared, tests = dict[Path, LinkTest](), {}
    for name in experiments:
        artifacts = ExperimentArtifacts(settings, name)
        if (folder := artifacts.descriptions.path) not in shared:
            rows = artifacts.kind.test_rows(artifacts.corpus("test", scratch))
            targets = Targets.load(folder)
            if not (targets.indices_of(items_of(rows)) >= 0).any():
                raise LinkdescError(
                    "no test row links to a concept: raise max_pages, datasets.holdout or evaluation.rows"
                )
            shared[folder] = artifacts.kind.link_test(rows, artifacts.corpus("train", scratch), targets)
        tests[name] = shared[folder]
    return tests


def _pair_test(settings: Settings, pairs: dict[str, Artifact]) -> Any:
    from linkdesc_assets.descriptions.pairs.nouns import Nouns
    from linkdesc_assets.evaluation.other_targets import PairTest

    if not pairs:
        return None
    vocabulary = pq.read_table(need(settings, "article_descriptions").path / "vocabulary.parquet")
    nouns = Nouns.load(
        {language: artifact.path for language, artifact in pairs.items()}, vocabulary, settings.descriptions
    )
    test = PairTest(nouns, len(vocabulary), settings.evaluation.rows)
    return test if test.mentions else None
