"""What the Describer returns, and the commands print as JSON."""

from typing import TypedDict


class Word(TypedDict):
    word: str
    weight: float


class Article(TypedDict):
    title: str
    qid: str | None
    score: float


class Described(TypedDict):
    start: int
    end: int
    text: str
    words: list[Word]
    article: Article | None


class Description(TypedDict):
    text: str
    mentions: list[Described]


class Comparison(TypedDict):
    similarity: float
    same: bool


class Sense(TypedDict):
    text: str
    start: int
    end: int
    sense: int
    words: list[Word]
