"""Adding articles to a model from a few marked sentences, with no training."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import torch
from xxhash import xxh3_64_intdigest

from linkdesc_assets.inference.added import AddedConcept
from linkdesc_assets.inference.aliases import alias_table, merge_aliases, spelling
from linkdesc_assets.inference.articles import FIRST_LOCAL_ITEM, NAMES, Articles
from linkdesc_assets.inference.link_model import EncodedSpans, LinkModel, head_words
from linkdesc_assets.inference.wording import top_indices
from linkdesc_assets.store.schemas import ARTICLES
from linkdesc_assets.text.spans import to_marked

LEAST_LINKS = 5


def with_concepts(reader: LinkModel, concepts: Sequence[AddedConcept]) -> Articles:
    """The reader's articles and these. One that it knows keeps its description, and learns the sentences too."""
    articles, rows, vectors, anchors = reader.articles, [], [], list[dict[str, Any]]()
    by_title = dict(zip(articles.titles, articles.items.tolist(), strict=True))
    for concept in concepts:
        local = FIRST_LOCAL_ITEM + xxh3_64_intdigest(concept.title.encode()) // 4
        item, texts = concept.item or by_title.get(concept.title) or local, list(map(to_marked, concept.sentences))
        marked = [mention.anchor for text in texts for mention in text.mentions()]
        names = list(dict.fromkeys([concept.title.partition(" (")[0], *marked]))
        row, vector = _article(reader, item, concept.title, reader.read(texts, [""] * len(texts)))
        rows.append(row | {"names": list(dict.fromkeys([*map(spelling, names), *row["names"]]))[:NAMES]})
        vectors.append(torch.nn.functional.normalize(vector, dim=0))
        anchors += _anchors(reader, item, names)
    kept = ~np.isin(articles.items, [row["item"] for row in rows])
    table = pa.concat_tables([articles.table.filter(pa.array(kept)), pa.Table.from_pylist(rows, ARTICLES)])
    order = np.argsort(table["item"].to_numpy())
    matrix = torch.cat([articles.vectors[torch.from_numpy(kept)].float(), torch.stack(vectors)])
    aliases = merge_aliases([articles.aliases.table, alias_table(pa.Table.from_pylist(anchors))])
    return Articles(table.take(order), matrix[order], aliases)


def _article(reader: LinkModel, item: int, title: str, reading: EncodedSpans) -> tuple[dict[str, Any], torch.Tensor]:
    """Its row and its vector."""
    articles = reader.articles
    vector = torch.from_numpy(reading.vectors.mean(0)).to(articles.vectors.device)
    if (place := articles.indices_of(np.array([item]))[0]) >= 0:
        return articles.table.slice(place, 1).to_pylist()[0], vector + articles.vectors[place]
    words = head_words(reader.student, reading.states).mean(0, keepdims=True)
    [top] = top_indices(words, articles.descriptions.indices.shape[1])
    links = int(np.median(articles.links))
    return {"item": item, "title": title, "links": links, "names": [], "indices": top, "mean": words[0, top]}, vector


def _anchors(reader: LinkModel, item: int, names: list[str]) -> Iterator[dict[str, Any]]:
    """Each name starts level with its commonest known sense, so that the context decides between them."""
    rivals = reader.articles.aliases.look_up(names, [""] * len(names)).counts[:, 1].max(1).clip(min=LEAST_LINKS)
    for index, (name, count) in enumerate(zip(names, rivals.tolist(), strict=True)):
        for language in reader.calibration.languages:
            share = -(-count // len(reader.calibration.languages))
            yield {"anchor": name, "language": language, "item": item, "count": share, "title": 2 * (index == 0)}
