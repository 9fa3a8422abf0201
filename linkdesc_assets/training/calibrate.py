"""Fitting a trained student's scorers and thresholds on validation rows."""

import random
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import torch
from torch.nn import functional

from linkdesc_assets.corpus.examples import NO_ITEM, Row, items_of, languages_of, mentions_of
from linkdesc_assets.errors import LinkdescError
from linkdesc_assets.inference.articles import Articles
from linkdesc_assets.inference.calibration import Calibration
from linkdesc_assets.inference.comparing import Meanings
from linkdesc_assets.inference.finding import choose, finder_features
from linkdesc_assets.inference.link_model import EncodedSpans, LinkModel, read
from linkdesc_assets.inference.linking import CANDIDATES, link_logits
from linkdesc_assets.inference.scorer import Scorer
from linkdesc_assets.model.student import Student
from linkdesc_assets.text.spans import Marked
from linkdesc_assets.training.encoded_rows import EncodedRows, read_rows
from linkdesc_assets.training.metrics import best_threshold

PRECISION = 0.92  # of the articles named for links of any kind
SWAPPED_SHARE = 0.12
PAIRS_A_KEY = 6


def calibrate(
    student: Student, articles: Articles, vocabulary: pa.Table, rows: Sequence[Row]
) -> tuple[LinkModel, EncodedSpans]:
    """The whole model, and its reading of the rows' links."""
    reading = read_rows(student, articles, rows, _hints([row.language for row in rows]))
    right = articles.indices_of(items_of(rows))
    contexts = torch.from_numpy(reading.links.contexts)
    calibration = Calibration(
        linker=_fit_linker(student, articles, rows, reading.links, right),
        finder=Scorer(1, 0),
        context=torch.stack([contexts.mean(0), contexts.std(0, correction=0).clamp(min=1e-6)]),
        languages=sorted({row.language for row in rows}),
    )
    reader = LinkModel(student, articles, calibration, vocabulary)
    links = reader.links(reading.links)
    calibration.link_threshold = link_threshold(links.probabilities, links.indices == right)
    _fit_finder(reader, reading)
    calibration.same_threshold = same_threshold(reader.meanings(reading.links, mentions_of(rows)), rows)
    return reader, reading.links


def _hints(languages: Sequence[str]) -> list[str]:
    """Every other text goes without its language, as users' texts often do."""
    return [language if index % 2 else "" for index, language in enumerate(languages)]


def _fit_linker(
    student: Student, articles: Articles, rows: Sequence[Row], reading: EncodedSpans, right: np.ndarray
) -> Scorer:
    """The right answer is "none" for a link outside the concepts, and for a concept's anchor put in its place.

    Editors seldom link a familiar name to an unfamiliar article, so without the latter the anchor would decide alone.
    """
    rng, mentions = random.Random(0), mentions_of(rows)
    languages = languages_of(rows)
    donors: dict[str, list[int]] = {}
    for index in np.flatnonzero(right >= 0).tolist():
        donors.setdefault(languages[index], []).append(index)
    hosts = [host for host in np.flatnonzero(right < 0).tolist() if languages[host] in donors]
    hosts = rng.sample(hosts, min(round(SWAPPED_SHARE * len(mentions)), len(hosts)))
    swapped = []
    for host in hosts:
        (text, start, end), anchor = mentions[host], mentions[rng.choice(donors[languages[host]])].anchor
        swapped.append(Marked(text[:start] + anchor + text[end:], [(start, start + len(anchor))]))
    if swapped:
        reading = EncodedSpans.join(
            [reading, read(student, articles, swapped, _hints([languages[host] for host in hosts]))]
        )
        right = np.append(right, [-1] * len(swapped))
    hits = (reading.candidates == right[:, None]) & (right[:, None] >= 0)
    answers = torch.from_numpy(np.where(hits.any(1), hits.argmax(1), CANDIDATES))

    def loss(scores: torch.Tensor, batch: np.ndarray) -> torch.Tensor:
        return functional.cross_entropy(link_logits(scores, reading.candidates[batch]), answers[batch])

    return Scorer.fit(reading.evidence, loss, hidden=32)


def link_threshold(chances: np.ndarray, right: np.ndarray) -> float:
    """The lowest probability, from 0.5 up to 0.94, at which the named articles are right often enough."""
    for threshold in np.arange(0.5, 0.95, 0.01):
        if right[chances >= threshold].sum() >= PRECISION * (chances >= threshold).sum():
            break
    return round(float(threshold), 2)


def _fit_finder(reader: LinkModel, reading: EncodedRows) -> None:
    links = reader.links(reading.others)
    features = finder_features(reading.possible, reading.others.vectors, links.evidence, links.probabilities)
    linked = torch.from_numpy(reading.possible_right >= 0).float()

    def loss(scores: torch.Tensor, batch: np.ndarray) -> torch.Tensor:
        return functional.binary_cross_entropy_with_logits(scores, linked[batch])

    reader.calibration.finder = Scorer.fit(features, loss, hidden=0, decay=1.0)
    scores = reader.finder_scores(reading.possible, reading.others)
    chosen = choose(reading.possible, scores, 0.05)
    scores, right = scores[chosen], (links.indices == reading.possible_right)[chosen]

    def f2(threshold: float) -> float:
        """Recall counts for more, since editors link only the first mention of a thing."""
        return 5 * right[scores >= threshold].sum() / (4 * linked.sum().item() + (scores >= threshold).sum() + 1e-9)

    reader.calibration.find_threshold = max(np.arange(0.05, 0.9, 0.01).round(2).tolist(), key=f2)


def same_threshold(meanings: Meanings, rows: Sequence[Row]) -> float:
    """The similarity that best tells two wordings of one article from links to different ones on a page.

    Half the weight is on the former. The latter are in equal parts from one sentence and from two.
    """
    items, words = items_of(rows), meanings.spellings
    sentences = np.repeat(np.arange(len(rows)), [len(row.spans) for row in rows])
    shuffled = np.random.default_rng(0).permutation(np.flatnonzero(items != NO_ITEM))

    def pairs(keys: np.ndarray) -> np.ndarray:
        """Random pairs of links that share a key, a few for each key."""
        order = shuffled[np.argsort(keys[shuffled], kind="stable")]
        nth = np.arange(len(order)) - np.searchsorted(keys[order], keys[order])
        places = np.flatnonzero((nth > 0) & (nth <= PAIRS_A_KEY))
        return np.stack([order[places - 1], order[places]])

    same, near, far = map(pairs, (items, sentences, np.array([row.page for row in rows])[sentences]))
    kinds = [same[:, np.not_equal(*words[same])], *(own[:, np.not_equal(*items[own])] for own in (near, far))]
    kinds[0] = kinds[0] if kinds[0].size else same
    sizes = np.array([kind.shape[1] for kind in kinds])
    if not (sizes[0] and sizes[1:].any()):
        raise LinkdescError("the validation pages have too few links: read more pages, or raise datasets.holdout")
    weights = np.repeat([0.5, 0.25, 0.25] / sizes.clip(min=1), sizes)
    similarities = meanings.pairs(*np.hstack(kinds))
    best = best_threshold(similarities, np.repeat([True, False, False], sizes), weights)
    # A weak model can do best by calling everything the same.
    return round(max(best, float(np.median(similarities[sizes[0] :]))), 4)
