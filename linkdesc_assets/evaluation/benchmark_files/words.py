"""What the benchmarks of descriptions share: a model's words, and words that people accept."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from linkdesc_assets.evaluation.benchmark_files.subset import Outcome, Subset, TopWords
from linkdesc_assets.inference.results import Described
from linkdesc_assets.text.spans import Mention

if TYPE_CHECKING:
    from linkdesc_assets.inference.describer import Describer

FIRST_WORDS = 5
_PARTS_OF_SPEECH = {"NOUN": "nouns", "VERB": "verbs", "ADJ": "adjectives", "ADV": "adverbs"}


def normalized(word: str) -> str:
    """Return the word in lower case, with spaces for underscores."""
    return " ".join(word.replace("_", " ").lower().split())


def describe_mentions(describer: Describer, mentions: Sequence[Mention], words: int) -> list[Described]:
    """Return the model's answer for each mention. A text is read once, however many mentions it has."""
    spans: dict[str, list[tuple[int, int]]] = {}
    for text, start, end in sorted(set(mentions)):
        spans.setdefault(text, []).append((start, end))
    answers = {
        Mention(result["text"], answer["start"], answer["end"]): answer
        for result in describer.describe(list(spans), list(spans.values()), words=words)
        for answer in result["mentions"]
    }
    return [answers[mention] for mention in mentions]


def words_of(answers: Sequence[Described]) -> list[list[str]]:
    """Return each answer's words, best first."""
    return [[word["word"] for word in answer["words"]] for answer in answers]


class Judged(NamedTuple):
    """It holds a mention and the words that people accept for it. All words are normalized."""

    mention: Mention
    lemma: str
    part_of_speech: str
    accepted: frozenset[str]
    skipped: frozenset[str] = frozenset()  # words that do not count among an answer's first five


@dataclass(frozen=True)
class AcceptedWords(Subset):
    """An answer is right when its first five words hold an accepted one. A subclass names its measure in `notes`."""

    examples: list[Judged]

    judges_words = True

    def score(self, describer: Describer) -> Iterator[Outcome]:
        """Yield how often the model is right, in all and for each part of speech."""
        return self.score_words(lambda mentions, count: words_of(describe_mentions(describer, mentions, count)))

    def score_words(self, top_words: TopWords) -> Iterator[Outcome]:
        """Yield how often these words are right, in all and for each part of speech."""
        count = FIRST_WORDS + max(len(example.skipped) for example in self.examples)
        answers = top_words([example.mention for example in self.examples], count)
        for part, counted in self._parts():
            yield self._outcome(answers, part, counted)

    def score_constant(self) -> Iterator[Outcome]:
        """Yield the outcomes of five words for each part, each of which is accepted most where the others are not."""
        for part, counted in self._parts():
            unanswered = [self.examples[row].accepted - self.examples[row].skipped for row in np.flatnonzero(counted)]
            words: list[str] = []
            while len(words) < FIRST_WORDS and any(unanswered):
                [(word, _)] = Counter(word for accepted in unanswered for word in sorted(accepted)).most_common(1)
                words.append(word)
                unanswered = [accepted for accepted in unanswered if word not in accepted]
            yield self._outcome([words] * len(self.examples), part, counted)

    def _parts(self) -> Iterator[tuple[str, np.ndarray]]:
        tags = np.array([example.part_of_speech for example in self.examples])
        yield "", np.ones(len(tags), bool)
        for tag in dict.fromkeys([*_PARTS_OF_SPEECH, *tags.tolist()]):
            yield _PARTS_OF_SPEECH.get(tag, tag), tags == tag

    def _outcome(self, answers: Sequence[Sequence[str]], part: str, counted: np.ndarray) -> Outcome:
        right = []
        for example, answer in zip(self.examples, answers, strict=True):
            words = [word for word in map(normalized, answer) if word not in example.skipped]
            right.append(not example.accepted.isdisjoint(words[:FIRST_WORDS]))
        lemmas = np.array([example.lemma for example in self.examples])
        return Outcome(next(iter(self.notes)), np.array(right), counted, lemmas, part)
