"""The publishing gate: whether the new model may replace the published one. The report gives its verdict."""

from pathlib import Path
from typing import Any, cast

from linkdesc_assets.errors import LinkdescError
from linkdesc_assets.evaluation.verdict import Comparison, Decision, Outcome, Score, Verdict, decide, objections
from linkdesc_assets.inference.added import read_added
from linkdesc_assets.settings import Settings
from linkdesc_assets.stages import scoring
from linkdesc_assets.stages.layout import digests, need, need_all, path_of
from linkdesc_assets.stages.models import corpus_of, faults_of
from linkdesc_assets.stages.published import HELD_OUT, publication_info, publications, published, was_rejected, whole
from linkdesc_assets.store.artifacts import Artifact, Recipe
from linkdesc_assets.training.records import stop_reason

VERSION = 3


def publish_gate(settings: Settings) -> Recipe | None:
    """Return the recipe of the new model's comparison with the published one, if it could replace that one."""
    model = need(settings, "trained_model", settings.published)
    current = published(settings)
    if not current or faults_of(model) or was_published(settings) or was_rejected(model, current):
        return None
    added = {concept.item for concept in read_added(settings.added_concepts) if concept.item}
    datasets = need_all(settings, "valid_dataset")

    def write(out: Path) -> dict[str, Any]:
        from linkdesc_assets.evaluation.gate import compare_models

        validation = corpus_of(settings, datasets, need(settings, "concepts"), out)
        comparison = compare_models(model.path, whole(current).path, validation, current.path / HELD_OUT, added)
        if not comparison["same_targets"]:
            comparison["scores"] |= _outside_scores(settings, current)
        return dict(comparison)

    inputs = [VERSION, model.digest, publication_info(current)["model"], digests(datasets), added]
    return Recipe(path_of(settings, "contest"), [*inputs, scoring.benchmark_stamps(settings)], write)


def _outside_scores(settings: Settings, current: Artifact) -> dict[str, Score]:
    """Return both models' scores on the settings' benchmarks of words: only people's labels can rank two teachers."""
    from linkdesc_assets.evaluation.benchmarks import score_model, word_measures
    from linkdesc_assets.inference.describer import Describer

    benchmarks = {
        name: subsets for name, subsets in scoring.read_benchmarks(settings).items() if word_measures(name, subsets)
    }
    if not benchmarks:
        return {}
    figures = scoring.read_scores(scoring.scores(settings))["figures"]
    new = {(row["measure"], row["subset"]): row["value"] for row in figures if row["system"] == settings.published}
    describer = Describer.load(current.path)
    scores = {}
    for name, subsets in benchmarks.items():
        for figure in score_model(describer, name, subsets):
            if (key := (figure["measure"], figure["subset"])) in word_measures(name, subsets) and key in new:
                scores[" on ".join(key)] = Score(new=new[key], published=figure["value"], count=figure["count"])
    return scores


def was_published(settings: Settings) -> bool:
    """Return whether the new model is the published one, or was until a rollback."""
    if not (current := published(settings)):
        return False
    info = publication_info(current)
    return need(settings, "trained_model", settings.published).digest in {info["model"], *info["rejected"]}


def verdict(settings: Settings) -> Verdict:
    """Return the verdict on the new model, or raise a LinkdescError if the gate has yet to compare it."""
    name = settings.published
    model = need(settings, "trained_model", name)
    current = published(settings)

    def judged(outcome: Outcome, *reasons: str, decision: Decision | None = None) -> Verdict:
        return Verdict(experiment=name, model=model.digest, outcome=outcome, reasons=list(reasons), decision=decision)

    if faults := faults_of(model):
        where = "" if stop_reason(model) else ", for its head alone on validation links"
        return judged("refused", f"{name} {faults[0]}{where}", "It is not published")
    if not current:
        return judged("approved", f"{name} has not collapsed, and there was no published model to compare it with")
    info = publication_info(current)
    if model.digest == info["model"]:
        return judged("approved", f"{name} was already the published model", decision=_recorded(settings, model))
    if model.digest in info["rejected"]:
        return judged(
            "withdrawn", f"{name} passed the gate, and a rollback withdrew it", decision=_recorded(settings, model)
        )
    if not (gate := publish_gate(settings)):
        return judged("refused", f"{name} is not published: a rollback rejected another calibration of the same model")
    if not (compared := gate.current()):
        raise LinkdescError("the new model is not compared with the published one yet: materialize evaluation_report")
    tolerance = settings.evaluation.tolerance
    against = f"{info['experiment']} {info['model'][:8]}"
    decision = decide(cast(Comparison, compared.info), against, info.get("against_previous"), tolerance)
    if clauses := list(objections(decision)):
        advice = f"evaluation.tolerance allows a loss of {tolerance}; raise it to publish this model anyway"
        return judged("refused", f"{name} is not published: {'; '.join(clauses)}", advice, decision=decision)
    reason = f"{name} has not collapsed, and on no measure is it more than {tolerance} behind the best model published"
    return judged("approved", reason, decision=decision)


def _recorded(settings: Settings, model: Artifact) -> Decision | None:
    """Return the decision that published a model, if a publication still holds it. One of format 1 has no scores."""
    infos = [publication_info(copy) for copy in publications(settings).copies()]
    decisions = (info.get("against_previous") for info in infos if info["model"] == model.digest)
    return next((decision for decision in decisions if decision and "scores" in decision), None)
