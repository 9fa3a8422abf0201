"""Naming the article: candidates from aliases and from the nearest vectors, and the evidence for each."""

import re
import unicodedata
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import torch
from rapidfuzz import fuzz, process

from linkdesc_assets.inference.aliases import OTHER, Senses
from linkdesc_assets.inference.article_index import TOPIC_SCALE
from linkdesc_assets.inference.articles import Articles
from linkdesc_assets.inference.features import FEATURES, SIMILARITIES, TITLE_PARTS, TOPICS, column
from linkdesc_assets.inference.keys import KEY_KINDS, MOST_SPELLED, lookup_keys, spelling, unqualified
from linkdesc_assets.model.hardware import send
from linkdesc_assets.text.spans import Mention

NEAREST = 10  # concepts that the search over vectors proposes for a span
CANDIDATES = 14
# These come first among a span's candidates. The other senses, and then the other neighbours, fill what room is left.
LEADING_SENSES = 2 * len(KEY_KINDS)  # the two commonest of each key
LEADING_NEIGHBOURS = 3
COMPARED_TOKENS = 50  # the top ones of an article's description, which are compared with the span's
ABSENT_LOGIT = -1e4  # of a candidate that a span lacks
DOUBT = 1.5
NEARBY = 300  # characters on each side of a mention, in which the other words of a title are looked for
_STEM = re.compile(r"([^\W\d_]{4,5})[^\W\d_]*|(\d{4})")


class Queries(NamedTuple):
    """Holds what is known of some spans before they are linked, with a row for each."""

    mentions: Sequence[Mention]
    languages: Sequence[str]  # "" when it is unknown
    vectors: torch.Tensor
    words: np.ndarray  # the description head's distributions
    top_words: Sequence[set[str]]  # of those, in small letters
    topics: np.ndarray  # a unit vector for each of TOPICS
    name_logits: np.ndarray
    withheld: np.ndarray  # an item that may not be a candidate, or 0: this is how the linker learns to name none


class Candidates(NamedTuple):
    """Holds spans × CANDIDATES items (-1 for none), and the FEATURES of each."""

    items: np.ndarray
    features: np.ndarray


def find_candidates(articles: Articles, queries: Queries) -> Candidates:
    """Return the articles that each span may name, with the linker's features."""
    mentions = queries.mentions
    anchors = [unicodedata.normalize("NFC", mention.anchor[:MOST_SPELLED]) for mention in mentions]
    following = (text[end : end + NEARBY] for text, _, end in mentions)
    senses = articles.senses(
        np.array(list(map(lookup_keys, anchors, queries.languages, following, strict=True)), np.uint64)
    )
    is_withheld = (senses.items == queries.withheld[:, None, None]) & (senses.items > OTHER)
    senses.items[is_withheld], senses.counts[is_withheld] = -1, 0
    neighbour_cosines, neighbours = _nearest(articles, queries.vectors)
    items = _candidate_items(senses, np.where(neighbours == queries.withheld[:, None], -1, neighbours))

    titles = articles.titles_of(items)
    columns = {
        **_alias_features(senses, items),
        **_similarity_features(articles, queries, anchors, items, titles),
        **_article_features(articles, queries, items),
        **_title_features(mentions, titles),
        **_word_features(queries.top_words, titles),
        "mean neighbour cosine": neighbour_cosines.mean(1, keepdims=True),
        "log anchor length": np.log([[len(anchor) or 1] for anchor in anchors]),
        "has language": np.array([[bool(language)] for language in queries.languages]),
        "several words": np.array([[" " in anchor] for anchor in anchors]),
        "all capitals": np.array([[anchor.isupper()] for anchor in anchors]),
        "name": np.tanh(queries.name_logits / 4)[:, None],
    }
    columns["name for a word"] = columns["is name"] * (queries.name_logits < 0)[:, None]
    features = np.empty((len(FEATURES), *items.shape), np.float32)
    for values, name in zip(features, FEATURES, strict=True):
        values[:] = columns[name]
    return Candidates(items, np.ascontiguousarray(features.transpose(1, 2, 0)))


def _nearest(articles: Articles, vectors: torch.Tensor) -> tuple[np.ndarray, np.ndarray]:
    """Return the cosines and the items of each span's nearest concepts."""
    search = articles.search
    count = min(NEAREST, len(articles.items))
    found = [search.top(part, count)[:2] for part in vectors.split(search.at_once)]  # without the large `rough`
    cosines, rows = (torch.cat(parts).cpu().numpy() for parts in zip(*found, strict=True))
    return cosines, articles.items[rows]


def _candidate_items(senses: Senses, neighbours: np.ndarray) -> np.ndarray:
    """Return each span's first CANDIDATES distinct articles. The keys take turns, each with its commonest first."""
    by_alias = senses.items.transpose(0, 2, 1).reshape(len(neighbours), -1)
    leading = [by_alias[:, :LEADING_SENSES], neighbours[:, :LEADING_NEIGHBOURS]]
    rest = [by_alias[:, LEADING_SENSES:], neighbours[:, LEADING_NEIGHBOURS:]]
    items = np.full((len(neighbours), CANDIDATES), -1)
    for out, proposed in zip(items, np.hstack(leading + rest).tolist(), strict=True):
        distinct = [item for item in dict.fromkeys(proposed) if item > OTHER][:CANDIDATES]
        out[: len(distinct)] = distinct
    return items


def _alias_features(senses: Senses, items: np.ndarray) -> dict[str, np.ndarray]:
    """Return, for each kind of key, what the aliases say of each candidate and of the anchor as a whole."""
    is_candidate = senses.items[:, None] == items[:, :, None, None]
    is_other = (senses.items == OTHER)[:, None]
    counts, grades = senses.counts[:, None], senses.titles[:, None]
    alias_links, anchor_links = (is_candidate * counts).sum(3), counts.sum(3)
    by_kind = {
        "log alias links": np.log1p(alias_links),
        "commonness": alias_links / (anchor_links + 0.5),
        "title grade": (is_candidate * grades).sum(3),
        "listed": is_candidate.any(3),
        "log anchor links": np.log1p(anchor_links),
        "log other links": np.log1p((is_other * counts).sum(3)),
        "other title grade": (is_other * grades).sum(3),
        "senses": (senses.items > OTHER).sum(2)[:, None],
    }
    return {
        f"{name}, {kind}": values[..., nth] for name, values in by_kind.items() for nth, kind in enumerate(KEY_KINDS)
    }


def _similarity_features(
    articles: Articles, queries: Queries, anchors: Sequence[str], items: np.ndarray, titles: np.ndarray
) -> dict[str, np.ndarray]:
    """Return how like each span is to each candidate. Only a concept has a vector, a description and several names."""
    concepts = articles.indices_of(items)
    rows, is_concept = concepts.clip(min=0), concepts >= 0
    vectors = queries.vectors
    cosines = articles.search.scores(vectors, send(rows, vectors.device)).cpu().numpy()
    spellings = np.array(list(map(spelling, anchors)), object)
    ratios = _spelling_similarities(articles, rows, spellings)
    if (is_plain := ~is_concept & (items >= 0)).any():
        names = [spelling(unqualified(title)) for title in titles[is_plain]]
        ratios[is_plain] = process.cpdist(spellings[is_plain.nonzero()[0]].tolist(), names, scorer=fuzz.ratio) / 100
    features = {"is concept": is_concept}
    similarities = cosines, _description_overlaps(articles, rows, queries.words), ratios
    for name, values, known in zip(SIMILARITIES, similarities, (is_concept, is_concept, items >= 0), strict=True):
        best = np.where(known, values, -1).max(1, keepdims=True)
        features |= {name: values * known, f"{name} gap": (values - best) * known, f"best {name}": best}
    return features


def _description_overlaps(articles: Articles, rows: np.ndarray, words: np.ndarray) -> np.ndarray:
    """Return the Bhattacharyya coefficient of each span's description with that of each of its candidates."""
    described = articles.described(rows.ravel())
    tokens = described.indices[:, :COMPARED_TOKENS].reshape(*rows.shape, -1)
    probabilities = described.probabilities[:, :COMPARED_TOKENS].reshape(*rows.shape, -1)
    return np.sqrt(words[np.arange(len(words))[:, None, None], tokens] * probabilities).sum(2)


def _spelling_similarities(articles: Articles, rows: np.ndarray, spellings: np.ndarray) -> np.ndarray:
    """Return, from 0 to 1, how like each anchor is to the closest name of each of its candidates."""
    names = articles.names.take(rows.ravel())
    of_name = spellings[names.value_parent_indices().to_numpy() // CANDIDATES].tolist()
    ratios = process.cpdist(of_name, names.flatten().to_numpy(zero_copy_only=False).tolist(), scorer=fuzz.ratio)
    return np.maximum.reduceat(ratios, names.offsets.to_numpy()[:-1]).reshape(rows.shape) / 100


def _article_features(articles: Articles, queries: Queries, items: np.ndarray) -> dict[str, np.ndarray]:
    """Return how well known each candidate is, and how well the pages that link to it fit the span's own text."""
    concepts = articles.indices_of(items)
    links = np.where(concepts >= 0, articles.links[concepts], articles.indexed("links", items))
    topics = articles.indexed("topics", items).astype(np.float32) / TOPIC_SCALE
    cosines = np.einsum("scd,std->tsc", topics, queries.topics)
    return {
        "log article links": np.log1p(links),
        "wikis": articles.indexed("wikis", items),
        "is name": articles.are_names(items),
        "has topic": topics.any(2),
        "has document": queries.topics[:, TOPICS.index("document topic")].any(1, keepdims=True),
        **dict(zip(TOPICS, cosines, strict=True)),
    }


def _title_features(mentions: Sequence[Mention], titles: np.ndarray) -> dict[str, np.ndarray]:
    """Return how many words each candidate's title adds to the anchor, and their share that stands near the mention."""
    added, nearby = np.zeros((2, *titles.shape), np.float32)
    for row, (text, start, end) in enumerate(mentions):
        anchor, around = _stems(text[start:end]), _stems(text[max(start - NEARBY, 0) : end + NEARBY])
        extras = [_title_stems(title) - anchor for title in titles[row]]
        added[row] = list(map(len, extras))
        nearby[row] = [len(extra & around) for extra in extras]
    return {"title's added words": added.clip(max=3), "added words nearby": nearby / added.clip(min=1)}


def _word_features(top_words: Sequence[set[str]], titles: np.ndarray) -> dict[str, np.ndarray]:
    """Return whether the span's own words hold each title, its last word and its qualifier, as in Crane (bird)."""
    features = np.array(
        [
            [[part in words for part in _title_parts(title)] for title in row]
            for words, row in zip(top_words, titles, strict=True)
        ]
    )
    is_qualified = np.array([[title.endswith(")") for title in row] for row in titles])
    return dict(zip(TITLE_PARTS, [*features.transpose(2, 0, 1), is_qualified], strict=True))


@lru_cache(1 << 14)
def _title_parts(title: str) -> tuple[str, str, str]:
    name = unqualified(title).lower()
    return name, name.rpartition(" ")[2], title[len(name) :].lower().strip(" ()").rpartition(" ")[2]


def _stems(text: str) -> frozenset[tuple[str, str]]:
    return frozenset(_STEM.findall(unicodedata.normalize("NFC", text).lower()))


_title_stems = lru_cache(1 << 14)(_stems)


def doubts(evidence: np.ndarray) -> torch.Tensor:
    """Return what to take from the logit of a candidate for a plain word, when its title does not fit the description.

    Editors link only the words that have an article, so the linker cannot learn that oublié is no wafer.
    """
    _, has_head, has_qualifier, is_qualified = (column(evidence, name) > 0 for name in TITLE_PARTS)
    is_unfit = np.where(is_qualified, ~has_qualifier, ~has_head)
    is_unchecked = (column(evidence, "is concept") == 0) & (column(evidence, "several words") == 0)
    return torch.from_numpy(DOUBT * (is_unfit & is_unchecked & (column(evidence, "name") < 0))).float()


def link_logits(scores: torch.Tensor, candidates: np.ndarray) -> torch.Tensor:
    """Return the candidates' scores, with a last column of zeros for naming no article."""
    return torch.nn.functional.pad(scores.masked_fill(torch.from_numpy(candidates < 0), ABSENT_LOGIT), (0, 1))
