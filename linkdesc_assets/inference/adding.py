"""Adding articles to a model from a few marked sentences, with no training."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import torch
from xxhash import xxh3_64_intdigest

from linkdesc_assets.inference.added import AddedConcept
from linkdesc_assets.inference.aliases import alias_table, merge_aliases, spelling
from linkdesc_assets.inference.articles import FIRST_LOCAL_ITEM, NAMES, Articles
from linkdesc_assets.inference.reader import Reader, head_words
from linkdesc_assets.inference.wording import top_indices
from linkdesc_assets.spans import to_marked
from linkdesc_assets.store.schemas import ARTICLES

LEAST_LINKS = 5


def with_concepts(reader: Reader, concepts: Sequence[AddedConcept]) -> Articles:
    """The reader's articles and these. One that it knows keeps its description, and learns the sentences too."""
    articles = reader.articles
    rows, vectors, anchors = [], [], []
    replaced = np.zeros(len(articles.items), bool)
    by_title = dict(zip(articles.titles, articles.items.tolist(), strict=True))
    for concept in concepts:
        texts = list(map(to_marked, concept.sentences))
        reading = reader.read(texts, [""] * len(texts))
        item = (
            concept.item
            or by_title.get(concept.title)
            or FIRST_LOCAL_ITEM + xxh3_64_intdigest(concept.title.encode()) // 4
        )
        names = list(
            dict.fromkeys([concept.title.partition(" (")[0], *(m.anchor for text in texts for m in text.mentions())])
        )
        vector = torch.from_numpy(reading.vectors.mean(0)).to(articles.vectors.device)
        if (place := articles.places(np.array([item]))[0]) >= 0:
            replaced[place] = True
            row, vector = articles.table.slice(place, 1).to_pylist()[0], vector + articles.vectors[place]
        else:
            words = head_words(reader.student, reading.states).mean(0, keepdims=True)
            [top] = top_indices(words, articles.descriptions.indices.shape[1])
            row = {"item": item, "title": concept.title, "links": int(np.median(articles.links)), "names": []}
            row |= {"indices": top, "mean": words[0, top]}
        rows.append(row | {"names": list(dict.fromkeys([*map(spelling, names), *row["names"]]))[:NAMES]})
        vectors.append(torch.nn.functional.normalize(vector, dim=0))
        # Each name starts level with its commonest known sense, so that the context decides between them.
        rivals = articles.aliases.look_up(names, [""] * len(names)).counts[:, 1].max(1).clip(min=LEAST_LINKS)
        for index, (name, count) in enumerate(zip(names, rivals.tolist(), strict=True)):
            for language in reader.calibration.languages:
                share = -(-count // len(reader.calibration.languages))
                anchors.append(
                    {"anchor": name, "language": language, "item": item, "count": share, "title": 2 * (index == 0)}
                )
    added, known = alias_table(pa.Table.from_pylist(anchors)), articles.aliases.table
    table = pa.concat_tables([articles.table.filter(pa.array(~replaced)), pa.Table.from_pylist(rows, ARTICLES)])
    order = np.argsort(table["item"].to_numpy())
    matrix = torch.cat([articles.vectors[torch.from_numpy(~replaced)].float(), torch.stack(vectors)])
    return Articles(table.take(order), matrix[order], merge_aliases([known, added]))
