"""What the encoder reads: the question, and a candidate, a part of a long one, or a short one in its surroundings.

Each word is cut into pieces on its own, so that no piece lies in two words and any span maps to pieces and back.
"""

from collections.abc import Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np
from tokenizers import Tokenizer

from linkdesc_assets.model.tokens import Tokens
from linkdesc_assets.qa.pages import Page, Span, TextPage

SHORTEST = 32  # pieces, to which a candidate is padded
MOST_A_WORD = 16  # pieces
MOST_REMEMBERED = 500_000  # words


class Passage(NamedTuple):
    ids: np.ndarray
    first: int  # where the candidate's own pieces start
    words: np.ndarray  # the word of each of those
    candidate: Span

    def pieces_of(self, span: Span) -> tuple[int, int] | None:
        """The first and the last piece of some words, if all are here."""
        first, end = np.searchsorted(self.words, span).tolist()
        cut = span[0] < self.words[0] or span[1] > self.words[-1] + 1
        return None if cut or first == end else (first, end - 1)

    def span_of(self, first: int, last: int) -> Span:
        return int(self.words[first]), int(self.words[last]) + 1


class Passages:
    def __init__(self, tokenizer: Tokenizer, limit: int) -> None:
        self.tokens, self._known = Tokens(tokenizer, limit), dict[str, list[int]]()
        pair = tokenizer.encode("a", "a")
        question, answer = ([n for n, own in enumerate(pair.sequence_ids) if own == side] for side in (0, 1))
        self.opening, self.closing = pair.ids[: question[0]], pair.ids[answer[-1] + 1 :]
        self.between = pair.ids[question[-1] + 1 : answer[0]]

    def of(self, question: str, page: Page, candidates: Sequence[Span]) -> list[Passage]:
        # Natural Questions' are in lower case with no question mark, and users' are made to look the same.
        asked = TextPage(f"{question.lower().strip().rstrip('?')}?")
        ids = self._cut(asked, (0, asked.size))[0][: self.tokens.limit // 4]
        start = [*self.opening, *ids, *self.between]
        return [passage for candidate in candidates for passage in self._passages(start, page, candidate)]

    def _passages(self, start: list[int], page: Page, candidate: Span) -> list[Passage]:
        ids, words = self._cut(page, candidate)
        room, end = self.tokens.limit - len(start) - len(self.closing), self.closing
        if (spare := min(SHORTEST, room - 2 * len(end)) - len(ids)) > 0:  # separators show where the candidate is
            before = self._cut(page, (max(candidate[0] - spare, 0), candidate[0]))[0][-spare // 2 :]
            after = self._cut(page, (candidate[1], candidate[1] + spare))[0][: spare - len(before)]
            start, end = [*start, *before, *end], [*end, *after, *end]
        passages, first = [], 0
        while first < len(ids):
            left = len(ids) - first
            size = min(room, left if left <= room else left // 2 + room // 8 + MOST_A_WORD)  # no tiny last part
            last = first + size if size >= left else int(np.searchsorted(words, words[first + size]))
            last = last if last > first else first + size
            own = np.array([*start, *ids[first:last], *end], np.int32)
            passages.append(Passage(own, len(start), words[first:last], candidate))
            overlap = int(np.searchsorted(words, words[max(last - room // 4, first)]))
            first = last if last == len(ids) or overlap <= first else overlap
        return passages

    def _cut(self, page: Page, span: Span) -> tuple[list[int], np.ndarray]:
        """The pieces of some words, and the word of each."""
        words = page.words(span)
        if len(self._known) > MOST_REMEMBERED:
            self._known.clear()
        if new := list(set(words).difference(self._known)):
            cut = self.tokens.tokenizer.encode_batch_fast(list(map(self.tokens.defuse, new)), add_special_tokens=False)
            self._known.update((word, own.ids[:MOST_A_WORD]) for word, own in zip(new, cut, strict=True))
        pieces = list(map(self._known.__getitem__, words))
        owners = np.arange(span[0], span[0] + len(words), dtype=np.int32).repeat(list(map(len, pieces)))
        return list(chain.from_iterable(pieces)), owners
