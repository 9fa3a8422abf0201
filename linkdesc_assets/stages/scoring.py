"""The costly part of the report: every experiment's and baseline's scores. No publication or rollback changes them."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pyarrow.parquet as pq

from linkdesc_assets.corpus.examples import items_of
from linkdesc_assets.errors import LinkdescError
from linkdesc_assets.evaluation.figures import Figure
from linkdesc_assets.evaluation.probes import load_probes
from linkdesc_assets.model.pretrained import locate
from linkdesc_assets.settings import SAMPLE_MIRROR, Settings
from linkdesc_assets.settings.benchmarks import BENCHMARKS
from linkdesc_assets.stages.layout import digests, need, need_all, need_current, path_of
from linkdesc_assets.stages.models import ExperimentArtifacts, faults_of, portable, trained_model
from linkdesc_assets.stages.teaching import current_sentence_pairs
from linkdesc_assets.store.artifacts import Artifact, Recipe
from linkdesc_assets.store.hashing import stamps
from linkdesc_assets.training.records import model_info, stop_reason

if TYPE_CHECKING:
    from linkdesc_assets.evaluation.baselines import PromptedTeacher
    from linkdesc_assets.evaluation.benchmarks import Subsets
    from linkdesc_assets.evaluation.links import LinkTest
    from linkdesc_assets.evaluation.other_targets import PairTest

VERSION = 3
SCORES = "scores.json"


def scores(settings: Settings) -> Recipe:
    """Return the recipe of the scores: all of report.json but its verdict."""
    every = {name: need_current(trained_model(settings, name), "trained_model", name) for name in settings.experiments}
    stopped = {name: reason for name, model in every.items() if (reason := stop_reason(model))}
    if not (models := {name: model for name, model in every.items() if name not in stopped}):
        raise LinkdescError(f"there is no model: {settings.published} {faults_of(every[settings.published])[0]}")
    probes = load_probes(settings.evaluation.probes)
    pairs = current_sentence_pairs(settings)
    data = _data(settings)

    def write(out: Path) -> dict[str, Any]:
        from linkdesc_assets.evaluation import report
        from linkdesc_assets.evaluation.baselines import PromptedTeacher
        from linkdesc_assets.evaluation.benchmarks import notes_of, word_measures

        benchmarks = read_benchmarks(settings)
        tests = _link_tests(settings, list(models), out)
        pair_test = _pair_test(settings, pairs)
        teacher = PromptedTeacher(settings, locate(settings.teacher.model), out)
        backbones = {
            model_info(models[name])["settings"]["backbone"]: test
            for name, test in tests.items()
            if test.scores_backbone
        }
        figures, experiments = report.score_experiments(models, tests, pair_test, probes, benchmarks)
        figures += report.score_baselines(dict.fromkeys(tests.values()), backbones, pair_test, probes, teacher)
        figures += _benchmark_baselines(settings, benchmarks, list(backbones), teacher) if benchmarks else []
        content = {
            "data": data | {"test_links": max(len(test.items) for test in tests.values())},
            "stopped": stopped,
            "figures": figures,
            "experiments": experiments,
            "notes": {key: note for named in benchmarks.items() for key, note in notes_of(*named).items()},
            "outside": [measure for named in benchmarks.items() for measure in word_measures(*named)],
        }
        (out / SCORES).write_text(json.dumps(content), "utf-8")
        return {}

    movable = data | {"teacher": data["teacher"] | {"model": portable(settings.teacher.model)}}
    inputs = [VERSION, digests(models), stopped, digests(need_all(settings, "test_dataset")), digests(pairs), movable]
    inputs += [settings.evaluation.rows, probes, benchmark_stamps(settings)]
    return Recipe(path_of(settings, "scores"), inputs, write)


def read_scores(recipe: Recipe) -> Any:
    """Return the content of a recipe's scores, which are computed first unless they are up to date."""
    return json.loads((recipe.build().path / SCORES).read_bytes())


def read_benchmarks(settings: Settings) -> dict[str, Subsets]:
    """Return the subsets of each benchmark that the settings name."""
    from linkdesc_assets.evaluation.benchmark_files import read_benchmark

    paths = settings.evaluation.benchmarks
    return {name: read_benchmark(name, paths[name]) for name in BENCHMARKS if name in paths}


def benchmark_stamps(settings: Settings) -> dict[str, Any]:
    """Return what changes when a benchmark's files do."""
    return {name: stamps(path, settings.checksums) for name, path in settings.evaluation.benchmarks.items()}


def _data(settings: Settings) -> dict[str, Any]:
    return {
        "languages": {
            language: {field: artifact.info[field] for field in ("snapshot", "articles")}
            for language, artifact in need_all(settings, "articles").items()
        },
        "sitelinks": need(settings, "sitelinks").info["snapshot"],
        "sample": settings.mirror == SAMPLE_MIRROR,
        "concepts": need(settings, "concepts").info["rows"],
        "teacher": settings.teacher.model_dump(exclude={"shard"}),
    }


def _benchmark_baselines(
    settings: Settings, benchmarks: dict[str, Subsets], backbones: list[str], teacher: PromptedTeacher
) -> list[Figure]:
    """Return the baselines' figures on the benchmarks. They are kept, since a new dump or model changes none."""
    from linkdesc_assets.evaluation.report import score_benchmark_baselines

    def write(out: Path) -> dict[str, Any]:
        (out / SCORES).write_text(json.dumps(score_benchmark_baselines(benchmarks, backbones, teacher)), "utf-8")
        return {}

    inputs = [
        [VERSION, benchmark_stamps(settings), {Path(name).name: locate(name).revision for name in backbones}],
        [teacher.model.revision, settings.teacher.model_dump(exclude={"model", "shard"})],
        settings.descriptions.temperature,
    ]
    return read_scores(Recipe(path_of(settings, "benchmark_baselines"), inputs, write))


def _link_tests(settings: Settings, experiments: list[str], scratch: Path) -> dict[str, LinkTest]:
    from linkdesc_assets.descriptions.distributions import Targets

    shared: dict[Path, LinkTest] = {}
    tests = {}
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


def _pair_test(settings: Settings, pairs: dict[str, Artifact]) -> PairTest | None:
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
