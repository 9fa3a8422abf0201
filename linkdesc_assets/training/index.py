"""Building the table of articles that a trained student links to, from training pages alone."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import torch

from linkdesc_assets.corpus.examples import items_of, rows_of
from linkdesc_assets.corpus.samples import Corpus
from linkdesc_assets.descriptions.distributions import indices_of
from linkdesc_assets.inference.aliases import OTHER, alias_table, spelling
from linkdesc_assets.inference.articles import NAMES, Articles
from linkdesc_assets.model.student import Student
from linkdesc_assets.runtime.progress import progress
from linkdesc_assets.store.schemas import ARTICLES

MOST_ANCHORS = 3_000_000  # the commonest: this bounds the model's size on all of Wikipedia
MOST_OTHER_ITEMS = 200_000
ROWS_AT_ONCE = 1024


def build_articles(
    student: Student, corpus: Corpus, titles: Mapping[str, Path], descriptions: Path, mentions: int, precision: str
) -> Articles:
    """Return the concepts with their names, descriptions, vectors and aliases."""
    table = pq.read_table(descriptions / "descriptions.parquet")
    known = pq.read_table(corpus.concepts).sort_by("item")
    known = known.take(indices_of(known["item"].to_numpy(), table["item"].to_numpy()))
    anchors = _anchors(corpus, titles)
    names: dict[int, dict[str, None]] = {
        item: {spelling(title): None}
        for item, title in zip(*known.select(["item", "title"]).to_pydict().values(), strict=True)
    }
    for anchor, item in zip(anchors["anchor"].to_pylist(), anchors["item"].to_pylist(), strict=True):
        if item in names and len(names[item]) < NAMES:
            names[item][spelling(anchor)] = None
    columns = [
        known["item"],
        known["title"],
        known["links"],
        list(map(list, names.values())),
        table["indices"],
        table["mean"],
    ]
    vectors = _vectors(student, corpus.mentions(mentions), table["item"].to_numpy())
    return Articles(pa.table(columns, names=ARTICLES.names).cast(ARTICLES), vectors, alias_table(anchors), precision)


def _anchors(corpus: Corpus, titles: Mapping[str, Path]) -> pa.Table:
    """Return link texts with their counts, and titles. Those of other articles tell when to name none."""
    all_titles = " UNION ALL ".join(
        f"SELECT '{language}' AS language, title, item FROM titles{number} WHERE NOT disambiguation"
        for number, language in enumerate(titles)
    )
    return corpus.query(
        rf"""
        WITH linked AS (
            SELECT lower(text[span.start + 1 : span."end"]) AS anchor, language,
                if(span.item IN (FROM known), span.item, {OTHER}) AS item, count(*) AS count, 0 AS title
            FROM (SELECT language, text, unnest(spans) AS span FROM numbered)
            GROUP BY ALL ORDER BY count DESC, anchor, language, item LIMIT {MOST_ANCHORS}
        ),
        wanted AS (
            FROM known UNION
            (SELECT item FROM links GROUP BY item ORDER BY count(*) DESC, item LIMIT {MOST_OTHER_ITEMS})
        ),
        named AS (
            SELECT regexp_replace(title, ' \([^()]*\)$', '') AS anchor, language,
                if(item IN (FROM known), item, {OTHER}), 0, if(anchor = title, 2, 1)
            FROM ({all_titles}) SEMI JOIN wanted USING (item)
        )
        FROM (FROM linked UNION ALL FROM named) ORDER BY count + 3 * title DESC, anchor, language, item
        """,
        **{f"titles{number}": [file] for number, file in enumerate(titles.values())},
    )


@torch.inference_mode()
def _vectors(student: Student, mentions: pa.Table, items: np.ndarray) -> torch.Tensor:
    """Return each article's mean vector, over the mentions chosen for it and any others in the same rows."""
    sums = torch.zeros(len(items), student.heads.width, device=student.device)
    _, distinct = np.unique(mentions["text"].combine_chunks().dictionary_encode().indices, return_index=True)
    for first in progress(range(0, len(distinct), ROWS_AT_ONCE), desc="article vectors", unit=" batches"):
        rows = rows_of(mentions.take(distinct[first : first + ROWS_AT_ONCE]))
        indices = torch.from_numpy(indices_of(items, items_of(rows))).to(student.device)
        vectors = student.heads.vectors(student([row.marked for row in rows]).span)
        sums.index_add_(0, indices[indices >= 0], vectors[indices >= 0])
    return torch.nn.functional.normalize(sums)
