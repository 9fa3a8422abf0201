"""Assemble pages in Natural Questions' simplified form, from real questions that come with one paragraph each.

    python benchmarks/qa_pages.py QA_FOLDER OUT

QA_FOLDER holds nq-open-oracle, qed-dev and clapnq-dev-*. A page is a question's own paragraph among those of other
questions that are most like it, and some pages lack it. A score on these pages is no Natural Questions score.
"""

import argparse
import gzip
import json
import random
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer
from xxhash import xxh3_64_intdigest

PARAGRAPHS = range(20, 25)
WITHOUT_GOLD = 0.15
HELD_OUT = {"test": 0.1, "valid": 0.05}
SAME = 0.6  # the cosine above which a paragraph is another copy of the question's own
# The sources are spaced differently, which would tell them apart. All are cut as Natural Questions cuts its pages.
TOKEN = re.compile(r"``|''|--|'s\b|n't\b|\d+(?:[.,:]\d+)+\w*|(?:[A-Z]\.){2,}|\w+?(?=n't\b)|\w+|\S")


class Question(NamedTuple):
    """Holds a question with its gold paragraph, whose tokens are separated by spaces."""

    text: str
    title: str
    paragraph: str
    answerable: bool
    shorts: list[list[tuple[int, int]]]  # for each annotator, spans of the paragraph's tokens


def tokens(text: str) -> list[str]:
    """Return the text's tokens, cut as Natural Questions cuts them."""
    text = re.sub(r'(?<![^\s(\[])"|“', "``", text).replace('"', "''").replace("”", "''").replace("’", "'")
    return TOKEN.findall(re.sub("[–—]", "--", text))


def rows(file: Path) -> Iterator[dict]:
    """Yield the objects in a gzipped file of JSON lines."""
    with gzip.open(file, "rt", encoding="utf-8") as stream:
        yield from map(json.loads, stream)


def questions(folder: Path) -> Iterator[Question]:
    """Yield the questions of all the sources. Those with exact offsets come first, since a question is kept once."""
    for row in rows(folder / "qed-dev.jsonl.gz"):
        text = row["paragraph_text"]
        shorts = [
            [(len(tokens(text[: span["start"]])), len(tokens(text[: span["end"]]))) for span in spans]
            for spans in row["original_nq_answers"]
        ]
        yield Question(row["question_text"], row["title_text"], " ".join(tokens(text)), True, shorts)
    for row in rows(folder / "nq-open-oracle.jsonl.gz"):
        gold = row["nq_annotated_gold"]
        words = tokens(gold["chunked_long_answer"])
        shorts = [
            [(start, start + len(answer))]
            for answer in filter(None, map(tokens, gold["short_answers"]))
            for start in range(len(words))
            if words[start : start + len(answer)] == answer
        ]
        if shorts:
            yield Question(row["question"], gold["title"], " ".join(words), True, shorts)
    for kind in ("answerable", "unanswerable"):
        for row in rows(folder / f"clapnq-dev-{kind}.jsonl.gz"):
            [passage] = row["passages"]
            yield Question(row["input"], passage["title"], " ".join(tokens(passage["text"])), kind == "answerable", [])


def page(question: Question, number: int, paragraphs: list[str]) -> dict:
    """Return a line of Natural Questions' simplified form, with these paragraphs as its candidates."""
    candidates, annotations = [], []
    start = 0
    for paragraph in paragraphs:
        end = start + len(paragraph.split(" ")) + 2  # with <P> and </P>
        long = {"start_token": start, "end_token": end}
        candidates.append(long | {"top_level": True})
        if paragraph == question.paragraph and question.answerable:
            for spans in question.shorts or [[]]:
                shorts = [{"start_token": start + 1 + first, "end_token": start + 1 + last} for first, last in spans]
                annotations.append({"long_answer": long, "short_answers": shorts})
        start = end
    return {
        "example_id": number,
        "question_text": question.text,
        "document_text": " ".join(f"<P> {paragraph} </P>" for paragraph in paragraphs),
        "long_answer_candidates": candidates,
        "annotations": annotations or [{"long_answer": {"start_token": -1, "end_token": -1}, "short_answers": []}],
    }


def split_of(question: Question) -> str:
    """Return the question's split, by its hash."""
    draw = xxh3_64_intdigest(question.text.encode()) / 2**64
    return "test" if draw < HELD_OUT["test"] else "valid" if draw < sum(HELD_OUT.values()) else "train"


def assemble(folder: Path, out: Path) -> None:
    """Write a file of pages for each split."""
    distinct: dict[str, Question] = {}
    for question in questions(folder):
        distinct.setdefault(" ".join(re.findall(r"\w+", question.text.lower())), question)
    pool = list(distinct.values())
    vectorizer = TfidfVectorizer(sublinear_tf=True, stop_words="english")
    vectors = vectorizer.fit_transform([question.paragraph for question in pool])
    cosines = (vectors @ vectors.T).toarray()
    relatedness = cosines + (vectorizer.transform([question.text for question in pool]) @ vectors.T).toarray()
    splits = list(map(split_of, pool))
    out.mkdir(parents=True, exist_ok=True)
    for split in ("train", *HELD_OUT):
        lines = []
        for number, question in enumerate(pool):
            if splits[number] != split:
                continue
            rng = random.Random(question.text)
            size = rng.choice(PARAGRAPHS)
            chosen = [] if rng.random() < WITHOUT_GOLD else [number]
            answers = [" ".join(question.paragraph.split(" ")[slice(*spans[0])]) for spans in question.shorts]
            for other in np.argsort(-relatedness[number], kind="stable").tolist():
                # No held-out question's paragraph is in a training page, and none answers too but unmarked.
                unseen = split == "train" and splits[other] != "train"
                answers_too = pool[other].title == question.title and any(
                    answer in pool[other].paragraph for answer in answers
                )
                if other != number and not (unseen or answers_too) and cosines[other, [number, *chosen]].max() < SAME:
                    chosen.append(other)
                if len(chosen) == size:
                    break
            rng.shuffle(chosen)
            lines.append(json.dumps(page(question, number, [pool[index].paragraph for index in chosen])) + "\n")
        (out / f"{split}.jsonl").write_text("".join(lines), "utf-8")
        print(f"{split}: {len(lines):,} pages")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("out", type=Path)
    assemble(*vars(parser.parse_args()).values())
