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
from linkdesc_assets.model.heads import floored
from linkdesc_assets.model.student import Student
from linkdesc_assets.text.spans import Marked
from linkdesc_assets.training.encoded_rows import EncodedRows, read_rows
from linkdesc_assets.training.metrics import best_threshold

PRECISION = 0.92  # of the articles named for links of any kind
SWAPPED_SHARE = 0.12
PAIRS_A_KEY = 6
LINKER_WIDTH = 32
LEAST_FINDER_SCORE = 0.05


def calibrate(
    student: Student, articles: Articles, vocabulary: pa.Table, rows: Sequence[Row]
) -> tuple[LinkModel, EncodedSpans]:
    """Return the whole model, and the rows' links as it encodes them."""
    encoded = read_rows(student, articles, rows, _hints([row.language for row in rows]))
    right = articles.indices_of(items_of(rows))
    contexts = torch.from_numpy(encoded.links.contexts)
    calibration = Calibration(
        linker=_fit_linker(student, articles, rows, encoded.links, right),
        finder=Scorer(1, 0),
        context=torch.stack([contexts.mean(0), floored(contexts.std(0, correction=0))]),
        languages=sorted({row.language for row in rows}),
    )
    link_model = LinkModel(student, articles, calibration, vocabulary)
    links = link_model.links(encoded.links)
    calibration.link_threshold = link_threshold(links.probabilities, links.indices == right)
    _fit_finder(link_model, encoded)
    calibration.same_threshold = same_threshold(link_model.meanings(encoded.links, mentions_of(rows)), rows)
    return link_model, encoded.links


def _hints(languages: Sequence[str]) -> list[str]:
    """Return the texts' language hints. Every other text goes without, as users' texts often do."""
    return [language if index % 2 else "" for index, language in enumerate(languages)]


def _fit_linker(
    student: Student, articles: Articles, rows: Sequence[Row], encoded: EncodedSpans, right: np.ndarray
) -> Scorer:
    """Return the scorer of candidates. "None" is right for a link outside the concepts, even with a swapped anchor.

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
        (text, start, end) = mentions[host]
        anchor = mentions[rng.choice(donors[languages[host]])].anchor
        swapped.append(Marked(text[:start] + anchor + text[end:], [(start, start + len(anchor))]))
    if swapped:
        encoded = EncodedSpans.join(
            [encoded, read(student, articles, swapped, _hints([languages[host] for host in hosts]))]
        )
        right = np.append(right, [-1] * len(swapped))
    hits = (encoded.candidates == right[:, None]) & (right[:, None] >= 0)
    answers = torch.from_numpy(np.where(hits.any(1), hits.argmax(1), CANDIDATES))

    def loss(scores: torch.Tensor, batch: np.ndarray) -> torch.Tensor:
        return functional.cross_entropy(link_logits(scores, encoded.candidates[batch]), answers[batch])

    return Scorer.fit(encoded.evidence, loss, hidden=LINKER_WIDTH)


def link_threshold(probabilities: np.ndarray, right: np.ndarray) -> float:
    """Return the lowest probability, from 0.5 up to 0.94, at which the named articles are right often enough."""
    for threshold in np.arange(0.5, 0.95, 0.01):
        if right[probabilities >= threshold].sum() >= PRECISION * (probabilities >= threshold).sum():
            break
    return round(float(threshold), 2)


def _fit_finder(link_model: LinkModel, encoded: EncodedRows) -> None:
    links = link_model.links(encoded.others)
    features = finder_features(encoded.possible, encoded.others.vectors, links.evidence, links.probabilities)
    linked = torch.from_numpy(encoded.possible_right >= 0).float()

    def loss(scores: torch.Tensor, batch: np.ndarray) -> torch.Tensor:
        return functional.binary_cross_entropy_with_logits(scores, linked[batch])

    link_model.calibration.finder = Scorer.fit(features, loss, hidden=0, decay=1.0)
    scores = link_model.finder_scores(encoded.possible, encoded.others)
    chosen = choose(encoded.possible, scores, LEAST_FINDER_SCORE)
    scores = scores[chosen]
    right = (links.indices == encoded.possible_right)[chosen]

    def f2(threshold: float) -> float:
        """Return the F2 score. Recall counts for more, since editors link only the first mention of a thing."""
        return 5 * right[scores >= threshold].sum() / (4 * linked.sum().item() + (scores >= threshold).sum() + 1e-9)

    link_model.calibration.find_threshold = max(np.arange(LEAST_FINDER_SCORE, 0.9, 0.01).round(2).tolist(), key=f2)


def same_threshold(meanings: Meanings, rows: Sequence[Row]) -> float:
    """Return the similarity that best tells two wordings of one article from links to different ones on a page.

    Half the weight is on the former. The latter are in equal parts from one sentence and from two.
    """
    items, words = items_of(rows), meanings.spellings
    sentences = np.repeat(np.arange(len(rows)), [len(row.spans) for row in rows])
    shuffled = np.random.default_rng(0).permutation(np.flatnonzero(items != NO_ITEM))

    def pairs(keys: np.ndarray) -> np.ndarray:
        """Return random pairs of links that share a key, a few for each key."""
        order = shuffled[np.argsort(keys[shuffled], kind="stable")]
        nth = np.arange(len(order)) - np.searchsorted(keys[order], keys[order])
        positions = np.flatnonzero((nth > 0) & (nth <= PAIRS_A_KEY))
        return np.stack([order[positions - 1], order[positions]])

    same, near, far = map(pairs, (items, sentences, np.array([row.page for row in rows])[sentences]))
    kinds = [same[:, np.not_equal(*words[same])], *(pair[:, np.not_equal(*items[pair])] for pair in (near, far))]
    kinds[0] = kinds[0] if kinds[0].size else same
    sizes = np.array([kind.shape[1] for kind in kinds])
    if not (sizes[0] and sizes[1:].any()):
        raise LinkdescError("the validation pages have too few links: read more pages, or raise datasets.holdout")
    weights = np.repeat([0.5, 0.25, 0.25] / sizes.clip(min=1), sizes)
    similarities = meanings.pairs(*np.hstack(kinds))
    best = best_threshold(similarities, np.repeat([True, False, False], sizes), weights)
    # A weak model can do best by calling everything the same.
    return round(max(best, float(np.median(similarities[sizes[0] :]))), 4)
