"""The reports as pages, and a model's card."""

import base64
import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import jinja2

from linkdesc_assets.evaluation import links, other_targets, plots
from linkdesc_assets.evaluation.figures import ALL, OTHERS, Figure
from linkdesc_assets.training.plots import training_plot

_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader(__package__, "templates"),
    autoescape=jinja2.select_autoescape(["html.jinja"]),
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    keep_trailing_newline=True,
)
_NOTES = {
    links.OVERLAP: "The share of their 10 likeliest tokens that the answer and the concept have in common. "
    "A model blends its head's answer with the description of the article that it names. The teacher gets a sample.",
    links.KL: "From the concept's description to the answer. Lower is better.",
    links.ACCURACY: "On links to concepts, whether the best candidate is right. Having no candidate is an error. "
    "A model is not told the language. With no ranking it takes the commonest alias or title, else the nearest vector.",
    links.UNSEEN: "Anchors that no training link to a concept has, in any language or letter case. Some are titles.",
    links.AMBIGUOUS: "Anchors that training links use for two or more concepts.",
    links.PRECISION: "Over all links, to a concept or not: how many named articles are the editor's.",
    links.RECALL: "How many links to concepts get their article named.",
    links.FOUND_PRECISION: "With no marks, in sentences with a link. A mention that no editor linked is wrong.",
    links.FOUND_RECALL: "With no marks: how many links to concepts are found, with their exact span and article.",
    links.NEAREST: f"No aliases: a sample of links against the concepts in that sample, each the mean of "
    f"{links.GALLERY_MENTIONS} training mentions. The backbone is at its best layer.",
    other_targets.JACCARD: "Between the 50 likeliest tokens and the article's PMI description, as summed intersections "
    "over summed unions, on English links. An anchor with no commonest article gets the constant answer.",
    other_targets.PAIR_OVERLAP: "On the nouns of held-out translations: the head's answer against the teacher's for "
    "the English noun, both over the descriptions' vocabulary.",
    other_targets.PAIR_KL: "On the same nouns. Lower is better.",
}
_ALWAYS_SHOWN = ("targets", "backbone", "loss", "steps")
_PLOTTED = (
    links.OVERLAP,
    links.ACCURACY,
    links.UNSEEN,
    links.AMBIGUOUS,
    links.PRECISION,
    links.NEAREST,
    other_targets.JACCARD,
    other_targets.PAIR_OVERLAP,
)


def _tables(figures: Iterable[Figure]) -> list[dict[str, Any]]:
    """A table for each measure: systems down, subsets across."""
    tables: dict[str, dict[str, Any]] = {}
    for one in figures:
        blank = {"measure": one["measure"], "note": _NOTES.get(one["measure"], ""), "subsets": {}, "systems": {}}
        table = tables.setdefault(one["measure"], blank)
        table["subsets"].setdefault(one["subset"], one["count"])
        table["systems"].setdefault(one["system"], {})[one["subset"]] = one
    return list(tables.values())


def report_page(report: dict[str, Any]) -> str:
    overall = [one for one in report["figures"] if one["subset"] == ALL or one["measure"] == other_targets.JACCARD]
    panels = {measure: own for measure in _PLOTTED if (own := [one for one in overall if one["measure"] == measure])}
    pictures = {
        "comparison": plots.comparison_plot(panels, list(report["experiments"])),
        "training": training_plot({name: own["history"] for name, own in report["experiments"].items()}),
    }
    pictures = {name: _embedded(svg) for name, svg in pictures.items()}
    first, *rest = (own["settings"] for own in report["experiments"].values())
    differing = [key for key in first if key in _ALWAYS_SHOWN or any(own[key] != first[key] for own in rest)]
    return _TEMPLATES.get_template("report.html.jinja").render(
        report, differing=differing, tables=_tables(report["figures"]), pictures=pictures
    )


def answers_page(report: dict[str, Any]) -> str:
    training = _embedded(training_plot(report["histories"]))
    return _TEMPLATES.get_template("answers.html.jinja").render(
        report, tables=_tables(report["figures"]), training=training
    )


def _embedded(svg: str) -> str:
    return base64.b64encode(svg.encode()).decode()


def write_report(content: dict[str, Any], page: str, out: Path) -> None:
    (out / "report.json").write_text(json.dumps(content, ensure_ascii=False, indent=1), "utf-8")
    (out / "report.html").write_text(page, "utf-8")


def card_facts(report: dict[str, Any], experiment: str) -> dict[str, Any]:
    """What a model's card takes from the report. A user's own probes stay out of a folder that may be shared."""
    others = set(report["experiments"]) - {experiment}
    by_language = {OTHERS, *report["data"]["languages"]}
    figures = [
        one
        for one in report["figures"]
        if one["system"].partition(",")[0] not in others
        and not (one["subset"] in by_language and one["measure"] in _NOTES)
    ]
    own = {field: report["experiments"][experiment][field] for field in ("settings", "articles")}
    return {"name": experiment, "data": report["data"], "own": own, "figures": figures}


def model_card(facts: dict[str, Any], added: list[str]) -> str:
    return _TEMPLATES.get_template("card.md.jinja").render(facts, added=added)
