"""Naming the article: candidates from aliases and from the nearest vectors, and the evidence for each."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from rapidfuzz import fuzz, process

from linkdesc_assets.inference.aliases import KEY_KINDS, OTHER, Senses, spelling
from linkdesc_assets.inference.articles import Articles
from linkdesc_assets.model.hardware import send

NEAREST = 10  # articles that the search over vectors proposes for a span
CANDIDATES = 14
# These come first among a span's candidates. The other senses, and then the other neighbours, fill what room is left.
LEADING_SENSES = 2 * len(KEY_KINDS)  # the two commonest of each key
LEADING_NEIGHBOURS = 3
COMPARED_TOKENS = 50  # the top ones of an article's description, which are compared with the span's
ABSENT_LOGIT = -1e4  # of a candidate that a span lacks


class Candidates(NamedTuple):
    """Holds spans × CANDIDATES rows of the articles (-1 for none), and the features of each."""

    indices: np.ndarray
    features: np.ndarray


class CandidateFeatures(NamedTuple):
    """Each array is spans × CANDIDATES × columns. Stored linkers depend on the order of the fields."""

    similarities: np.ndarray  # of the span's and the article's vectors, descriptions and spellings
    gaps_to_best: np.ndarray  # those, less the highest among the span's candidates
    log_article_links: np.ndarray
    log_alias_links: np.ndarray  # from the anchor to the article. From here on, a column for each of KEY_KINDS
    commonness: np.ndarray  # those links' share of the anchor's
    title_grades: np.ndarray


class SpanFeatures(NamedTuple):
    """Each array is spans × columns. They follow each candidate's features, in the order of the fields."""

    best_similarities: np.ndarray
    mean_neighbour_cosine: np.ndarray
    log_anchor_links: np.ndarray  # this and the next two have a column for each of KEY_KINDS
    log_other_links: np.ndarray  # from the anchor to articles that the model lacks
    other_title_grades: np.ndarray
    log_anchor_length: np.ndarray
    has_language: np.ndarray


def find_candidates(
    articles: Articles, anchors: Sequence[str], languages: Sequence[str], vectors: torch.Tensor, words: np.ndarray
) -> Candidates:
    """Return the articles that each span may name, with the linker's features.

    `words` is the description head's distribution for each span, and a language is "" when it is unknown.
    """
    senses = articles.aliases.look_up(anchors, languages)
    neighbour_cosines, neighbours = _nearest(articles, vectors)
    indices = _candidate_indices(articles, senses, neighbours)

    rows = indices.clip(min=0)
    cosines = articles.search.scores(vectors, send(rows, vectors.device)).cpu().numpy()
    overlaps = _description_overlaps(articles, rows, words)
    similarities = np.stack([cosines, overlaps, _spelling_similarities(articles, rows, anchors)], 2)
    best = np.where((indices >= 0)[..., None], similarities, -1).max(1)

    is_candidate = senses.items[:, None] == articles.items[indices][:, :, None, None]
    is_other = senses.items == OTHER
    alias_links = (is_candidate * senses.counts[:, None]).sum(3)
    anchor_links = senses.counts.sum(2)
    of_candidate = CandidateFeatures(
        similarities=similarities,
        gaps_to_best=similarities - best[:, None],
        log_article_links=np.log1p(articles.links[indices])[..., None],
        log_alias_links=np.log1p(alias_links),
        commonness=alias_links / (anchor_links[:, None] + 0.5),
        title_grades=(is_candidate * senses.titles[:, None]).sum(3),
    )
    of_span = SpanFeatures(
        best_similarities=best,
        mean_neighbour_cosine=neighbour_cosines.mean(1, keepdims=True),
        log_anchor_links=np.log1p(anchor_links),
        log_other_links=np.log1p((is_other * senses.counts).sum(2)),
        other_title_grades=(is_other * senses.titles).sum(2),
        log_anchor_length=np.array([[np.log(len(anchor) or 1)] for anchor in anchors]),
        has_language=np.array([[bool(language)] for language in languages]),
    )
    repeated = np.repeat(np.hstack(of_span)[:, None], CANDIDATES, 1)
    return Candidates(indices, np.concatenate([*of_candidate, repeated], 2, dtype=np.float32))


def _nearest(articles: Articles, vectors: torch.Tensor) -> tuple[np.ndarray, np.ndarray]:
    """Return the cosines and the rows of each span's nearest articles."""
    search = articles.search
    count = min(NEAREST, len(articles.items))
    found = [search.top(part, count)[:2] for part in vectors.split(search.at_once)]  # without the large `rough`
    cosines, rows = (torch.cat(parts).cpu().numpy() for parts in zip(*found, strict=True))
    return cosines, rows


def _candidate_indices(articles: Articles, senses: Senses, neighbours: np.ndarray) -> np.ndarray:
    """Return each span's distinct candidates. The keys take turns, each giving its commonest sense first."""
    by_alias = articles.indices_of(senses.items).transpose(0, 2, 1).reshape(len(neighbours), -1)
    leading = [by_alias[:, :LEADING_SENSES], neighbours[:, :LEADING_NEIGHBOURS]]
    rest = [by_alias[:, LEADING_SENSES:], neighbours[:, LEADING_NEIGHBOURS:]]
    return _first_distinct(np.hstack(leading + rest))


def _description_overlaps(articles: Articles, rows: np.ndarray, words: np.ndarray) -> np.ndarray:
    """Return the Bhattacharyya coefficient of each span's description with that of each of its candidates."""
    described = articles.described(rows.ravel())
    tokens = described.indices[:, :COMPARED_TOKENS].reshape(*rows.shape, -1)
    probabilities = described.probabilities[:, :COMPARED_TOKENS].reshape(*rows.shape, -1)
    return np.sqrt(words[np.arange(len(words))[:, None, None], tokens] * probabilities).sum(2)


def _spelling_similarities(articles: Articles, rows: np.ndarray, anchors: Sequence[str]) -> np.ndarray:
    """Return, from 0 to 1, how like each anchor is to the closest name of each of its candidates."""
    names = articles.names.take(rows.ravel())
    span_of_name = names.value_parent_indices().to_numpy() // CANDIDATES
    spellings = np.array(list(map(spelling, anchors)), object)[span_of_name].tolist()
    ratios = process.cpdist(spellings, names.flatten().to_numpy(zero_copy_only=False).tolist(), scorer=fuzz.ratio)
    return np.maximum.reduceat(ratios, names.offsets.to_numpy()[:-1]).reshape(rows.shape) / 100


def _first_distinct(indices: np.ndarray) -> np.ndarray:
    """Return the first CANDIDATES distinct articles in each row, padded with -1."""
    unwanted = np.tril(indices[:, :, None] == indices[:, None, :], -1).any(2) | (indices < 0)
    order = np.argsort(unwanted, axis=1, kind="stable")[:, :CANDIDATES]
    return np.take_along_axis(np.where(unwanted, -1, indices), order, 1)


def link_logits(scores: torch.Tensor, candidates: np.ndarray) -> torch.Tensor:
    """Return the candidates' scores, with a last column of zeros for naming no article."""
    return torch.nn.functional.pad(scores.masked_fill(torch.from_numpy(candidates < 0), ABSENT_LOGIT), (0, 1))
