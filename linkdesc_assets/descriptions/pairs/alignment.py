"""Which words of a translation match the nouns of an English sentence, by the encoder's own similarity."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import regex
import torch
from tokenizers import Encoding, Tokenizer

from linkdesc_assets.descriptions.pairs.tagging import Word, english_words
from linkdesc_assets.model.encoder.loading import encoder_of
from linkdesc_assets.model.hardware import OomBatchSplitter, split
from linkdesc_assets.model.pretrained import Pretrained, load_body
from linkdesc_assets.model.tokens import Tokens
from linkdesc_assets.text.spans import UNSPACED

Span = tuple[int, int]

DEPTH = 0.6  # languages agree best in the middle layers: the 7th of 12
MARGIN = 0.1  # of cosine, by which a match beats every rival of either word
JOINING_WORD, JOINING_TOKEN = 0.6, 0.4  # of the best word's cosine, at which its neighbour joins the match
PAIRS_AT_ONCE = 1024
_WORD = regex.compile(rf"(?V1)(?P<unspaced>[[{UNSPACED}]&&\w]+)|[\w--[{UNSPACED}]]+(?:-[\w--[{UNSPACED}]]+)*|\S")


class OtherWord(NamedTuple):
    start: int
    end: int
    is_letters: bool
    joining: float


class Aligner:
    def __init__(self, model: Pretrained, device: torch.device, precision: str) -> None:
        self.encoder = encoder_of(load_body(model.folder)).place(device, precision)
        self.layer = round(DEPTH * len(self.encoder.layers))
        self.tokens = Tokens(Tokenizer.from_file(str(model.folder / "tokenizer.json")), self.encoder.limit)
        self.splitter = OomBatchSplitter()

    def align(self, pairs: Sequence[tuple[str, str]]) -> list[list[tuple[Span, Span]]]:
        """Return each (English, other) pair's noun spans in order, each with its translation's. No spans overlap.

        A pair too long for the model has none.
        """
        parts = split(pairs, -(-len(pairs) // PAIRS_AT_ONCE))
        return [matches for part in parts for matches in self.splitter.fit(partial(self._in_pieces, part), len(part))]

    def _in_pieces(self, pairs: Sequence[tuple[str, str]], pieces: int) -> list[list[tuple[Span, Span]]]:
        return [matches for piece in split(pairs, pieces) for matches in self._align(piece)]

    def _align(self, pairs: Sequence[tuple[str, str]]) -> Iterator[list[tuple[Span, Span]]]:
        words = [english_words(english) for english, _ in pairs]
        with_nouns = [pair for pair, tagged in zip(pairs, words, strict=True) if any(word.is_noun for word in tagged)]
        read = self._read(list(dict.fromkeys(text for pair in with_nouns for text in pair)))
        for (english, other), tagged in zip(pairs, words, strict=True):
            if english not in read or other not in read:
                yield []
                continue
            translated = other_words(other, read[other][0].offsets)
            cosines = _vectors(tagged, *read[english]) @ _vectors(translated, *read[other]).T
            matches = ((word, match(cosines, row, translated)) for row, word in enumerate(tagged) if word.is_noun)
            yield [((word.start, word.end), _trimmed(other, span)) for word, span in matches if span]

    @torch.inference_mode()
    def _read(self, texts: list[str]) -> dict[str, tuple[Encoding, np.ndarray]]:
        """Return the tokens and their states, for the texts that the model can read."""
        encodings = self.tokens.tokenizer.encode_batch([self.tokens.defuse(text) for text in texts])
        fitting = [
            (text, encoding)
            for text, encoding in zip(texts, encodings, strict=True)
            if text.strip() and 2 < len(encoding) <= self.tokens.limit
        ]
        if not fitting:
            return {}
        states = self.encoder.states([encoding.ids for _, encoding in fitting], layers=[self.layer])
        parts = states.float().cpu().split([len(encoding) for _, encoding in fitting])
        return {text: (encoding, part.numpy()) for (text, encoding), part in zip(fitting, parts, strict=True)}


def other_words(text: str, tokens: Sequence[Span]) -> list[OtherWord]:
    """Return the words and marks of a text. Where a script has no spaces, each token stands for a word."""
    words = []
    for word in _WORD.finditer(text):
        if word["unspaced"]:
            cuts = sorted({*word.span(), *(end for _, end in tokens if word.start() < end < word.end())})
            words += [OtherWord(start, end, True, JOINING_TOKEN) for start, end in pairwise(cuts)]
        else:
            is_particle = len(word[0]) <= 3 and not (word.start() and word[0].istitle())  # "las", but not "San"
            joining = np.inf if is_particle else JOINING_WORD
            words.append(OtherWord(word.start(), word.end(), word[0][0].isalpha(), joining))
    return words


def _vectors(words: Sequence[Word | OtherWord], encoding: Encoding, states: np.ndarray) -> np.ndarray:
    """Return a unit vector for each word. Centring removes what the words share, such as their language."""
    spans = np.array([word[:2] for word in words])
    tokens = np.array(encoding.offsets[1:-1])
    states = states[1:-1]
    inside = (tokens[:, 0] < spans[:, 1:]) & (tokens[:, 1] > spans[:, :1])
    vectors = inside @ (states - states.mean(0))
    return vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-9)


def match(cosines: np.ndarray, row: int, words: Sequence[OtherWord]) -> Span | None:
    """Return the span of the run of words (columns) that are nearer to this row than to any other, or None."""
    similarity = cosines[row]
    rivals = np.delete(cosines, row, 0).max(0, initial=0)
    first = last = best = int(similarity.argmax())

    def is_mutual(column: int) -> bool:
        return 0 <= column < len(words) and words[column].is_letters and similarity[column] - rivals[column] >= MARGIN

    def joins(column: int) -> bool:
        return is_mutual(column) and similarity[column] >= words[column].joining * similarity[best]

    if not is_mutual(best):
        return None
    while joins(first - 1):
        first -= 1
    while joins(last + 1):
        last += 1
    runner_up = np.delete(similarity, range(first, last + 1)).max(initial=0)
    return (words[first].start, words[last].end) if similarity[best] - runner_up >= MARGIN else None


def _trimmed(text: str, span: Span) -> Span:
    """Return the span without the Chinese particle 的, which tokenizers often glue to the noun after it."""
    start, end = span
    return start + (text[start] == "的" and end - start > 1), end
