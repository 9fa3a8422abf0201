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
MOST_WORD_PIECES = 16
MOST_CACHED_WORDS = 500_000


class Passage(NamedTuple):
    """A passage is one input of the encoder: a question, and all or a part of a candidate."""

    ids: np.ndarray
    first: int  # where the candidate's own pieces start
    words: np.ndarray  # the word of each of those
    candidate: Span

    def pieces_of(self, span: Span) -> tuple[int, int] | None:
        """Return the first and the last piece of a span of words, or None unless all of it is here."""
        first, end = np.searchsorted(self.words, span).tolist()
        cut = span[0] < self.words[0] or span[1] > self.words[-1] + 1
        return None if cut or first == end else (first, end - 1)

    def span_of(self, first: int, last: int) -> Span:
        """Return the words that the pieces from `first` to `last` belong to."""
        return int(self.words[first]), int(self.words[last]) + 1


class Passages:
    """Builds passages of at most `limit` tokens, with the special tokens that the tokenizer gives a pair of texts."""

    def __init__(self, tokenizer: Tokenizer, limit: int) -> None:
        self.tokens = Tokens(tokenizer, limit)
        self._cache: dict[str, list[int]] = {}
        pair = tokenizer.encode("a", "a")
        question, answer = (
            [index for index, sequence in enumerate(pair.sequence_ids) if sequence == side] for side in (0, 1)
        )
        self.opening, self.closing = pair.ids[: question[0]], pair.ids[answer[-1] + 1 :]
        self.between = pair.ids[question[-1] + 1 : answer[0]]

    def of(self, question: str, page: Page, candidates: Sequence[Span]) -> list[Passage]:
        """Return the passages of each candidate, in order."""
        # Natural Questions' are in lower case with no question mark, and users' are made to look the same.
        asked = TextPage(f"{question.lower().strip().rstrip('?')}?")
        ids = self._tokenize(asked, (0, asked.size))[0][: self.tokens.limit // 4]
        start = [*self.opening, *ids, *self.between]
        return [passage for candidate in candidates for passage in self._passages(start, page, candidate)]

    def _passages(self, start: list[int], page: Page, candidate: Span) -> list[Passage]:
        """Return a candidate's passages, each after the tokens `start`. The parts of a long candidate overlap."""
        ids, words = self._tokenize(page, candidate)
        end = self.closing
        room = self.tokens.limit - len(start) - len(end)
        if (spare := min(SHORTEST, room - 2 * len(end)) - len(ids)) > 0:  # separators show where the candidate is
            before = self._tokenize(page, (max(candidate[0] - spare, 0), candidate[0]))[0][-spare // 2 :]
            after = self._tokenize(page, (candidate[1], candidate[1] + spare))[0][: spare - len(before)]
            start, end = [*start, *before, *end], [*end, *after, *end]
        passages = []
        first = 0
        while first < len(ids):
            remaining = len(ids) - first
            half = remaining // 2 + room // 8 + MOST_WORD_PIECES  # with the overlap, so that no last part is tiny
            size = remaining if remaining <= room else min(room, half)
            last = first + size if size >= remaining else int(np.searchsorted(words, words[first + size]))
            last = last if last > first else first + size
            input_ids = np.array([*start, *ids[first:last], *end], np.int32)
            passages.append(Passage(input_ids, len(start), words[first:last], candidate))
            overlap = int(np.searchsorted(words, words[max(last - room // 4, first)]))
            first = last if last == len(ids) or overlap <= first else overlap
        return passages

    def _tokenize(self, page: Page, span: Span) -> tuple[list[int], np.ndarray]:
        """Return the pieces of a span of words, and the word of each piece."""
        words = page.words(span)
        if len(self._cache) > MOST_CACHED_WORDS:
            self._cache.clear()
        if new := list(set(words).difference(self._cache)):
            texts = list(map(self.tokens.defuse, new))
            encodings = self.tokens.tokenizer.encode_batch_fast(texts, add_special_tokens=False)
            for word, encoding in zip(new, encodings, strict=True):
                self._cache[word] = encoding.ids[:MOST_WORD_PIECES]
        pieces = list(map(self._cache.__getitem__, words))
        word_of_piece = np.arange(span[0], span[0] + len(words), dtype=np.int32).repeat(list(map(len, pieces)))
        return list(chain.from_iterable(pieces)), word_of_piece
