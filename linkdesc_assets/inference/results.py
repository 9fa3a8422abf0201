"""What the Describer returns, and the commands print as JSON."""

from typing import NotRequired, TypedDict


class Word(TypedDict):
    """A description's words have weights that sum to 1."""

    word: str
    weight: float


class Article(TypedDict):
    """An article's `score` is the probability that the span names it. Its title is the English one, if there is one."""

    title: str
    qid: str | None
    score: float
    id: NotRequired[str]  # of an entity that a user added with one


class Described(TypedDict):
    """A span has its offsets, its description, its kind, and its article if the model names one."""

    start: int
    end: int
    text: str
    words: list[Word]
    kind: str | None  # person, organization, place, event, work, time or other. Only a model of senses has one
    article: Article | None
    candidates: NotRequired[list[Article]]  # the likeliest articles, best first, when they are asked for


class Description(TypedDict):
    """A text comes back with its described spans."""

    text: str
    mentions: list[Described]


class Comparison(TypedDict):
    """Two spans mean the `same` when their similarity reaches the model's threshold."""

    similarity: float
    same: bool


class Sense(TypedDict):
    """A text's span has the number of its sense, and the words that describe that sense."""

    text: str
    start: int
    end: int
    sense: int
    words: list[Word]
