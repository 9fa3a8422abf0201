"""The gate's measurements: a new model against the published one, on validation pages that neither trained on."""

from collections.abc import Collection, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow.parquet as pq

from linkdesc_assets.corpus.examples import NO_ITEM, Row, items_of
from linkdesc_assets.corpus.samples import Corpus
from linkdesc_assets.errors import LinkdescError
from linkdesc_assets.evaluation.measures import ACCURACY
from linkdesc_assets.evaluation.model_words import article_words, head_alone_words
from linkdesc_assets.evaluation.verdict import NAMED_F1, WORD_OVERLAP, Comparison, Score
from linkdesc_assets.inference.documents import read
from linkdesc_assets.inference.link_model import LinkModel

ROWS = 4000
LEAST_LINKS = 30
TOP_WORDS = 10
SAME_TARGETS = 0.8  # the share of their words that two models' descriptions of the articles have in common


class Answers(NamedTuple):
    """It holds a model's answer for each link, and the words that it was taught for their articles."""

    items: np.ndarray  # of the best candidates
    named: np.ndarray
    words: list[set[str]]  # of the head alone: a named article's description would hide its faults
    targets: dict[int, set[str]]


def compare_models(
    new: Path, published: Path, validation: Corpus, held_out: Path, left_out: Collection[int]
) -> Comparison:
    """Return both models' scores on the new one's `validation` pages, among those that `held_out` lists.

    A link counts if either model knows its article, so a model cannot gain by knowing fewer. Items `left_out` do not
    count. Where the two share too few pages, all of the new model's count, which can only favour the published one.
    """
    items = [pq.read_table(model / "articles.parquet", columns=["item"])["item"] for model in (new, published)]
    known = np.setdiff1d(np.union1d(*items), list(left_out))
    for pages in (held_out, None):
        rows = validation.linking_to(known, ROWS, pages)
        linked = items_of(rows)
        counted = np.isin(linked, known)
        if counted.sum() >= LEAST_LINKS:
            break
    if not rows:
        raise LinkdescError("no validation page links to a concept: read more pages, or raise datasets.holdout")
    answers = _answers(new, rows), _answers(published, rows)
    judged = (linked != NO_ITEM) & ~np.isin(linked, list(left_out))
    accuracy, named = zip(*(link_scores(answer, linked, counted, judged) for answer in answers), strict=True)
    links = int(counted.sum())
    scores = {
        ACCURACY: Score(new=accuracy[0], published=accuracy[1], count=links),
        NAMED_F1: Score(new=named[0], published=named[1], count=links),
    }
    scores[WORD_OVERLAP], same_targets = compare_words(*answers, linked, counted)
    return Comparison(
        links=links,
        pages_held_out_by_both=pages is not None,
        new=accuracy[0],
        published=accuracy[1],
        scores=scores,
        same_targets=same_targets,
    )


def _answers(folder: Path, rows: Sequence[Row]) -> Answers:
    model = LinkModel.load(folder)
    encoded = read(model, [row.marked for row in rows], contexts=False)
    links = model.links(encoded)
    words = head_alone_words(model, encoded, TOP_WORDS)
    return Answers(links.items, links.named, words, article_words(model, items_of(rows), TOP_WORDS))


def link_scores(answers: Answers, linked: np.ndarray, counted: np.ndarray, judged: np.ndarray) -> tuple[float, float]:
    """Return the accuracy of the best candidate, on `counted` links, and the F1 of named articles on `judged` ones."""
    right = answers.items == linked
    f1 = 2 * (right & answers.named & judged).sum() / ((answers.named & judged).sum() + judged.sum())
    return float(right[counted].mean()), float(f1)


def compare_words(new: Answers, published: Answers, linked: np.ndarray, counted: np.ndarray) -> tuple[Score, bool]:
    """Return how well each model gives the articles' words, and whether the two were taught about the same words.

    If they were, each is scored against its targets, so that their drift favours neither. If not, both are scored
    against the new targets: scores on different targets do not compare, and the new ones are what the user chose.
    """
    items = linked.tolist()
    of_new = [row for row in np.flatnonzero(counted).tolist() if items[row] in new.targets]
    of_both = [row for row in of_new if items[row] in published.targets]
    agreement = _overlap([(published.targets[items[row]], new.targets[items[row]]) for row in of_both])
    same_targets = agreement >= SAME_TARGETS
    rows, reference = (of_both, published.targets) if same_targets else (of_new, new.targets)
    score = Score(
        new=_overlap([(new.words[row], new.targets[items[row]]) for row in rows]),
        published=_overlap([(published.words[row], reference[items[row]]) for row in rows]),
        count=len(rows),
    )
    return score, same_targets


def _overlap(pairs: Sequence[tuple[set[str], set[str]]]) -> float:
    """Return the mean share of the wanted words that are given."""
    return sum(len(given & wanted) / max(len(wanted), 1) for given, wanted in pairs) / max(len(pairs), 1)
