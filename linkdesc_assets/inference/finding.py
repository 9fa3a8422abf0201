"""Finding mentions in a text with no marks: names that the tagger or the aliases know, and terms that read as links."""

from collections.abc import Callable, Iterator, Sequence
from itertools import accumulate
from typing import NamedTuple

import numpy as np
import regex

from linkdesc_assets.inference.articles import Articles
from linkdesc_assets.inference.keys import folded_key, plain_key
from linkdesc_assets.inference.names import Tagger, completed
from linkdesc_assets.text.spans import Marked
from linkdesc_assets.text.visible import Span
from linkdesc_assets.text.words import is_caseless, plain_word, word_spans

# An alias is looked for in runs of up to MOST_WORDS, and in longer ones that have few characters, as Chinese has.
MOST_WORDS, MOST_CHARACTERS = 8, 24
PUNCTUATION = 0.25  # of a word, that a mark counts as
KNOWN_BONUS = 2.0  # to the tagger's logit for a name among the aliases
SURE = 2.0  # a logit from which the tagger's name stands, though an alias is part of it
_PREFIX = regex.compile(r"([وف]?)([بكل]?)(?=\p{Arabic}{3})|(ו?)([בכלמשה]?)(?=\p{Hebrew}{3})")  # "and", "in", "to"
_SECOND_SYLLABLE = regex.compile(r"(?<=\p{Hangul})\p{Hangul}")
_IDEOGRAPH = regex.compile(r"\p{Han}")


class Known(NamedTuple):
    """This is an alias in a text, with the run of words that holds it and the item that it has named most."""

    span: Span
    run: range
    item: int


class Found(NamedTuple):
    """Holds the spans of a text's names, and of the terms that may be mentions. Only terms can overlap."""

    names: list[Span]
    terms: list[Span]


class SpanShape(NamedTuple):
    """These are the finder's features that need no model, in the order of their columns."""

    nested: bool  # in a longer possible mention
    capitalized: bool
    starts_text: bool
    numeric: bool
    several_words: bool


OWN_FEATURES = len(SpanShape._fields) + 2  # that `finder_features` puts after the vector and the evidence


def known_aliases(words: Marked, articles: Articles) -> list[Known]:
    """Return every run of the text's words that has named an article, in order. They can overlap."""
    text, spans = words
    forms = [plain_word(text[start:end]) for start, end in spans]
    counts = list(accumulate(1 if text[start].isalnum() else PUNCTUATION for start, _ in spans))
    runs, keys = [], []
    for first, (word_start, word_end) in enumerate(spans):
        if not text[word_start].isalnum() or _SECOND_SYLLABLE.match(text, word_start):
            continue
        prefix = _PREFIX.match(text, word_start, word_end)
        for start in (
            sorted({word_start, prefix.end(1 if prefix[1] is not None else 3), prefix.end()})
            if prefix
            else [word_start]
        ):
            name = plain_word(text[start:word_end])
            for last in range(first, len(spans)):
                end = spans[last][1]
                if counts[last] - counts[first] >= MOST_WORDS and end - start > MOST_CHARACTERS:
                    break
                if last > first:
                    if not forms[last]:
                        continue
                    name = f"{name} {forms[last]}"
                if end - start > 1 or _IDEOGRAPH.match(text, start):
                    runs.append((start, end, first, last + 1))
                    keys.append(plain_key(name) if articles.index else folded_key(text[start:end]))
    items = articles.commonest(np.array(keys, np.uint64))
    found = ((runs[row], int(items[row])) for row in np.flatnonzero(items > 0))
    return [Known((start, end), range(first, after), item) for (start, end, first, after), item in found]


def find(
    text: str,
    stretch: Span,
    vectors_of: Callable[[Sequence[Span]], np.ndarray],
    articles: Articles,
    tagger: Tagger | None,
) -> Found:
    """Return the names and terms in a stretch of the text. With no tagger, every alias is a term."""
    words = Marked(text, word_spans(text, *stretch))
    known = known_aliases(words, articles)
    if not (tagger and words.spans):
        return Found([], [alias.span for alias in known])
    items = np.array([alias.item for alias in known], np.int64)
    is_name, is_concept = articles.are_names(items), articles.indices_of(items) >= 0
    runs, logits = tagger.tag(words, vectors_of(words.spans))
    names = _reconciled(words, runs, logits, [known[row] for row in np.flatnonzero(is_name)])
    taken = {word for run in names.values() for word in run}
    terms = (known[row] for row in np.flatnonzero(is_concept & ~is_name))
    return Found(completed(text, names), [alias.span for alias in terms if taken.isdisjoint(alias.run)])


def _reconciled(words: Marked, runs: list[range], logits: np.ndarray, known: list[Known]) -> dict[Span, range]:
    """Return the tagger's names, mended and added to by the known ones. Of those, longer ones go first."""
    text, spans = words
    tagged = {word: run for run in runs for word in run}
    names: dict[Span, range] = {}
    taken = set[int]()
    for span, run, _ in sorted(known, key=lambda alias: alias.span[0] - alias.span[1]):
        touched = {tagged[word] for word in run if word in tagged}
        longer = [other for other in touched if other.start < run.start or other.stop > run.stop]
        anchor = text[slice(*span)]
        before = (text[spans[other.start][0] : span[0]] for other in longer)
        outside = "".join([*before, *(text[span[1] : spans[other[-1]][1]] for other in longer)])
        stands = " " in outside and min(logits[other].min() for other in longer) > SURE
        edges = logits[[word for word in run if text[spans[word][0]].isalnum()]][[0, -1]]
        # With no capitals the tagger is weak at boundaries, and in some scripts a particle is joined to the name.
        if is_caseless(anchor):
            is_accepted = any(map(str.isalpha, anchor)) and not stands and (len(anchor) > 1 or bool(touched))
        elif anchor.islower():
            is_accepted = edges.min() > 0 and not stands and outside == outside.lower()
        else:
            is_accepted = edges.min() + KNOWN_BONUS > 0 and not longer
        if is_accepted and taken.isdisjoint(run):
            names[span] = run
            taken.update(run)
    rest = {(spans[run.start][0], spans[run[-1]][1]): run for run in runs if taken.isdisjoint(run)}
    return names | rest


def finder_features(
    texts: Sequence[Marked], vectors: np.ndarray, evidence: np.ndarray, probabilities: np.ndarray
) -> np.ndarray:
    """Return a row of features for each span. Stored finders depend on the order of the columns.

    `evidence` and `probabilities` are the features and the probability of each span's best article.
    """
    shapes = np.array([shape for text in texts for shape in _shapes(text)], np.float32)
    shapes = shapes.reshape(len(vectors), len(SpanShape._fields))
    log_probabilities = np.log(probabilities + 1e-3)
    return np.hstack([vectors, evidence, shapes, log_probabilities[:, None], probabilities[:, None]], dtype=np.float32)


def _shapes(text: Marked) -> Iterator[SpanShape]:
    longest_end = dict(text.spans)  # they are in order, so the last from each start is the longest
    covered_to = 0  # the furthest end of the spans that start earlier
    last_start = 0
    for start, end in text.spans:
        if start != last_start:
            covered_to = max(covered_to, longest_end.get(last_start, 0))
            last_start = start
        anchor = text.text[start:end]
        yield SpanShape(
            nested=end <= covered_to or end < longest_end[start],
            capitalized=anchor[0].isupper(),
            starts_text=start == 0,
            numeric=anchor.isdigit(),
            several_words=" " in anchor,
        )


def choose(texts: Sequence[Marked], scores: np.ndarray, thresholds: Sequence[float]) -> np.ndarray:
    """Return the indices, among all the texts' spans, of those that pass and overlap no better one.

    Each of the thresholds is tried in turn, until a text has a mention.
    """
    chosen = []
    first = 0
    for text in texts:
        taken = np.zeros(len(text.text), bool)
        own = scores[first : first + len(text.spans)]
        threshold = next((threshold for threshold in thresholds if (own >= threshold).any()), np.inf)
        for index in np.argsort(-own, kind="stable"):
            start, end = text.spans[index]
            if own[index] >= threshold and not taken[start:end].any():
                taken[start:end] = True
                chosen.append(first + index)
        first += len(text.spans)
    return np.array(sorted(chosen), int)
