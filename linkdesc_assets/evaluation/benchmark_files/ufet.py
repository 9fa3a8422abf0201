"""Ultra-Fine Entity Typing: JSON lines of a mention, its two contexts, and the nouns that crowd workers gave it."""

import json
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

import numpy as np
from pydantic import AliasChoices, BaseModel, Field, ValidationError

from linkdesc_assets.evaluation.benchmark_files.sources import Source, first_mistake, require
from linkdesc_assets.evaluation.benchmark_files.subset import Outcome, Subset, TopWords
from linkdesc_assets.evaluation.benchmark_files.words import FIRST_WORDS, describe_mentions, normalized, words_of
from linkdesc_assets.text.spans import Mention

if TYPE_CHECKING:
    from linkdesc_assets.inference.describer import Describer

F1, FIRST_WORD, KIND = "F1 of five words", "first word right", "kind right"
MOST_WORDS = 4  # in a mention

_KINDS = {"person": "person", "organization": "organization", "location": "place", "place": "place"}
_PRONOUNS = re.compile(
    "i|me|my|mine|we|us|ours?|you|yours?|he|him|his|she|hers?|its?|they|them|theirs?|this|that|these|those|which|what"
    "|who|whom|whose|(my|your|him|her|it|one)self|(our|your|them)selves|(some|any|every|no)(one|body|thing)"
)
_ENDINGS = [
    f"{split}.{form}{packed}" for split in ("dev", "test") for form in ("json", "jsonl") for packed in ("", ".gz")
]
_NOT_BY_PEOPLE = ("distant_supervision", "ontonotes")  # the release's other folders


def singular(word: str) -> str:
    """Return a form that a noun shares with its regular plural, as "city" is for cities and "movy" for movies."""
    word = re.sub(r"(?<=..[^siu])s$", "", normalized(word))
    return re.sub(r"(?<=..)ie$", "y", re.sub(r"(ch|sh|ss|x)e$", r"\1", word))


@dataclass(frozen=True)
class Typing(Subset):
    """It holds the mentions that are no pronoun and have at most four words, and the labels of each."""

    mentions: list[Mention]
    labels: list[frozenset[str]]

    judges_words = True
    notes: ClassVar = {
        F1: "The first five words against the nouns that crowd workers gave a mention, from mean precision and mean "
        "recall, with plurals folded. Pronouns and mentions of more than four words are left out.",
        FIRST_WORD: "How often the first word is one of those nouns.",
        KIND: "How often a mention's kind agrees, where its labels hold just one of person, organization and place.",
    }

    def score(self, describer: Describer) -> Iterator[Outcome]:
        """Yield the outcomes of the model's words, and of its kinds if it gives any."""
        answers = describe_mentions(describer, self.mentions, FIRST_WORDS)
        yield from self.score_words(lambda mentions, count: words_of(answers))
        if any(kinds := [answer.get("kind") for answer in answers]):
            yield self._kind(kinds)

    def score_words(self, top_words: TopWords) -> Iterator[Outcome]:
        """Yield the F1 of the first five words, and how often the first is right."""
        precision_recall, first_right = [], []
        for answer, labels in zip(top_words(self.mentions, FIRST_WORDS), self.labels, strict=True):
            words = list(map(singular, answer[:FIRST_WORDS]))
            gold = set(map(singular, labels))
            right = len(gold.intersection(words))
            precision_recall.append((right / max(len(words), 1), right / len(gold)))
            first_right.append(not gold.isdisjoint(words[:1]))
        yield Outcome(F1, np.array(precision_recall))
        yield Outcome(FIRST_WORD, np.array(first_right))

    def score_constant(self) -> Iterator[Outcome]:
        """Yield the outcomes of the five commonest labels, and of the commonest kind."""
        counts = Counter(label for labels in self.labels for label in sorted(labels))
        words = [label for label, _ in counts.most_common(FIRST_WORDS)]
        yield from self.score_words(lambda mentions, count: [words] * len(mentions))
        for kind, _ in Counter(filter(None, map(_kind_of, self.labels))).most_common(1):
            yield self._kind([kind] * len(self.labels))

    def _kind(self, kinds: Sequence[object]) -> Outcome:
        gold = list(map(_kind_of, self.labels))
        right = [kind == wanted for kind, wanted in zip(kinds, gold, strict=True)]
        return Outcome(KIND, np.array(right), np.array(list(map(bool, gold))))


def _kind_of(labels: frozenset[str]) -> str | None:
    kinds = {kind for label, kind in _KINDS.items() if label in labels}
    return kinds.pop() if len(kinds) == 1 else None


class _Line(BaseModel):
    """A line has the original release's keys, or those of its repackaged form."""

    left: str | list[str] = Field(validation_alias=AliasChoices("left_context_token", "left_sentence"))
    mention: str = Field(validation_alias=AliasChoices("mention_span", "mention"), pattern=r"\S")
    right: str | list[str] = Field(validation_alias=AliasChoices("right_context_token", "right_sentence"))
    labels: list[str] = Field(validation_alias=AliasChoices("y_str", "seq_labels"), min_length=1)


def read(path: Path) -> Iterator[tuple[str, Path, Typing]]:
    """Yield the mentions of one file, or of the development and test files that a folder or an archive holds."""
    sources = require(path, *_ENDINGS, holding=b"left_")
    for source in [source for source in sources if source.path.parent.name not in _NOT_BY_PEOPLE] or sources:
        typing = Typing([], [])
        for number, text in source.lines():
            line = _parse(source, number, text)
            left, anchor, right = map(_joined, (line.left, line.mention, line.right))
            if len(anchor.split()) <= MOST_WORDS and not _is_pronoun(anchor):
                start = len(left) + bool(left)
                typing.mentions.append(Mention(_joined([left, anchor, right]), start, start + len(anchor)))
                typing.labels.append(frozenset(map(normalized, line.labels)))
        if not typing.mentions:
            raise source.error(1, f"every mention is a pronoun, or has more than {MOST_WORDS} words")
        yield source.stem, source.path, typing


def _parse(source: Source, number: int, text: str) -> _Line:
    try:
        return _Line.model_validate(json.loads(text))
    except json.JSONDecodeError as error:
        raise source.error(number, f"expected one JSON object on each line: {error.msg}") from error
    except ValidationError as error:
        raise source.error(number, f"not a UFET mention: {first_mistake(error)}") from error


def _joined(tokens: str | list[str]) -> str:
    return " ".join((tokens if isinstance(tokens, str) else " ".join(tokens)).split())


def _is_pronoun(anchor: str) -> bool:
    """Return whether it is a pronoun. Capitals, as in US and WHO, make it a name."""
    return bool(_PRONOUNS.fullmatch(anchor.lower())) and not (anchor.isupper() and len(anchor) > 1)
