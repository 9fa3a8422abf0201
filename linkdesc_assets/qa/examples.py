"""A question with its page and its annotators' answers, and the Parquet files that hold them."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq

from linkdesc_assets.qa.pages import Page, Span, TokenPage, similarities, text_page
from linkdesc_assets.store.schemas import QA_EXAMPLES

ROWS_AT_ONCE = 128


class Annotation(NamedTuple):
    """Holds one annotator's answer."""

    long: Span | None = None
    short: frozenset[Span] = frozenset()
    yes_no: bool = False  # whether the short answer is yes or no, which the reader never gives


@dataclass
class Example:
    """An example is a question with its page. The text is `tokenized` if it is in Natural Questions' form."""

    id: str
    question: str
    text: str
    tokenized: bool
    candidates: list[Span]
    annotations: list[Annotation]  # none in a file that is only for a submission
    similarity: Sequence[float] = ()  # of each candidate to the question, once it is stored

    @cached_property
    def page(self) -> Page:
        """Return the text as numbered words."""
        return TokenPage(self.text) if self.tokenized else text_page(self.text)

    @property
    def longs(self) -> list[Span]:
        """Return the right long answers."""
        return self._agreed([annotation.long for annotation in self.annotations if annotation.long])

    @property
    def shorts(self) -> list[frozenset[Span]]:
        """Return the right short answers. Yes and no are empty sets."""
        return self._agreed(
            [annotation.short for annotation in self.annotations if annotation.short or annotation.yes_no]
        )

    def _agreed(self, answers: list) -> list:
        """Return the answers if two annotators gave one, or the only annotator did, and otherwise none."""
        return answers if len(answers) >= min(len(self.annotations), 2) else []

    def holding(self, span: Span) -> int | None:
        """Return the index of the candidate around a span, or None. A long answer can be a part of one, as a row is."""
        return next(
            (index for index, (start, end) in enumerate(self.candidates) if start <= span[0] and span[1] <= end), None
        )

    def target(self) -> tuple[int, Span | None] | None:
        """Return the candidate that most annotators chose and their commonest span in it, or None for no answer."""
        if not (chosen := Counter(index for span in self.longs if (index := self.holding(span)) is not None)):
            return None
        [(candidate, _)] = chosen.most_common(1)
        spans = Counter(min(short) for short in self.shorts if short and self.holding(min(short)) == candidate)
        return candidate, spans.most_common(1)[0][0] if spans else None


def table_of(examples: Sequence[Example]) -> pa.Table:
    """Return the examples as a table, with each candidate's similarity to its question."""
    return pa.Table.from_pylist(list(map(_row, examples)), QA_EXAMPLES)


def _row(example: Example) -> dict[str, Any]:
    annotations = [annotation._asdict() | {"short": sorted(annotation.short)} for annotation in example.annotations]
    similarity = similarities(example.question, list(map(example.page.source, example.candidates)))
    fields = {name: getattr(example, name) for name in QA_EXAMPLES.names}
    return fields | {"annotations": annotations, "similarity": similarity}


def _annotation(fields: dict[str, Any]) -> Annotation:
    long = fields["long"] and tuple(fields["long"])
    return Annotation(long, frozenset(map(tuple, fields["short"])), fields["yes_no"])


def stored(file: Path) -> Iterator[Example]:
    """Yield the examples in a Parquet file."""
    for batch in pq.ParquetFile(file).iter_batches(ROWS_AT_ONCE):
        for row in batch.to_pylist():
            annotations = list(map(_annotation, row["annotations"]))
            yield Example(**row | {"candidates": list(map(tuple, row["candidates"])), "annotations": annotations})
