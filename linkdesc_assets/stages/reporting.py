"""The report: the scores and the gate's verdict. Each is kept apart, so a new verdict runs no model again."""

import json
from pathlib import Path
from typing import Any

from linkdesc_assets.errors import LinkdescError
from linkdesc_assets.evaluation.figures import ALL, LEAST_COUNT
from linkdesc_assets.evaluation.headlines import headlines
from linkdesc_assets.evaluation.verdict import Verdict
from linkdesc_assets.settings import Settings
from linkdesc_assets.stages import gating, scoring
from linkdesc_assets.stages.layout import path_of
from linkdesc_assets.store.artifacts import Artifact, Recipe

VERSION = [2, scoring.VERSION, gating.VERSION]


def evaluation_report(settings: Settings) -> Recipe:
    """Return the recipe of the report, which judges the new model and scores each experiment beside the baselines."""
    scores = scoring.scores(settings)

    def write(out: Path) -> dict[str, Any]:
        from linkdesc_assets.evaluation import pages

        content = scoring.read_scores(scores)
        if gate := gating.publish_gate(settings):
            gate.build()
        content = {"verdict": gating.verdict(settings)} | content
        pages.write_report(content, pages.report_page(content), out)
        return _summary(content)

    def has_todays_verdict(report: Artifact) -> bool:
        """The publication that a verdict allows does not outdate it, and nor does a rollback of that publication."""
        stored = verdict_of(report)
        if stored["outcome"] == "approved" and gating.was_published(settings):
            return True
        try:
            return stored == gating.verdict(settings)
        except LinkdescError:
            return False

    inputs = [VERSION, scores.inputs, settings.published]
    return Recipe(path_of(settings, "evaluation_report"), inputs, write, has_todays_verdict)


def read_report(report: Artifact) -> dict[str, Any]:
    """Return the content of a report's JSON."""
    return json.loads((report.path / "report.json").read_bytes())


def verdict_of(report: Artifact) -> Verdict:
    """Return the verdict with which a report opens."""
    return read_report(report)["verdict"]


def _summary(content: dict[str, Any]) -> dict[str, Any]:
    """Return the report's info: the main scores of the model to be published, then the verdict and its reasons."""
    verdict = content["verdict"]
    summary: dict[str, Any] = {}
    for figure, _ in headlines(content["figures"], verdict["experiment"], content["outside"]):
        if figure["count"] >= LEAST_COUNT:
            name = figure["measure"] if figure["subset"] == ALL else "{measure}: {subset}".format(**figure)
            summary[name] = figure["value"]
    return summary | {"verdict": f"{verdict['outcome']}: {'. '.join(verdict['reasons'])}"}
