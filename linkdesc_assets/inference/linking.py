"""Naming the article: candidates from aliases and from the nearest vectors, and the evidence for each."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from rapidfuzz import fuzz, process

from linkdesc_assets.inference.aliases import OTHER, spelling
from linkdesc_assets.inference.articles import Articles
from linkdesc_assets.model.hardware import send

NEAREST = 10
CANDIDATES = 14


class Candidates(NamedTuple):
    """Spans × CANDIDATES rows of the articles (-1 for none), and the features of each."""

    indices: np.ndarray
    features: np.ndarray


def find_candidates(
    articles: Articles, anchors: Sequence[str], languages: Sequence[str], vectors: torch.Tensor, words: np.ndarray
) -> Candidates:
    """`words` is the description head's distribution for each span, and a language is "" when unknown."""
    senses = articles.aliases.look_up(anchors, languages)
    search, count = articles.search, min(NEAREST, len(articles.items))
    found = [search.top(part, count)[:2] for part in vectors.split(search.at_once)]
    near, nearest = (torch.cat(part).cpu().numpy() for part in zip(*found, strict=True))
    by_alias = articles.indices_of(senses.items).transpose(0, 2, 1).reshape(len(anchors), -1)
    places = _first_distinct(np.hstack([by_alias[:, :6], nearest[:, :3], by_alias[:, 6:], nearest[:, 3:]]))
    present = places >= 0
    cosine = search.scores(vectors, send(places.clip(min=0), vectors.device)).cpu().numpy()

    known = articles.described(places.ravel())
    indices, weights = (own[:, :50].reshape(*places.shape, -1) for own in (known.indices, known.probabilities))
    agreement = np.sqrt(words[np.arange(len(words))[:, None, None], indices] * weights).sum(2)
    names = articles.names.take(places.clip(min=0).ravel())
    owners = names.value_parent_indices().to_numpy()
    spellings = np.array(list(map(spelling, anchors)), object)[owners // CANDIDATES].tolist()
    ratios = process.cpdist(spellings, names.flatten().to_numpy(zero_copy_only=False).tolist(), scorer=fuzz.ratio)
    likeness = np.maximum.reduceat(ratios, names.offsets.to_numpy()[:-1]).reshape(places.shape) / 100

    own = senses.items[:, None] == articles.items[places][:, :, None, None]
    counts = (own * senses.counts[:, None]).sum(3)
    other = senses.items == OTHER
    totals = senses.counts.sum(2)
    graded = np.stack([cosine, agreement, likeness], 2)
    best = np.where(present[..., None], graded, -1).max(1)
    of_span = [
        best,
        near.mean(1, keepdims=True),
        np.log1p(totals),
        np.log1p((other * senses.counts).sum(2)),
        (other * senses.titles).sum(2),
        [[np.log(len(anchor) or 1), bool(language)] for anchor, language in zip(anchors, languages, strict=True)],
    ]
    features = [
        graded,
        graded - best[:, None],
        np.log1p(articles.links[places])[..., None],
        np.log1p(counts),
        counts / (totals[:, None] + 0.5),
        (own * senses.titles[:, None]).sum(3),
        np.repeat(np.hstack(of_span)[:, None], CANDIDATES, 1),
    ]
    return Candidates(places, np.concatenate(features, 2, dtype=np.float32))


def _first_distinct(places: np.ndarray) -> np.ndarray:
    unwanted = np.tril(places[:, :, None] == places[:, None, :], -1).any(2) | (places < 0)
    order = np.argsort(unwanted, axis=1, kind="stable")[:, :CANDIDATES]
    return np.take_along_axis(np.where(unwanted, -1, places), order, 1)


def link_logits(scores: torch.Tensor, places: np.ndarray) -> torch.Tensor:
    """The candidates' scores, and last that of naming no article."""
    return torch.nn.functional.pad(scores.masked_fill(torch.from_numpy(places < 0), -1e4), (0, 1))
