"""Measuring every experiment and baseline, for the report."""

from collections.abc import Mapping, Sequence
from typing import Any

from linkdesc_assets.evaluation.baselines import Backbone, PromptedTeacher
from linkdesc_assets.evaluation.benchmarks import Subsets, score_constant, score_model, score_teacher, score_vectors
from linkdesc_assets.evaluation.figures import Figure
from linkdesc_assets.evaluation.links import LinkTest
from linkdesc_assets.evaluation.other_targets import PairTest
from linkdesc_assets.evaluation.probes import TOP_WORDS, Probe
from linkdesc_assets.inference.describer import Describer
from linkdesc_assets.model.pretrained import locate
from linkdesc_assets.store.artifacts import Artifact


def measure(
    models: Mapping[str, Artifact],
    tests: Mapping[str, LinkTest],
    pairs: PairTest | None,
    teacher: PromptedTeacher,
    probes: Sequence[Probe],
    benchmarks: Mapping[str, Subsets],
) -> dict[str, Any]:
    """Models of the same descriptions share one of the `tests`. One model is in memory at a time."""
    figures: list[Figure] = []
    experiments, backbones = {}, {}
    for name, model in models.items():
        describer = Describer.load(model.path)
        own, worst = tests[name].score(name, describer)
        figures += own
        if tests[name].in_teacher_vocabulary:
            figures += pairs.score(name, describer) if pairs else []
            backbones[model.info["settings"]["backbone"]] = tests[name]
        for benchmark, subsets in benchmarks.items():
            figures += score_model(describer, benchmark, subsets, name)
        facts = {field: model.info[field] for field in ("settings", "articles", "history", "best_step", "collapse")}
        experiments[name] = facts | {"probes": run_probes(describer, probes), "worst": worst}
        del describer
    for name, test in backbones.items():
        backbone = Backbone(name, locate(name))
        figures += test.backbone(backbone)
        for benchmark, subsets in benchmarks.items():
            figures += score_vectors(backbone.vectors, benchmark, subsets, backbone.name)
        del backbone
    for test in dict.fromkeys(tests.values()):
        figures += test.baselines(teacher)
    figures += pairs.baselines() if pairs else []
    for benchmark, subsets in benchmarks.items():
        figures += score_teacher(teacher, benchmark, subsets) + score_constant(benchmark, subsets)
    return {"figures": figures, "experiments": experiments}


def run_probes(describer: Describer, probes: Sequence[Probe]) -> list[dict[str, Any]]:
    mentions = [mention for probe in probes for mention in (probe.first, probe.second)]
    described = describer.describe([one.text for one in mentions], [[one[1:]] for one in mentions], words=TOP_WORDS)
    sides: list[dict[str, Any]] = [
        {"mention": mention._asdict(), "words": [word["word"] for word in found["words"]], "article": found["article"]}
        for mention, result in zip(mentions, described, strict=True)
        for found in result["mentions"]
    ]
    results = []
    for probe, *pair in zip(probes, sides[::2], sides[1::2], strict=True):
        shared = sorted(set(pair[0]["words"]) & set(pair[1]["words"]))
        facts = {"name": probe.name, "group": probe.group, "same": probe.same}
        results.append(facts | {"sides": pair, "shared": shared, "passed": probe.passes(len(shared))})
    return results
