"""Encoding texts: the states of the spans that are given, and of those that are found, from one pass."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from linkdesc_assets.inference.finding import Found
from linkdesc_assets.model.hardware import send, split
from linkdesc_assets.model.student import Student
from linkdesc_assets.model.tokens import Window
from linkdesc_assets.runtime.chunking import chunked
from linkdesc_assets.text.spans import Marked
from linkdesc_assets.text.visible import Span

Finder = Callable[[str, Span, Callable[[Sequence[Span]], np.ndarray]], Found]
CHARACTERS_AT_ONCE = 60_000
TOKENS_AT_ONCE = 16_384  # whose states are in memory together
TEXT_OVERHEAD = 20  # characters that each text adds to a batch, so that a batch of tiny texts is bounded too


class Pooled(NamedTuple):
    """Holds texts with their spans, and for each span its pooled state and that of its window."""

    texts: Sequence[Marked]
    states: np.ndarray
    contexts: np.ndarray


def plain_text(text: Marked | str) -> str:
    """Return the text without its spans."""
    return text if isinstance(text, str) else text.text


def chunks[Text: Marked | str](texts: Iterable[Text]) -> Iterator[list[Text]]:
    """Return the texts in lists that fill a batch."""
    return chunked(texts, CHARACTERS_AT_ONCE, lambda text: len(plain_text(text)) + TEXT_OVERHEAD)


@torch.inference_mode()
def pool(student: Student, texts: Sequence[Marked], contexts: bool = True) -> Pooled:
    """Return the texts' spans, of which there must be some. `contexts` take the last layer through all tokens."""
    parts = [student(chunk, contexts=contexts) for chunk in chunks(text for text in texts if text.spans)]
    states, windows = (torch.cat(part).cpu().numpy() for part in zip(*parts, strict=True))
    return Pooled(texts, states, windows)


@torch.inference_mode()
def scan(
    student: Student, texts: Sequence[Marked], searched: Collection[int], find: Finder
) -> tuple[Pooled, np.ndarray]:
    """Return the texts with their given spans and then again with those found, and which of the latter are names.

    Only the texts whose numbers are in `searched` are searched.
    """
    given: list[tuple[int, np.ndarray, np.ndarray]] = []
    found: list[tuple[int, Span, bool, np.ndarray, np.ndarray]] = []
    for window, tokens in _token_states(student, student.tokens.windows(texts, searched)):
        context = tokens[1:-1].mean(0).cpu().numpy()
        if window.spans:
            states = _means(student, tokens, *np.array(window.spans)[:, :2].T).cpu().numpy()
            given += [(span.number, state, context) for span, state in zip(window.spans, states, strict=True)]
        if window.offsets:
            states_of = partial(_span_states, student, tokens, np.array(window.offsets))
            vectors_of = partial(_vectors, student, states_of)
            names, terms = find(texts[window.text].text, (window.offsets[0][0], window.offsets[-1][1]), vectors_of)
            spans = [*names, *terms]
            for nth, (span, state) in enumerate(zip(spans, states_of(spans).cpu().numpy(), strict=True)):
                found.append((window.text, span, nth < len(names), state, context))
    given.sort(key=lambda row: row[0])
    found.sort(key=lambda row: row[:2])
    spans_of: list[list[Span]] = [[] for _ in texts]
    for number, span, *_ in found:
        spans_of[number].append(span)
    again = [Marked(text.text, spans) for text, spans in zip(texts, spans_of, strict=True)]
    rows = np.array([row[-2:] for row in (*given, *found)], np.float32).reshape(-1, 2, student.heads.width)
    return Pooled([*texts, *again], rows[:, 0].copy(), rows[:, 1].copy()), np.array([row[2] for row in found], bool)


def _token_states(student: Student, windows: list[Window]) -> Iterator[tuple[Window, Tensor]]:
    for batch in chunked(windows, TOKENS_AT_ONCE, lambda window: len(window.ids)):
        ids = [window.ids for window in batch]
        states = student.splitter.fit(partial(_in_pieces, student, ids), len(ids))
        yield from zip(batch, states.float().split(list(map(len, ids))), strict=True)


def _in_pieces(student: Student, sequences: list[list[int]], pieces: int) -> Tensor:
    return torch.cat([student.encoder.states(part) for part in split(sequences, pieces)])


def _span_states(student: Student, tokens: Tensor, offsets: np.ndarray, spans: Sequence[Span]) -> Tensor:
    starts, ends = np.array(spans, int).reshape(-1, 2).T
    firsts = np.searchsorted(offsets[:, 1], starts, "right").clip(max=len(offsets) - 1)
    return _means(student, tokens, firsts + 1, np.maximum(np.searchsorted(offsets[:, 0], ends), firsts + 1) + 1)


def _vectors(student: Student, states_of: Callable[[Sequence[Span]], Tensor], spans: Sequence[Span]) -> np.ndarray:
    return student.heads.vectors(states_of(spans)).cpu().numpy()


def _means(student: Student, tokens: Tensor, firsts: np.ndarray, lasts: np.ndarray) -> Tensor:
    """Return each span's pooled state, for spans from a first token up to a last."""
    lasts = firsts + 1 if student.pooling == "first" else lasts
    positions = np.arange(len(tokens))
    weights = ((positions >= firsts[:, None]) & (positions < lasts[:, None])) / (lasts - firsts)[:, None]
    return send(weights.astype(np.float32), tokens.device) @ tokens
