"""Adding articles to a model from their names and a few marked sentences, with no training."""

import math
from collections.abc import Iterator, Sequence
from itertools import accumulate, pairwise
from typing import Any

import numpy as np
import pyarrow as pa
import torch
from xxhash import xxh3_64_intdigest

from linkdesc_assets.inference.added import AddedConcept
from linkdesc_assets.inference.aliases import EXACT_TITLE, keyed, merge_aliases
from linkdesc_assets.inference.articles import FIRST_LOCAL_ITEM, NAMES, Articles
from linkdesc_assets.inference.keys import NO_KEY, folded_key, spelling, trimmed, trimmed_key, unqualified
from linkdesc_assets.inference.link_model import LinkModel, head_words
from linkdesc_assets.inference.reading import pool
from linkdesc_assets.inference.wording import top_indices
from linkdesc_assets.runtime.chunking import chunked
from linkdesc_assets.runtime.progress import progress
from linkdesc_assets.store.schemas import ALIASES, ARTICLES
from linkdesc_assets.text.spans import Marked, to_marked
from linkdesc_assets.text.words import plain

LEAST_LINKS = 5  # that an added name counts as having
CONCEPTS_AT_ONCE = 128
KIND_FRAME = "We talked about {} today."
FRAMES: dict[str | None, list[str]] = {
    "organization": ["{} announced its results.", "They signed a contract with the firm {}."],
    "person": ["{} said she agreed.", "They sent a letter to {} and his wife."],
}


def with_concepts(model: LinkModel, concepts: Sequence[AddedConcept]) -> Articles:
    """Return the model's articles and these. A known concept keeps its description, and learns the sentences too."""
    articles = model.articles
    by_title = dict(zip(articles.titles, articles.items.tolist(), strict=True))
    added: dict[int, tuple[dict[str, Any], torch.Tensor]] = {}
    anchors: list[dict[str, Any]] = []
    typical = int(np.median(articles.links)), articles.descriptions.indices.shape[1]
    for batch in chunked(progress(concepts, desc="adding", unit=" concepts"), CONCEPTS_AT_ONCE):
        texts = list(map(_texts, batch, _kinds(model, batch), strict=True))
        states = pool(model.student, [text.visible() for own in texts for text in own], contexts=False).states
        bounds = pairwise(accumulate(map(len, texts), initial=0))
        for concept, own, (first, last) in zip(batch, texts, bounds, strict=True):
            item = _item(concept, by_title)
            marked = [text.mentions()[0].anchor for text in own]
            names = list(dict.fromkeys([_name(concept), *marked, *concept.aliases, concept.title]))
            row, vector = _article(model, item, concept.title, states[first:last], *typical)
            spellings = list(dict.fromkeys([*map(spelling, names), *row["names"]]))[:NAMES]
            added[item] = row | {"names": spellings, "id": concept.id or row.get("id")}, vector
            anchors += _anchors(model, item, names)
    kept = ~np.isin(articles.items, list(added))
    rows, vectors = zip(*added.values(), strict=True)
    parts = articles.table.filter(pa.array(kept)), pa.Table.from_pylist(rows, ARTICLES)
    table = pa.concat_tables(parts, promote_options="default")
    order = np.argsort(table["item"].to_numpy())
    matrix = torch.cat([articles.vectors[torch.from_numpy(kept)].float(), torch.stack(vectors)])
    trimmed_rows = [row | {"key": trimmed_key(trimmed(plain(row["anchor"])).split())} for row in anchors]
    trimmed_table = pa.Table.from_pylist([row for row in trimmed_rows if row["key"] != NO_KEY], ALIASES)
    aliases = merge_aliases([articles.aliases, keyed(pa.Table.from_pylist(anchors)), trimmed_table])
    return Articles(table.take(order), matrix[order], aliases, articles.index)


def _name(concept: AddedConcept) -> str:
    return unqualified(concept.title)


def _item(concept: AddedConcept, by_title: dict[str, int]) -> int:
    """Return the concept's item. One with an id is the user's own, even if an article has its title."""
    if concept.id and not concept.item:
        return FIRST_LOCAL_ITEM + xxh3_64_intdigest(concept.id.encode(), seed=1) // 4
    return (
        concept.item or by_title.get(concept.title) or FIRST_LOCAL_ITEM + xxh3_64_intdigest(concept.title.encode()) // 4
    )


def _kinds(model: LinkModel, concepts: Sequence[AddedConcept]) -> list[str | None]:
    states = pool(model.student, [_framed(KIND_FRAME, _name(concept)).visible() for concept in concepts], False).states
    return model.wording.kinds(head_words(model.student, states))


def _texts(concept: AddedConcept, kind: str | None) -> list[Marked]:
    """Return the concept's sentences, or else its names in sentences that suit a person or a firm."""
    if concept.sentences:
        return list(map(to_marked, concept.sentences))
    frames = [KIND_FRAME] if concept.title.islower() else FRAMES.get(kind, FRAMES["organization"])
    shortest = min(concept.aliases or [_name(concept)], key=len)
    return [_framed(frames[0], _name(concept)), *(_framed(frame, shortest) for frame in frames)]


def _framed(frame: str, name: str) -> Marked:
    return Marked(frame.format(name), [(start := frame.index("{}"), start + len(name))])


@torch.inference_mode()
def _article(
    model: LinkModel, item: int, title: str, states: np.ndarray, links: int, width: int
) -> tuple[dict[str, Any], torch.Tensor]:
    """Return the article's row in the table, and its vector. A new one has so many `links`, and `width` words."""
    articles = model.articles
    vector = model.student.heads.vectors(torch.from_numpy(states).to(articles.vectors.device)).mean(0)
    items = np.array([item])
    if (position := articles.indices_of(items)[0]) >= 0:
        row = articles.table.slice(position, 1).to_pylist()[0] | ({"title": title} if item >= FIRST_LOCAL_ITEM else {})
        vector += articles.vectors[position]
    else:
        words = head_words(model.student, states).mean(0, keepdims=True)
        [top] = top_indices(words, width)
        title = articles.titles_of(items)[0] or title
        row = {"item": item, "title": title, "links": links, "names": [], "indices": top, "mean": words[0, top]}
    return row, torch.nn.functional.normalize(vector, dim=0)


def _anchors(model: LinkModel, item: int, names: list[str]) -> Iterator[dict[str, Any]]:
    """Yield rows for `keyed`. A name starts level with its commonest known sense, so that context decides."""
    senses = model.articles.senses(np.array(list(map(folded_key, names)), np.uint64))
    counts = senses.counts.max(1).clip(min=LEAST_LINKS)
    languages = model.calibration.languages
    for index, (name, count) in enumerate(zip(names, counts.tolist(), strict=True)):
        title = EXACT_TITLE if index == 0 else 0
        for language in languages:
            share = math.ceil(count / len(languages))
            yield {"anchor": name, "language": language, "item": item, "count": share, "title": title}
