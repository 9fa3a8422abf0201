"""Measuring every experiment and baseline, for the report."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np

from linkdesc_assets.evaluation.baselines import Backbone, PromptedTeacher
from linkdesc_assets.evaluation.benchmark_files.words import describe_mentions, words_of
from linkdesc_assets.evaluation.benchmarks import (
    Subsets,
    score_anchors,
    score_constant,
    score_model,
    score_teacher,
    score_vectors,
)
from linkdesc_assets.evaluation.figures import ALL, CONSTANT, Figure, figure
from linkdesc_assets.evaluation.links import LinkTest
from linkdesc_assets.evaluation.measures import PROBES
from linkdesc_assets.evaluation.other_targets import PairTest
from linkdesc_assets.evaluation.probes import TOP_WORDS, USER, Probe
from linkdesc_assets.inference.describer import Describer
from linkdesc_assets.model.pretrained import locate
from linkdesc_assets.store.artifacts import Artifact

_FACTS = ("settings", "articles", "history", "best_step", "collapse")  # of a model's info


def score_experiments(
    models: Mapping[str, Artifact],
    tests: Mapping[str, LinkTest],
    pairs: PairTest | None,
    probes: Sequence[Probe],
    benchmarks: Mapping[str, Subsets],
) -> tuple[list[Figure], dict[str, Any]]:
    """Return the models' figures, and each one's facts, probes and worst errors. One is in memory at a time."""
    figures: list[Figure] = []
    experiments = {}
    for name, model in models.items():
        describer = Describer.load(model.path)
        link_figures, worst = tests[name].score(name, describer)
        results = run_probes(describer, probes)
        figures += link_figures + _probe_figure(name, probes, [result["passed"] for result in results])
        if pairs and tests[name].in_teacher_vocabulary:
            figures += pairs.score(name, describer)
        for benchmark, subsets in benchmarks.items():
            figures += score_model(describer, benchmark, subsets, name)
            if name == next(iter(models)):  # every experiment's index has the same anchors
                figures += score_anchors(describer, benchmark, subsets)
        experiments[name] = {field: model.info[field] for field in _FACTS} | {"probes": results, "worst": worst}
        del describer
    return figures, experiments


def score_baselines(
    tests: Collection[LinkTest],
    backbones: Mapping[str, LinkTest],
    pairs: PairTest | None,
    probes: Sequence[Probe],
    teacher: PromptedTeacher,
) -> list[Figure]:
    """Return the baselines' figures on the test pages, the sentence pairs and the probes."""
    figures = _probe_figure(CONSTANT, probes, [probe.passes(TOP_WORDS) for probe in probes])
    for test in tests:
        figures += test.baselines(teacher)
    for name, test in backbones.items():
        figures += test.backbone(Backbone(name, locate(name)))
    return figures + (pairs.baselines() if pairs else [])


def score_benchmark_baselines(
    benchmarks: Mapping[str, Subsets], backbones: Collection[str], teacher: PromptedTeacher
) -> list[Figure]:
    """Return the baselines' figures on the benchmarks. They depend on no dump and no trained model."""
    figures = []
    for name in backbones:
        backbone = Backbone(name, locate(name))
        for benchmark, subsets in benchmarks.items():
            figures += score_vectors(backbone.vectors, benchmark, subsets, backbone.name)
    for benchmark, subsets in benchmarks.items():
        figures += score_teacher(teacher, benchmark, subsets) + score_constant(benchmark, subsets)
    return figures


def run_probes(describer: Describer, probes: Sequence[Probe]) -> list[dict[str, Any]]:
    """Return each probe with the words and article of its two spans, and whether it passed."""
    mentions = [mention for probe in probes for mention in (probe.first, probe.second)]
    answers = describe_mentions(describer, mentions, TOP_WORDS)
    sides: list[dict[str, Any]] = [
        {"mention": mention._asdict(), "words": words, "article": answer["article"]}
        for mention, answer, words in zip(mentions, answers, words_of(answers), strict=True)
    ]
    results = []
    for probe, *pair in zip(probes, sides[::2], sides[1::2], strict=True):
        shared = sorted(set(pair[0]["words"]) & set(pair[1]["words"]))
        facts = {"name": probe.name, "group": probe.group, "same": probe.same}
        passed = probe.passes(len(shared), min(len(side["words"]) for side in pair))
        results.append(facts | {"sides": pair, "shared": shared, "passed": passed})
    return results


def _probe_figure(system: str, probes: Sequence[Probe], passed: Sequence[bool]) -> list[Figure]:
    return figure(PROBES, ALL, system, np.array(passed), np.array([probe.group != USER for probe in probes]))
