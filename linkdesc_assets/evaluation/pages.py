"""The reports as pages, and a model's card."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import jinja2

from linkdesc_assets.evaluation import measures, probes
from linkdesc_assets.evaluation.figures import LEAST_COUNT, OTHERS, Figure, experiment_of
from linkdesc_assets.evaluation.headlines import headlines
from linkdesc_assets.evaluation.plots import training_curves

_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader(__package__, "templates"),
    autoescape=jinja2.select_autoescape(["html.jinja"]),
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    keep_trailing_newline=True,
)
_TEMPLATES.globals |= {"LEAST_COUNT": LEAST_COUNT, "experiment_of": experiment_of}
_TEMPLATES.filters["thousands"] = "{:,}".format
_ALWAYS_SHOWN = ("targets", "backbone", "loss", "steps")  # of an experiment's settings

Panels = dict[str, dict[str, list[Figure]]]  # the systems' figures, by measure and subset


def _panels(figures: Iterable[Figure]) -> Panels:
    panels: Panels = {}
    for figure in figures:
        panels.setdefault(figure["measure"], {}).setdefault(figure["subset"], []).append(figure)
    return panels


def report_page(report: dict[str, Any]) -> str:
    """Return the evaluation report as one self-contained HTML page."""
    experiments = report["experiments"]
    first, *others = (experiment["settings"] for experiment in experiments.values())
    scored = {figure["measure"] for figure in report["figures"] if figure["system"] in experiments}
    panels = _panels(figure for figure in report["figures"] if figure["measure"] in scored)
    return _TEMPLATES.get_template("report.html.jinja").render(
        report,
        headlines=headlines(report["figures"], report["verdict"]["experiment"], report["outside"]),
        notes=measures.NOTES | report["notes"],
        benchmarks={measure: subsets for measure, subsets in panels.items() if measure not in measures.NOTES},
        held_out={key: panels[key] for key in measures.NOTES if key in panels and key != measures.PROBES},
        differing=[key for key in first if key in _ALWAYS_SHOWN or any(other[key] != first[key] for other in others)],
        curves=training_curves({name: experiment["history"] for name, experiment in experiments.items()}),
        probe_rules=probes,
    )


def answers_page(report: dict[str, Any]) -> str:
    """Return the reader's report as one self-contained HTML page."""
    return _TEMPLATES.get_template("answers.html.jinja").render(
        report, panels=_panels(report["figures"]), curves=training_curves(report["histories"])
    )


def write_report(content: dict[str, Any], page: str, out: Path) -> None:
    """Write a report's JSON and its page into the folder."""
    (out / "report.json").write_text(json.dumps(content, ensure_ascii=False, indent=1), "utf-8")
    (out / "report.html").write_text(page, "utf-8")


def card_facts(report: dict[str, Any], experiment: str) -> dict[str, Any]:
    """Return what a model's card takes from the report. A user's probes stay out of a folder that may be shared."""
    others = set(report["experiments"]) - {experiment}
    by_language = {OTHERS, *report["data"]["languages"]}
    figures = [
        figure
        for figure in report["figures"]
        if experiment_of(figure) not in others
        and not (figure["subset"] in by_language and figure["measure"] in measures.NOTES)
    ]
    facts = {field: report["experiments"][experiment][field] for field in ("settings", "articles")}
    shared = {field: report[field] for field in ("data", "outside", "notes")}
    return {"name": experiment, "own": facts, "figures": figures} | shared


def model_card(facts: dict[str, Any], added: list[str]) -> str:
    """Return a model's card in Markdown. The facts of format 1 have no `outside` and no `notes`."""
    figures = facts["figures"]
    return _TEMPLATES.get_template("card.md.jinja").render(
        facts,
        experiment=facts["own"],
        added=added,
        headlines=headlines(figures, facts["name"], facts.get("outside", [])),
        notes=measures.NOTES | facts.get("notes", {}),
        benchmarks=[figure for figure in figures if figure["measure"] not in measures.NOTES],
        held_out=[figure for figure in figures if figure["measure"] in measures.NOTES.keys() - {measures.PROBES}],
    )
