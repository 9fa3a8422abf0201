"""Streaming the files that users bring: Natural Questions, original or simplified, and SQuAD's format."""

import codecs
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path
from typing import IO, Any

import ijson
import orjson

from linkdesc_assets.errors import LinkdescError
from linkdesc_assets.qa.examples import Annotation, Example
from linkdesc_assets.qa.pages import Span, text_page
from linkdesc_assets.runtime.archives import DAMAGE, streams

LONGEST_LINE = 100_000_000  # bytes; the longest pages, in the original form, take a few million
_TELLING = ("data", "question_text", "document_text", "annotations")
_FAULTS: tuple[Any, ...] = (*DAMAGE, ijson.JSONError, KeyError, TypeError, AttributeError)


def read_examples(path: Path) -> Iterator[Example]:
    """A file's, or those of an archive's JSON files. The content says which form one has, and whether it is packed."""
    try:
        for member, stream in streams(path, lambda name: ".json" in name.name.lower() and name.name[0] != "."):
            yield from _read(member, stream)
    except DAMAGE as error:
        raise LinkdescError(f"{path}: cannot be read: {error}") from None


def _read(path: Path, stream: IO[bytes]) -> Iterator[Example]:
    place = ""
    try:
        stream.seek(start := len(codecs.BOM_UTF8) if stream.read(3) == codecs.BOM_UTF8 else 0)
        keys = (value for prefix, event, value in ijson.parse(stream) if not prefix and event == "map_key")
        if not (form := next((key for key in keys if key in _TELLING), None)):
            raise ValueError("it is neither Natural Questions nor in SQuAD's format")
        stream.seek(start)
        if form == "data":
            for number, article in enumerate(ijson.items(stream, "data.item"), 1):
                place = f", article {number}"
                yield from _squad(article)
                place = f", after article {number}"
            return
        for number, line in enumerate(iter(lambda: stream.readline(LONGEST_LINE), b""), 1):
            place = f", line {number}"
            if len(line) == LONGEST_LINE:
                raise ValueError(f"a line may have at most {LONGEST_LINE:,} bytes")
            if line.strip():
                yield _natural(orjson.loads(line))
    except _FAULTS as error:
        raise LinkdescError(f"{path}{place}: {_reason(error)}") from None


def _reason(error: Exception) -> str:
    cause = str(error).partition("\n")[0]
    if isinstance(error, KeyError):
        return f"the field {cause} is missing"
    if isinstance(error, TypeError | AttributeError):
        return f"a field is null, or of the wrong type ({cause})"
    return f"not valid JSON ({cause})" if isinstance(error, ijson.JSONError | orjson.JSONDecodeError) else cause


def _natural(row: dict[str, Any]) -> Example:
    if "document_tokens" in row:
        text = " ".join(token["token"].replace(" ", "_") for token in row["document_tokens"])
    else:
        text = row["document_text"]
    size = text.count(" ") + 1

    def span(own: dict[str, Any]) -> Span:
        if not 0 <= (start := int(own["start_token"])) < (end := int(own["end_token"])) <= size:
            raise ValueError(f"the tokens {start} to {end} are not within a page of {size}")
        return start, end

    annotations = [
        Annotation(
            span(own["long_answer"]) if int(own["long_answer"]["start_token"]) >= 0 else None,
            frozenset(map(span, own["short_answers"])),
            own.get("yes_no_answer", "NONE").upper() != "NONE",
        )
        for own in row.get("annotations", [])
    ]
    candidates = [span(own) for own in row["long_answer_candidates"] if own["top_level"]]
    return Example(str(row["example_id"]), row["question_text"].strip(), text, True, candidates, annotations)


def _squad(article: dict[str, Any]) -> Iterator[Example]:
    """The article is the page, and each of its paragraphs a candidate."""
    paragraphs = [own for own in article["paragraphs"] if own["context"].strip()]
    page, starts = text_page("\n\n".join(own["context"] for own in paragraphs)), [0]
    for own in paragraphs:
        starts.append(starts[-1] + len(own["context"]) + 2)
    candidates = [page.span_at(start, end - 2) for start, end in pairwise(starts)]
    for paragraph, offset, candidate in zip(paragraphs, starts, candidates, strict=False):
        for question in paragraph["qas"]:
            annotations = []
            for answer in [] if question.get("is_impossible") else question["answers"]:
                text, start = answer["text"], int(answer["answer_start"])
                if not (text.strip() and start >= 0 and paragraph["context"].startswith(text, start)):
                    raise ValueError(f"the answer {text!r} to question {question['id']} is not at character {start}")
                short = page.span_at(offset + start, offset + start + len(text))
                annotations.append(Annotation(candidate, frozenset([short])))
            asked = question["question"].strip()
            yield Example(str(question["id"]), asked, page.text, False, candidates, annotations or [Annotation()])
