"""Streaming the files that users bring: Natural Questions, original or simplified, and SQuAD's format."""

import codecs
from collections.abc import Iterator
from itertools import accumulate, pairwise
from pathlib import Path
from typing import IO, Any

import ijson
import orjson

from linkdesc_assets.errors import LinkdescError
from linkdesc_assets.qa.examples import Annotation, Example
from linkdesc_assets.qa.pages import Span, text_page
from linkdesc_assets.runtime.archives import DAMAGE, streams

LONGEST_LINE = 100_000_000  # bytes; the longest pages, in the original form, take a few million
_FORMAT_KEYS = ("data", "question_text", "document_text", "annotations")  # the first that a file has tells its format
_FAULTS: tuple[Any, ...] = (*DAMAGE, ijson.JSONError, KeyError, TypeError, AttributeError)
_PARAGRAPH_BREAK = "\n\n"


def read_examples(path: Path) -> Iterator[Example]:
    """Yield the examples of a file, or of an archive's JSON files. The content tells the format and the compression."""
    try:
        for member, stream in streams(path, lambda name: ".json" in name.name.lower() and name.name[0] != "."):
            yield from _read(member, stream)
    except DAMAGE as error:
        raise LinkdescError(f"{path}: cannot be read: {error}") from None


def _read(path: Path, stream: IO[bytes]) -> Iterator[Example]:
    position = ""
    try:
        stream.seek(start := len(codecs.BOM_UTF8) if stream.read(3) == codecs.BOM_UTF8 else 0)
        keys = (value for prefix, event, value in ijson.parse(stream) if not prefix and event == "map_key")
        if not (form := next((key for key in keys if key in _FORMAT_KEYS), None)):
            raise ValueError("it is neither Natural Questions nor in SQuAD's format")
        stream.seek(start)
        if form == "data":
            for number, article in enumerate(ijson.items(stream, "data.item"), 1):
                position = f", article {number}"
                yield from _squad(article)
                position = f", after article {number}"
            return
        for number, line in enumerate(iter(lambda: stream.readline(LONGEST_LINE), b""), 1):
            position = f", line {number}"
            if len(line) == LONGEST_LINE:
                raise ValueError(f"a line may have at most {LONGEST_LINE:,} bytes")
            if line.strip():
                yield _natural_question(orjson.loads(line))
    except _FAULTS as error:
        raise LinkdescError(f"{path}{position}: {_reason(error)}") from None


def _reason(error: Exception) -> str:
    cause = str(error).partition("\n")[0]
    if isinstance(error, KeyError):
        return f"the field {cause} is missing"
    if isinstance(error, TypeError | AttributeError):
        return f"a field is null, or of the wrong type ({cause})"
    return f"not valid JSON ({cause})" if isinstance(error, ijson.JSONError | orjson.JSONDecodeError) else cause


def _natural_question(row: dict[str, Any]) -> Example:
    """Return the example in one line of Natural Questions."""
    if "document_tokens" in row:
        text = " ".join(token["token"].replace(" ", "_") for token in row["document_tokens"])
    else:
        text = row["document_text"]
    size = text.count(" ") + 1

    def span(offsets: dict[str, Any]) -> Span:
        if not 0 <= (start := int(offsets["start_token"])) < (end := int(offsets["end_token"])) <= size:
            raise ValueError(f"the tokens {start} to {end} are not within a page of {size}")
        return start, end

    annotations = [
        Annotation(
            span(annotation["long_answer"]) if int(annotation["long_answer"]["start_token"]) >= 0 else None,
            frozenset(map(span, annotation["short_answers"])),
            annotation.get("yes_no_answer", "NONE").upper() != "NONE",
        )
        for annotation in row.get("annotations", [])
    ]
    candidates = [span(candidate) for candidate in row["long_answer_candidates"] if candidate["top_level"]]
    return Example(str(row["example_id"]), row["question_text"].strip(), text, True, candidates, annotations)


def _squad(article: dict[str, Any]) -> Iterator[Example]:
    """Yield a SQuAD article's examples. The article is the page, and each of its paragraphs a candidate."""
    paragraphs = [paragraph for paragraph in article["paragraphs"] if paragraph["context"].strip()]
    contexts = [paragraph["context"] for paragraph in paragraphs]
    page = text_page(_PARAGRAPH_BREAK.join(contexts))
    starts = [0, *accumulate(len(context) + len(_PARAGRAPH_BREAK) for context in contexts)]
    candidates = [page.span_at(start, end - len(_PARAGRAPH_BREAK)) for start, end in pairwise(starts)]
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
