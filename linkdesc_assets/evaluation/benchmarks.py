"""Scores on public benchmarks, for a model and for the baselines."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from scipy import sparse
from xxhash import xxh3_64_intdigest

from linkdesc_assets.evaluation.benchmark_files import Linking, Pairs, Senses
from linkdesc_assets.evaluation.figures import Figure, figure
from linkdesc_assets.inference.comparing import Meanings
from linkdesc_assets.inference.describer import Describer
from linkdesc_assets.inference.results import Described
from linkdesc_assets.inference.senses import group
from linkdesc_assets.runtime.progress import progress
from linkdesc_assets.text.spans import Marked, Mention
from linkdesc_assets.training.metrics import adjusted_rand_index, best_threshold

SENTENCES_A_SENSE = 15
Subsets = Mapping[str, Pairs | Senses | Linking]


def score_model(describer: Describer, benchmark: str, subsets: Subsets, system: str = "model") -> list[Figure]:
    """The scores of the calls that users make: `compare` with its stored threshold, `senses` and `describe`."""
    figures = []
    for name, subset in progress(subsets.items(), desc=benchmark, unit=" sets"):
        for measure, values, *rest in _outcomes(describer, subset):
            figures += figure(f"{benchmark} {measure}", name, system, values, *rest)
    return figures


def _outcomes(describer: Describer, subset: Pairs | Senses | Linking) -> Iterator[tuple[Any, ...]]:
    if isinstance(subset, Pairs):
        said = [result["same"] for result in describer.compare(subset.first, subset.second)]
        yield "accuracy", np.equal(said, subset.same)
    elif isinstance(subset, Senses):
        words = [(describer.read(mentions), mentions, gold) for mentions, gold in sense_samples(subset)]
        given = [adjusted_rand_index(gold, describer.group(read, own, len(set(gold)))) for read, own, gold in words]
        yield "ARI, senses given", np.array(given)
        chosen = [adjusted_rand_index(gold, describer.group(read, own, None)) for read, own, gold in words]
        yield "ARI, senses chosen", np.array(chosen)
    else:
        yield from _linking(describer, subset)


def _linking(describer: Describer, subset: Linking) -> Iterator[tuple[Any, ...]]:
    """Recall is over the links to articles that the model knows, and their share of all links stands beside it."""
    texts = [document.text for document in subset.documents]
    gold = {
        (number, start, end): titles for number, one in enumerate(subset.documents) for start, end, titles in one.links
    }
    marked = describer.describe(texts, [[link[:2] for link in one.links] for one in subset.documents], words=1)
    found = list(describer.describe_stream([Marked(text, []) for text in texts], words=1))

    def titles(results: Sequence[Any]) -> dict[tuple[int, int, int], str]:
        mentions: list[tuple[int, Described]] = [
            (n, one) for n, result in enumerate(results) for one in result["mentions"]
        ]
        return {
            (number, one["start"], one["end"]): one["article"]["title"] for number, one in mentions if one["article"]
        }

    known = set(describer.link_model.articles.titles)
    documents, reachable = np.array([key[0] for key in gold]), np.array([bool(own & known) for own in gold.values()])
    yield "share of links to known articles", reachable, None, documents
    given = {key: title for key, title in titles(marked).items() if key in gold}
    for how, named in (("spans given", given), ("spans found", titles(found))):
        right = np.array([title in gold.get(key, ()) for key, title in named.items()])
        yield f"precision, {how}", right, None, np.array([key[0] for key in named])
        yield f"recall, {how}", np.array([named.get(key) in own for key, own in gold.items()]), reachable, documents


def sense_samples(subset: Senses) -> Iterator[tuple[list[Mention], list[str]]]:
    """For each word, a sample of each sense's sentences, chosen and ordered by hash."""
    for examples in subset.words.values():
        counts: dict[str, int] = {}
        kept = []
        for mention, sense in sorted(examples, key=lambda example: xxh3_64_intdigest(repr(tuple(example[0])).encode())):
            counts[sense] = counts.get(sense, 0) + 1
            if counts[sense] <= SENTENCES_A_SENSE:
                kept.append((mention, sense))
        yield [mention for mention, _ in kept], [sense for _, sense in kept]


def score_vectors(
    embed: Callable[[list[Mention]], Sequence[Any]], benchmark: str, subsets: Subsets, system: str
) -> list[Figure]:
    """A baseline's scores. `embed` gives one or more matrices of unit rows.

    The best matrix and the best threshold are picked on each subset itself, which flatters the baseline.
    """
    figures = []
    for name, subset in subsets.items():
        if isinstance(subset, Pairs):
            same, outcomes = np.array(subset.same), []
            for vectors in embed(subset.first + subset.second):
                similarities = (vectors[: len(same)] * vectors[len(same) :]).sum(1)
                outcomes.append((similarities >= best_threshold(similarities, same)) == same)
            figures += figure(f"{benchmark} accuracy", name, system, max(outcomes, key=np.sum))
        elif isinstance(subset, Senses):
            words = list(sense_samples(subset))
            bounds = np.cumsum([0, *(len(gold) for _, gold in words)])
            scores = [
                [_grouped(vectors[bounds[word] : bounds[word + 1]], gold) for word, (_, gold) in enumerate(words)]
                for vectors in embed([mention for mentions, _ in words for mention in mentions])
            ]
            figures += figure(f"{benchmark} ARI, senses given", name, system, np.array(max(scores, key=sum)))
    return figures


def _grouped(vectors: Any, gold: list[str]) -> float:
    points = vectors[:, np.unique(vectors.indices)].toarray() if sparse.issparse(vectors) else vectors
    return adjusted_rand_index(gold, group(points, Meanings.of(points, ["word"] * len(gold)), 0, len(set(gold))))
