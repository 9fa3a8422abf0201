"""A question with its page and its annotators' answers, and the Parquet files that hold them."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq

from linkdesc_assets.qa.pages import Page, Span, TokenPage, similarities, text_page
from linkdesc_assets.store.schemas import QA_EXAMPLES

ROWS_AT_ONCE = 128


class Annotation(NamedTuple):
    """One annotator's answer."""

    long: Span | None = None
    short: frozenset[Span] = frozenset()
    yes_no: bool = False  # whether the short answer is yes or no, which the reader never gives


@dataclass
class Example:
    id: str
    question: str
    text: str
    tokenized: bool
    candidates: list[Span]
    annotations: list[Annotation]  # none in a file that is only for a submission
    similarity: Sequence[float] = ()  # of each candidate to the question, once it is stored

    @cached_property
    def page(self) -> Page:
        return TokenPage(self.text) if self.tokenized else text_page(self.text)

    @property
    def longs(self) -> list[Span]:
        """The right long answers."""
        return self._agreed([own.long for own in self.annotations if own.long])

    @property
    def shorts(self) -> list[frozenset[Span]]:
        """The right short answers. Yes and no are empty sets."""
        return self._agreed([own.short for own in self.annotations if own.short or own.yes_no])

    def _agreed(self, answers: list) -> list:
        """There is an answer when two annotators gave one, or the only annotator did."""
        return answers if len(answers) >= min(len(self.annotations), 2) else []

    def holding(self, span: Span) -> int | None:
        """The candidate around a span. A long answer can be a part of one, such as a table's row."""
        return next((n for n, (start, end) in enumerate(self.candidates) if start <= span[0] and span[1] <= end), None)

    def target(self) -> tuple[int, Span | None] | None:
        """The candidate that most annotators chose, and their commonest span in it."""
        if not (chosen := Counter(own for span in self.longs if (own := self.holding(span)) is not None)):
            return None
        [(candidate, _)] = chosen.most_common(1)
        spans = Counter(min(own) for own in self.shorts if own and self.holding(min(own)) == candidate)
        return candidate, spans.most_common(1)[0][0] if spans else None


def table_of(examples: Sequence[Example]) -> pa.Table:
    rows = [
        {name: getattr(own, name) for name in QA_EXAMPLES.names}
        | {
            "annotations": [one._replace(short=sorted(one.short))._asdict() for one in own.annotations],  # type: ignore[arg-type]
            "similarity": similarities(own.question, list(map(own.page.source, own.candidates))),
        }
        for own in examples
    ]
    return pa.Table.from_pylist(rows, QA_EXAMPLES)


def stored(file: Path) -> Iterator[Example]:
    for batch in pq.ParquetFile(file).iter_batches(ROWS_AT_ONCE):
        for row in batch.to_pylist():
            annotations = [
                Annotation(own["long"] and tuple(own["long"]), frozenset(map(tuple, own["short"])), own["yes_no"])
                for own in row["annotations"]
            ]
            yield Example(**row | {"candidates": list(map(tuple, row["candidates"])), "annotations": annotations})
