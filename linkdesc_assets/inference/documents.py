"""Reading whole texts with a model: the spans that are given, or the mentions that it finds."""

from collections.abc import Iterable, Sequence
from functools import partial
from itertools import accumulate, chain, compress, pairwise

import numpy as np

from linkdesc_assets.inference.articles import FIRST_LOCAL_ITEM
from linkdesc_assets.inference.coreference import Name, follows, full_names, may_refer, repeats
from linkdesc_assets.inference.finding import choose, find, finder_features
from linkdesc_assets.inference.link_model import SPANS_AT_ONCE, EncodedSpans, LinkModel
from linkdesc_assets.inference.reading import Pooled, chunks, pool, scan
from linkdesc_assets.text.spans import Marked, Mention

LEAST_TERM_SCORE = 0.02  # in a text that has no other mention


def read(model: LinkModel, texts: Iterable[Marked], language: str = "", contexts: bool = True) -> EncodedSpans:
    """Return the texts' spans, encoded. There must be one or more. A short form gets the row of its full name."""
    shown = (text.visible() for text in texts if text.spans)
    return EncodedSpans.join(_read(model, chunk, language, contexts) for chunk in chunks(shown))


def _read(model: LinkModel, texts: list[Marked], language: str, contexts: bool) -> EncodedSpans:
    tagger = model.calibration.tagger
    numbers = list(range(len(texts)))
    if searched := {number for number in numbers if tagger and may_refer(texts[number])}:
        pooled, is_name = scan(model.student, texts, searched, partial(find, articles=model.articles, tagger=tagger))
        pooled = _only_unmarked_names(pooled, is_name)
        numbers *= 2
    else:
        pooled = pool(model.student, texts, contexts or bool(model.articles.index))
    encoded = model.with_candidates(pooled, [language] * len(numbers), numbers)
    antecedents = _antecedents(model, pooled.texts, numbers, encoded, encoded.name_logits > 0)
    return encoded.take(antecedents[: sum(len(text.spans) for text in texts)])


def _only_unmarked_names(pooled: Pooled, is_name: np.ndarray) -> Pooled:
    """Return a scan's given spans, and of those that it found the names that are not among them."""
    half = len(pooled.texts) // 2
    given, kept, flags = pooled.texts[:half], [], iter(is_name.tolist())
    rows = [True] * (len(pooled.states) - len(is_name))
    for marked, found in zip(given, pooled.texts[half:], strict=True):
        spans = set(marked.spans)
        keep = [next(flags) and span not in spans for span in found.spans]
        kept.append(Marked(found.text, [span for span, wanted in zip(found.spans, keep, strict=True) if wanted]))
        rows += keep
    return Pooled([*given, *kept], pooled.states[rows], pooled.contexts[rows])


def find_mentions(
    model: LinkModel, texts: Sequence[str], language: str = ""
) -> tuple[list[Marked], EncodedSpans | None]:
    """Return each of some visible texts with its mentions, and those encoded, or None if there are none."""
    tagger = model.calibration.tagger
    numbers = range(len(texts))
    bare = [Marked(text, []) for text in texts]
    pooled, is_name = scan(model.student, bare, numbers, partial(find, articles=model.articles, tagger=tagger))
    if not len(is_name):
        return bare, None
    possible = pooled.texts[len(texts) :]
    encoded = model.with_candidates(pooled._replace(texts=possible), [language] * len(texts), numbers)
    thresholds = [model.calibration.find_threshold, *[LEAST_TERM_SCORE] * bool(tagger)]
    scores = term_scores(model, possible, encoded)
    names = _names(model, encoded, np.flatnonzero(is_name).tolist())
    scores[list(names)] = [name.is_linked or name.kind != "time" for name in names.values()]  # Montag is no name
    rows = choose(possible, scores, thresholds)
    is_kept = np.isin(np.arange(len(is_name)), rows)
    bounds = pairwise(accumulate((len(text.spans) for text in possible), initial=0))
    found = [
        Marked(text.text, list(compress(text.spans, is_kept[first:last])))
        for text, (first, last) in zip(possible, bounds, strict=True)
    ]
    encoded = encoded.take(rows)
    return found, encoded.take(_antecedents(model, found, numbers, encoded, is_name[rows])) if len(rows) else None


def term_scores(model: LinkModel, possible: Sequence[Marked], encoded: EncodedSpans) -> np.ndarray:
    """Return how much each span reads like a link. One that names no article scores 0, and a user's own entity 1."""
    links = model.links(encoded)
    features = finder_features(possible, encoded.vectors, links.evidence, links.probabilities)
    scores = model.calibration.finder(features).sigmoid().numpy()
    if model.calibration.tagger:
        is_number = np.array([mention.anchor.isdigit() for text in possible for mention in text.mentions()])
        scores = np.where(links.items >= FIRST_LOCAL_ITEM, 1, scores * ~is_number)
    return scores * links.named


def _antecedents(
    model: LinkModel, texts: Sequence[Marked], documents: Sequence[int], encoded: EncodedSpans, is_name: np.ndarray
) -> np.ndarray:
    """Return the row of each span's full name, or else its own."""
    antecedents = np.arange(len(is_name))
    mentions: list[Mention] = []
    names_in: dict[int, list[int]] = {}
    for text, document in zip(texts, documents, strict=True):
        for mention in text.mentions():
            if is_name[len(mentions)]:
                names_in.setdefault(document, []).append(len(mentions))
            mentions.append(mention)
    choices = {
        rows[short]: [(rows[full], relation) for full, relation in fulls]
        for rows in names_in.values()
        if len(rows) > 1
        for short, fulls in full_names([mentions[row] for row in rows]).items()
    }
    groups = [
        [rows[nth] for nth in group] for rows in names_in.values() for group in repeats([mentions[row] for row in rows])
    ]
    fulls = (full for fulls in choices.values() for full, _ in fulls)
    names = _names(model, encoded, sorted({*choices, *fulls, *chain(*groups)}))
    for group in groups:  # a name that is unclear in one place is taken from where it is clearest
        best = max(group, key=lambda row: (names[row].is_linked, names[row].score))
        unclear = [row for row in group if not names[row].is_linked and names[row].kind == names[best].kind]
        antecedents[unclear] = best if names[best].is_linked else unclear
    longest_first = sorted(choices, key=lambda row: mentions[row].start - mentions[row].end)  # those may follow too
    for short in longest_first:
        for full, relation in choices[short]:
            gap = mentions[short].start - mentions[full].end
            if follows(names[antecedents.item(short)], names[antecedents.item(full)], relation, gap):
                antecedents[short] = antecedents[full]
                break
    return antecedents


def _names(model: LinkModel, encoded: EncodedSpans, rows: list[int]) -> dict[int, Name]:
    names: list[Name] = []
    for start in range(0, len(rows), SPANS_AT_ONCE):
        part = encoded.take(np.array(rows[start : start + SPANS_AT_ONCE]))
        links = model.links(part)
        kinds = model.wording.kinds(model.descriptions(part, links))
        is_linked = links.named & model.articles.are_names(links.items)
        is_added = is_linked & (links.items >= FIRST_LOCAL_ITEM)
        names += map(Name, kinds, links.probabilities.tolist(), is_linked.tolist(), is_added.tolist(), strict=True)
    return dict(zip(rows, names, strict=True))
