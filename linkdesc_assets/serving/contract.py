"""The service's requests and replies, and its limits. Each request holds the arguments of a Python method."""

from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field, StrictBool, StrictInt

MOST_BYTES = 4_000_000  # of a request's body
MOST_TEXTS = 5000  # or pairs or questions, in a request
MOST_SPANS = 50_000
MOST_WORDS = 100
MOST_WAITING = 512  # requests
MOST_WAITING_CHARACTERS = 4_000_000

Span = tuple[StrictInt, StrictInt]
OneSpan = Annotated[
    str | tuple[str, StrictInt, StrictInt], Field(description="A text with one [[mark]], or [text, start, end].")
]
Words = Annotated[StrictInt, Field(ge=0, le=MOST_WORDS)]
Language = Annotated[str | None, Field(max_length=40, description="The texts' language code: an optional hint.")]


class Request(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)


class Describe(Request):
    """Describe each [[marked]] or given span. In a text with neither, find the mentions."""

    texts: list[str] = Field(examples=[["El [[bajo]] sonaba muy fuerte."]])
    spans: list[list[Span] | None] | None = Field(None, description="For each text, offsets in Unicode characters.")
    language: Language = None
    words: Words = 10
    marks: StrictBool = Field(True, description="With false, brackets are plain text.")
    min_score: Annotated[float, Field(ge=0, le=1, strict=True)] | None = None
    candidates: Annotated[StrictInt, Field(ge=0)] = 0


class Compare(Request):
    """Compare two lists of spans pair by pair, or one span with each of a list."""

    first: OneSpan | list[OneSpan] = Field(examples=["A [[crane]] was wading."])
    second: OneSpan | list[OneSpan] = Field(examples=["The [[crane]] lifted a beam."])
    language: Language = None


class Senses(Request):
    """Group texts by the meaning of their one span."""

    texts: list[OneSpan] = Field(examples=[["A [[crane]] was wading.", "The [[crane]] lifted a beam."]])
    senses: Annotated[StrictInt, Field(ge=1)] | None = None
    language: Language = None
    words: Words = 10


class Ask(Request):
    """Answer questions from pages, or from a built English article."""

    question: str | list[str]
    page: str | list[str] | None = None
    article: Annotated[str, Field(max_length=1000)] | None = None


class Results[T](BaseModel):
    """There is a result for each text, pair or question, in their order."""

    results: list[T]


class Problem(BaseModel):
    """A refusal names its cause."""

    detail: str


class Health(BaseModel):
    """This says which model answers, and what the service accepts."""

    status: str
    model: str = Field(description="The digest of the model's files. It changes with each publication.")
    reader: bool = Field(description="Whether /ask has a reader.")
    needs_key: bool
    waiting: int
    limits: dict[str, int]
