"""Scoring the reader: on validation questions for its thresholds, and on test questions for its report."""

import json
from collections.abc import Iterator
from itertools import tee
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow.parquet as pq

from linkdesc_assets.evaluation import pages
from linkdesc_assets.evaluation.figures import Figure, figure
from linkdesc_assets.qa.answerer import FILE, Answerer
from linkdesc_assets.qa.ensemble import Ensemble
from linkdesc_assets.qa.examples import Example, stored
from linkdesc_assets.qa.pages import Span
from linkdesc_assets.qa.scoring import Guess, Marks, mark, passing, pooled, tune, write_submission
from linkdesc_assets.runtime.progress import progress
from linkdesc_assets.settings.sections import QaSettings
from linkdesc_assets.store.artifacts import Artifact

READER, BASELINE = "reader", "TF-IDF"
OFFICIAL, STORED = "official F1, at the best threshold", "F1 at the stored thresholds"
SHOWN = 12  # examples


def answered(ensemble: Ensemble, file: Path) -> Iterator[tuple[Example, Guess]]:
    """Return each stored example with the ensemble's guess."""
    read, kept = tee(stored(file))
    guesses = ensemble.guesses((example.question, example.page, example.candidates) for example in read)
    total = pq.read_metadata(file).num_rows
    return iter(progress(zip(kept, guesses, strict=True), desc="answering", total=total, unit=" questions"))


def nearest(example: Example) -> Guess:
    """Return the baseline's guess: the candidate that is most like the question."""
    score, candidate = max(zip(example.similarity, example.candidates, strict=True), default=(0, None))
    return Guess(candidate, score)


def write_answerer(models: dict[str, Artifact], validation: Path, settings: QaSettings, out: Path) -> dict[str, Any]:
    """Write the whole reader, its models and its tuned thresholds, and return its info."""
    for name, model in models.items():
        model.copy_to(out / name)
    ensemble = Ensemble.load(
        [out / name for name in models], settings.tokens, settings.shortlist, None, settings.precision
    )
    long, short = mark(answered(ensemble, validation))
    thresholds = tune(long, short)
    facts = {"tokens": settings.tokens, "shortlist": settings.shortlist, "thresholds": thresholds._asdict()}
    (out / FILE).write_text(json.dumps(facts | {"models": list(models)}, indent=1), "utf-8")
    return facts | {"validation F1, pooled": round(pooled(*passing(long, short, thresholds)).f1, 4)}


def write_report(answerer: Answerer, test: Path, facts: dict[str, Any], out: Path) -> dict[str, Any]:
    """Write the report and the submission file for the test questions, and return the figures' values by name."""
    ids: list[str] = []
    guesses: list[Guess] = []
    shown: list[dict[str, Any]] = []

    def annotated() -> Iterator[tuple[Example, Guess]]:
        for example, guess in answered(answerer.ensemble, test):
            ids.append(example.id)
            guesses.append(answerer.thresholds.apply(guess))
            if len(shown) < SHOWN:
                shown.append(_shown(example, guesses[-1]))
            if example.annotations:
                yield example, guess

    long, short = mark(annotated())
    baseline, _ = mark((example, nearest(example)) for example in stored(test) if example.annotations)
    kept = passing(long, short, answerer.thresholds)
    figures = [
        *_f1(OFFICIAL, "long", READER, long.best),
        *_f1(OFFICIAL, "short", READER, short.best),
        *_f1(OFFICIAL, "long", BASELINE, baseline.best),
        *_f1(STORED, "long", READER, kept[0]),
        *_f1(STORED, "short", READER, kept[1]),
        *_f1(STORED, "pooled, as on Kaggle", READER, pooled(*kept), np.tile(np.arange(len(long.gold)), 2)),
    ]
    content = facts | {"thresholds": answerer.thresholds._asdict(), "figures": figures, "examples": shown}
    write_submission(ids, guesses, out / "submission.csv")
    pages.write_report(content, pages.answers_page(content), out)
    return {"{measure}: {subset}, {system}".format(**result): result["value"] for result in figures}


def _f1(measure: str, subset: str, system: str, marks: Marks, groups: np.ndarray | None = None) -> list[Figure]:
    totals = marks.given + marks.gold.astype(float)
    return figure(measure, subset, system, 2.0 * marks.right, totals > 0, groups, totals)


def _shown(example: Example, guess: Guess) -> dict[str, Any]:
    def text(span: Span | None) -> str:
        return "".join(example.page.words(span)).strip() if span else ""

    gold = sorted({", ".join(map(text, sorted(spans))) or "yes or no" for spans in example.shorts})
    return {
        "question": example.question,
        "long": text(guess.long),
        "short": text(guess.short),
        "long_right": (guess.long in example.longs or not (guess.long or example.longs))
        if example.annotations
        else None,
        "gold": " / ".join(gold),
    }
