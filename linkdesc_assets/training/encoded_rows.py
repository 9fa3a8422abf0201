"""Reading dataset rows for calibration and evaluation: their links and their possible mentions, in one pass."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from linkdesc_assets.corpus.examples import NO_ITEM, Row
from linkdesc_assets.inference.articles import Articles
from linkdesc_assets.inference.finding import possible_mentions
from linkdesc_assets.inference.link_model import EncodedSpans, read
from linkdesc_assets.model.student import Student
from linkdesc_assets.runtime.progress import progress
from linkdesc_assets.text.spans import Marked

ROWS_AT_ONCE = 500


class EncodedRows(NamedTuple):
    links: EncodedSpans
    possible: list[Marked]
    others: EncodedSpans  # of the possible mentions
    possible_right: np.ndarray  # for each of those, the article that an editor linked it to, or -1


def read_rows(student: Student, articles: Articles, rows: Sequence[Row], languages: Sequence[str]) -> EncodedRows:
    """Return the rows' links and possible mentions, encoded with these language hints."""
    possible = possible_mentions([row.text for row in rows], articles.aliases)
    pairs = list(zip(rows, possible, strict=True))
    texts = [Marked(row.text, [*row.spans, *found.spans]) for row, found in pairs]
    encoded = EncodedSpans.join(
        read(student, articles, texts[first : first + ROWS_AT_ONCE], languages[first : first + ROWS_AT_ONCE])
        for first in progress(range(0, len(rows), ROWS_AT_ONCE), desc="reading held-out rows", unit=" batches")
    )
    is_link = np.array(
        [index < len(row.spans) for row, text in zip(rows, texts, strict=True) for index in range(len(text.spans))]
    )
    items = [
        dict(zip(row.spans, row.items, strict=True)).get(span, NO_ITEM) for row, found in pairs for span in found.spans
    ]
    return EncodedRows(
        encoded.take(is_link), possible, encoded.take(~is_link), articles.indices_of(np.array(items, np.int64))
    )
