"""Fitting a trained student's scorers and thresholds on validation rows."""

import random
from collections.abc import Sequence
from itertools import chain

import numpy as np
import pyarrow as pa
import torch
from torch.nn import functional

from linkdesc_assets.corpus.examples import NO_ITEM, Row, items_of, languages_of, mentions_of
from linkdesc_assets.errors import LinkdescError
from linkdesc_assets.inference.aliases import OTHER
from linkdesc_assets.inference.articles import Articles
from linkdesc_assets.inference.calibration import Calibration
from linkdesc_assets.inference.comparing import NOT_A_NAME, Meanings
from linkdesc_assets.inference.features import FEATURES, TOPICS
from linkdesc_assets.inference.finding import OWN_FEATURES, finder_features, known_aliases
from linkdesc_assets.inference.keys import plain_key
from linkdesc_assets.inference.link_model import EncodedSpans, LinkModel
from linkdesc_assets.inference.linking import CANDIDATES, link_logits
from linkdesc_assets.inference.names import name_features
from linkdesc_assets.inference.reading import Pooled, pool
from linkdesc_assets.inference.scorer import Scorer
from linkdesc_assets.model.heads import floored
from linkdesc_assets.model.student import Student
from linkdesc_assets.runtime.progress import progress
from linkdesc_assets.text.spans import Marked
from linkdesc_assets.text.visible import Span
from linkdesc_assets.text.words import plain
from linkdesc_assets.training.metrics import best_threshold
from linkdesc_assets.training.name_labels import Labeller, Labels
from linkdesc_assets.training.tagging import fit_binary, fit_tagger

PRECISION = 0.92  # of the articles named for links that have an item
SWAPPED_SHARE = 0.02
WITHHELD_SHARE = 0.4  # of the links to an article that no training page links. It falls as the article's links grow
AMBIGUOUS_SHARE = 0.05  # the same, at least, of links whose anchor has other senses
WORD_SHARE = 0.12  # and of links that are no names: most words that users mark have no article
TAGGED_ROWS = 3500  # at most, whose words and terms are learned from too
LOWERED_EVERY = 12  # of those, one in so many is also read in small letters, as posts often are
DOCUMENT_ROWS = (1, 1, 1, 2, 4, 8, 16)  # a page's rows are read as documents of these sizes
ROWS_AT_ONCE = 500
PAIRS_A_KEY = 6
LINKER_WIDTH, LINKER_DECAY = 32, 0.5
TERM_THRESHOLD = 0.6  # a term is a mention when an editor would most likely link it


def calibrate(
    student: Student, articles: Articles, vocabulary: pa.Table, rows: Sequence[Row]
) -> tuple[LinkModel, EncodedSpans]:
    """Return the whole model, and the rows' links as it encodes them. Each row is encoded once."""
    student.tokens.calms_capitals = True
    items = items_of(rows)
    labeller = Labeller(rows, set(items[articles.are_indexed(items) & articles.are_names(items)].tolist()))
    labels = {number: labeller.label(rows[number]) for number in range(0, len(rows), -(-len(rows) // TAGGED_ROWS))}
    links, terms, tagged = _encode(student, articles, rows, labels)
    lowered = [
        number for number in list(labels)[::LOWERED_EVERY] if len(rows[number].text.lower()) == len(rows[number].text)
    ]
    if lowered:
        texts = [Marked(rows[number].text.lower(), [*rows[number].spans, *labels[number].words]) for number in lowered]
        tagged.append(_name_features(student, texts, pool(student, texts, contexts=False).states))

    contexts = torch.from_numpy(links.contexts)
    calibration = Calibration(
        linker=Scorer(1, 0),
        finder=Scorer(1, 0),
        context=torch.stack([contexts.mean(0), floored(contexts.std(0, correction=0))]),
        languages=sorted({row.language for row in rows}),
        tagger=fit_tagger(np.concatenate(tagged), [labels[number] for number in chain(labels, lowered)]),
        find_threshold=TERM_THRESHOLD,
    )
    del tagged
    model = LinkModel(student, articles, calibration, vocabulary)
    hints, documents = _hints([row.language for row in rows]), _documents(rows)
    calibration.linker = _fit_linker(model, rows, links, documents)
    encoded = model.with_candidates(links, hints, documents)
    best = model.links(encoded)
    calibration.link_threshold = link_threshold(
        best.probabilities[items != NO_ITEM], (best.items == items)[items != NO_ITEM]
    )
    calibration.finder = _fit_finder(model, rows, terms, documents)
    meanings = model.meanings(encoded, mentions_of(rows))
    calibration.same_threshold = same_threshold(meanings._replace(names=np.full(len(items), NOT_A_NAME)), rows)
    return model, encoded


def _encode(
    student: Student, articles: Articles, rows: Sequence[Row], labels: dict[int, Labels]
) -> tuple[Pooled, Pooled, list[np.ndarray]]:
    """Return the rows' links; and of the labelled rows, the possible terms and the tagger's features."""
    terms = [Marked(row.text, _terms(articles, row, labels.get(number))) for number, row in enumerate(rows)]
    link_parts, term_parts, tagged = [], [], []
    for first in progress(range(0, len(rows), ROWS_AT_ONCE), desc="reading validation rows", unit=" batches"):
        numbers = range(first, min(first + ROWS_AT_ONCE, len(rows)))
        spans = [(rows[n].spans, labels[n].words if n in labels else [], terms[n].spans) for n in numbers]
        _, states, contexts = pool(student, [Marked(rows[n].text, list(chain(*spans[n - first]))) for n in numbers])
        roles = np.concatenate([np.repeat(["link", "word", "term"], list(map(len, parts))) for parts in spans])
        is_labelled = np.repeat([n in labels for n in numbers], [sum(map(len, parts)) for parts in spans])
        link_parts.append((states[roles == "link"], contexts[roles == "link"]))
        term_parts.append((states[roles == "term"], contexts[roles == "term"]))
        texts = [Marked(rows[n].text, [*rows[n].spans, *labels[n].words]) for n in numbers if n in labels]
        tagged.append(_name_features(student, texts, states[is_labelled & (roles != "term")]))
    links = Pooled([row.marked for row in rows], *map(np.concatenate, zip(*link_parts, strict=True)))
    return links, Pooled(terms, *map(np.concatenate, zip(*term_parts, strict=True))), tagged


def _terms(articles: Articles, row: Row, labels: Labels | None) -> list[Span]:
    known = known_aliases(Marked(row.text, labels.words), articles) if labels else []
    items = np.array([alias.item for alias in known], np.int64)
    return sorted(
        known[nth].span for nth in np.flatnonzero((articles.indices_of(items) >= 0) & ~articles.are_names(items))
    )


@torch.inference_mode()
def _name_features(student: Student, texts: Sequence[Marked], states: np.ndarray) -> np.ndarray:
    return name_features(texts, student.heads.vectors(torch.from_numpy(states).to(student.device)).cpu().numpy())


def _hints(languages: Sequence[str]) -> list[str]:
    """Return the texts' language hints. Every other text goes without, as users' texts often do."""
    return [language if index % 2 else "" for index, language in enumerate(languages)]


def _documents(rows: Sequence[Row]) -> list[int]:
    """Return a document's number for each row. Users bring both lone sentences and whole stories."""
    rng, documents = random.Random(0), []
    filling: dict[tuple[str, str], tuple[int, int]] = {}  # each page's latest document, and the room left in it
    for number, row in enumerate(rows):
        document, room = filling.get((row.language, row.page), (0, 0))
        if not room:
            document, room = number, rng.choice(DOCUMENT_ROWS)
        filling[row.language, row.page] = document, room - 1
        documents.append(document)
    return documents


def _fit_linker(model: LinkModel, rows: Sequence[Row], links: Pooled, documents: list[int]) -> Scorer:
    """Return the scorer of candidates. A link with no item teaches nothing: its article may be any.

    "None" is right where the article is withheld, as the obscure ones in users' texts are missing. It is also right
    where the anchor is swapped for another: editors seldom link a familiar name to an unfamiliar article, so without
    those the anchor would decide alone.
    """
    rng, mentions, languages, items = random.Random(0), mentions_of(rows), languages_of(rows), items_of(rows)
    is_concept = model.articles.indices_of(items) >= 0
    donors: dict[str, list[int]] = {}
    for index in np.flatnonzero(is_concept).tolist():
        donors.setdefault(languages[index], []).append(index)
    hosts = [host for host in np.flatnonzero(~is_concept).tolist() if languages[host] in donors]
    hosts = rng.sample(hosts, min(round(SWAPPED_SHARE * len(mentions)), len(hosts)))
    swapped = []
    for host in hosts:
        (text, start, end) = mentions[host]
        anchor = mentions[rng.choice(donors[languages[host]])].anchor
        swapped.append(Marked(text[:start] + anchor + text[end:], [(start, start + len(anchor))]))
    hints = _hints([row.language for row in rows] + [languages[host] for host in hosts])
    if swapped:
        _, states, contexts = pool(model.student, swapped)
        links = Pooled(
            [*links.texts, *swapped], np.vstack([links.states, states]), np.vstack([links.contexts, contexts])
        )
        documents = documents + np.repeat(documents, [len(row.spans) for row in rows])[hosts].tolist()
        items = np.append(items, [0] * len(swapped))
    draws = np.random.default_rng(0).random(len(items))
    keys = [plain_key(plain(mention.anchor)) for text in links.texts for mention in text.mentions()]
    is_ambiguous = (model.articles.senses(np.array(keys, np.uint64)).items > OTHER).sum(1) > 1
    shares = np.maximum(
        WITHHELD_SHARE / np.sqrt(1 + model.articles.indexed("links", items)), AMBIGUOUS_SHARE * is_ambiguous
    )
    shares = np.maximum(shares, WORD_SHARE * ~model.articles.are_names(items))
    encoded = model.with_candidates(links, hints, documents, items * (draws < shares)).take(items != NO_ITEM)
    hits = encoded.candidates == items[items != NO_ITEM, None]
    answers = torch.from_numpy(np.where(hits.any(1), hits.argmax(1), CANDIDATES))
    # A swapped anchor gets the topics of a right link. It is to be told by its meaning: news is off any page's topic.
    if swapped and hits.any():
        topics = [FEATURES.index(name) for name in TOPICS]
        typical = np.random.default_rng(0).choice(encoded.evidence[hits][:, topics], len(swapped))
        encoded.evidence[-len(swapped) :, 0, topics] = typical

    def loss(scores: torch.Tensor, batch: np.ndarray) -> torch.Tensor:
        return functional.cross_entropy(link_logits(scores, encoded.candidates[batch]), answers[batch])

    return Scorer.fit(encoded.evidence, loss, hidden=LINKER_WIDTH, decay=LINKER_DECAY)


def link_threshold(probabilities: np.ndarray, right: np.ndarray) -> float:
    """Return the lowest probability, from 0.3 up to 0.94, at which the named articles are right often enough."""
    for threshold in np.arange(0.3, 0.95, 0.01):
        if right[probabilities >= threshold].sum() >= PRECISION * (probabilities >= threshold).sum():
            break
    return round(float(threshold), 2)


def _fit_finder(model: LinkModel, rows: Sequence[Row], terms: Pooled, documents: list[int]) -> Scorer:
    """Return the scorer of how likely an editor is to link a term."""
    linked = [span in row.spans for row, text in zip(rows, terms.texts, strict=True) for span in text.spans]
    if not linked:
        return Scorer(terms.states.shape[1] + len(FEATURES) + OWN_FEATURES, 0).requires_grad_(False)
    encoded = model.with_candidates(terms, _hints([row.language for row in rows]), documents)
    links = model.links(encoded)
    features = finder_features(terms.texts, encoded.vectors, links.evidence, links.probabilities)
    return fit_binary(features, np.array(linked), hidden=0, decay=1.0)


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
