"""Building the articles that a trained student links to, from training pages alone."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import torch

from linkdesc_assets.corpus.examples import items_of, rows_of
from linkdesc_assets.corpus.samples import Corpus
from linkdesc_assets.descriptions.distributions import indices_of
from linkdesc_assets.inference.aliases import EXACT_TITLE, LINKS_PER_TITLE_GRADE
from linkdesc_assets.inference.article_index import ArticleIndex
from linkdesc_assets.inference.articles import NAMES, Articles
from linkdesc_assets.inference.keys import spelling
from linkdesc_assets.model.student import Student
from linkdesc_assets.runtime.progress import progress
from linkdesc_assets.store.schemas import ALIASES, ARTICLES
from linkdesc_assets.training.article_index import write_index

ROWS_AT_ONCE = 1024


def build_articles(
    student: Student,
    corpus: Corpus,
    titles: Mapping[str, Path],
    descriptions: Path,
    mentions: int,
    precision: str,
    out: Path,
) -> Articles:
    """Return the concepts with their names, descriptions and vectors, and write the index of all articles to `out`."""
    table = pq.read_table(descriptions / "descriptions.parquet", columns=["item", "indices", "mean"])
    items = table["item"].to_numpy()
    known = pq.read_table(corpus.concepts).sort_by("item")
    known = known.take(indices_of(known["item"].to_numpy(), items))
    names = {
        item: {spelling(title): None} for item, title in zip(items.tolist(), known["title"].to_pylist(), strict=True)
    }
    for item, anchor in zip(*_names(corpus, titles).to_pydict().values(), strict=True):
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
    vectors = _vectors(student, corpus.mentions(mentions), items)
    write_index(corpus, titles, items, vectors.cpu().numpy(), out)
    concepts = pa.table([*columns, pa.nulls(len(items))], names=ARTICLES.names).cast(ARTICLES)
    return Articles(concepts, vectors, ALIASES.empty_table(), ArticleIndex.load(out), precision)


def _names(corpus: Corpus, titles: Mapping[str, Path]) -> pa.Table:
    """Return each concept's commonest anchors and titles, in that order."""
    return corpus.query(
        rf"""
        WITH names AS (
            SELECT item, anchor, count(*) AS count FROM links WHERE concept GROUP BY ALL
            UNION ALL
            SELECT item, lower(regexp_replace(title, ' \([^()]*\)$', '')), {LINKS_PER_TITLE_GRADE * EXACT_TITLE}
            FROM titles SEMI JOIN known USING (item)
        )
        SELECT item, anchor FROM names GROUP BY item, anchor
        QUALIFY row_number() OVER (PARTITION BY item ORDER BY sum(count) DESC, anchor) <= {2 * NAMES}
        ORDER BY item, sum(count) DESC, anchor
        """,
        titles=list(titles.values()),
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
