"""Adding articles to a model from a few marked sentences, with no training."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import torch
from xxhash import xxh3_64_intdigest

from linkdesc_assets.inference.added import AddedConcept
from linkdesc_assets.inference.aliases import ANY_LANGUAGE, EXACT_TITLE, alias_table, merge_aliases, spelling
from linkdesc_assets.inference.articles import FIRST_LOCAL_ITEM, NAMES, Articles
from linkdesc_assets.inference.link_model import EncodedSpans, LinkModel, head_words
from linkdesc_assets.inference.wording import top_indices
from linkdesc_assets.store.schemas import ARTICLES
from linkdesc_assets.text.spans import to_marked

LEAST_LINKS = 5  # that an added name counts as having


def with_concepts(link_model: LinkModel, concepts: Sequence[AddedConcept]) -> Articles:
    """Return the model's articles and these. A known one keeps its description, and learns the sentences too."""
    articles = link_model.articles
    rows, vectors = [], []
    anchors: list[dict[str, Any]] = []
    by_title = dict(zip(articles.titles, articles.items.tolist(), strict=True))
    for concept in concepts:
        local_item = FIRST_LOCAL_ITEM + xxh3_64_intdigest(concept.title.encode()) // 4
        item = concept.item or by_title.get(concept.title) or local_item
        texts = list(map(to_marked, concept.sentences))
        marked = [mention.anchor for text in texts for mention in text.mentions()]
        names = list(dict.fromkeys([concept.title.partition(" (")[0], *marked]))
        row, vector = _article(link_model, item, concept.title, link_model.read(texts, [""] * len(texts)))
        rows.append(row | {"names": list(dict.fromkeys([*map(spelling, names), *row["names"]]))[:NAMES]})
        vectors.append(torch.nn.functional.normalize(vector, dim=0))
        anchors += _anchors(link_model, item, names)
    kept = ~np.isin(articles.items, [row["item"] for row in rows])
    table = pa.concat_tables([articles.table.filter(pa.array(kept)), pa.Table.from_pylist(rows, ARTICLES)])
    order = np.argsort(table["item"].to_numpy())
    matrix = torch.cat([articles.vectors[torch.from_numpy(kept)].float(), torch.stack(vectors)])
    aliases = merge_aliases([articles.aliases.table, alias_table(pa.Table.from_pylist(anchors))])
    return Articles(table.take(order), matrix[order], aliases)


def _article(
    link_model: LinkModel, item: int, title: str, encoded: EncodedSpans
) -> tuple[dict[str, Any], torch.Tensor]:
    """Return the article's row in the table, and its vector."""
    articles = link_model.articles
    vector = torch.from_numpy(encoded.vectors.mean(0)).to(articles.vectors.device)
    if (position := articles.indices_of(np.array([item]))[0]) >= 0:
        return articles.table.slice(position, 1).to_pylist()[0], vector + articles.vectors[position]
    words = head_words(link_model.student, encoded.states).mean(0, keepdims=True)
    [top] = top_indices(words, articles.descriptions.indices.shape[1])
    links = int(np.median(articles.links))
    return {"item": item, "title": title, "links": links, "names": [], "indices": top, "mean": words[0, top]}, vector


def _anchors(link_model: LinkModel, item: int, names: list[str]) -> Iterator[dict[str, Any]]:
    """Yield rows for `alias_table`. A name starts level with its commonest known sense, so that context decides."""
    senses = link_model.articles.aliases.look_up(names, [""] * len(names))
    counts = senses.counts[:, ANY_LANGUAGE].max(1).clip(min=LEAST_LINKS)
    languages = link_model.calibration.languages
    for index, (name, count) in enumerate(zip(names, counts.tolist(), strict=True)):
        title = EXACT_TITLE if index == 0 else 0
        for language in languages:
            share = math.ceil(count / len(languages))
            yield {"anchor": name, "language": language, "item": item, "count": share, "title": title}
