"""A new model against the published one: linking accuracy, on pages that neither trained on."""

from collections.abc import Collection
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow.parquet as pq

from linkdesc_assets.corpus.examples import items_of
from linkdesc_assets.corpus.samples import Corpus
from linkdesc_assets.errors import LinkdescError
from linkdesc_assets.inference.link_model import LinkModel

ROWS = 4000
LEAST_LINKS = 30


def compare_models(
    new: Path, published: Path, tests: Corpus, held_out: Path, left_out: Collection[int]
) -> dict[str, Any]:
    """`tests` are the new model's test pages, and `held_out` lists the published one's. Items `left_out` do not count.

    A link counts if either model knows its article, so a model cannot gain by knowing fewer. Where the two share too
    few test pages, all of the new model's count, which can only favour the published one.
    """
    known = np.union1d(
        *(pq.read_table(model / "articles.parquet", columns=["item"])["item"] for model in (new, published))
    )
    known = np.setdiff1d(known, list(left_out))
    for pages in (held_out, None):
        rows = tests.linking_to(known, ROWS, pages)
        counted = np.isin(items := items_of(rows), known)
        if counted.sum() >= LEAST_LINKS:
            break
    if not rows:
        raise LinkdescError("no test page links to a concept: read more pages, or raise datasets.holdout")
    scores = {"links": int(counted.sum()), "pages_held_out_by_both": pages is not None}
    for name, model in (("new", new), ("published", published)):
        reader = LinkModel.load(model)
        links = reader.links(reader.read([row.marked for row in rows], [""] * len(rows)))
        scores[name] = (reader.articles.items[links.indices] == items)[counted].mean().item()
        del reader
    return scores
