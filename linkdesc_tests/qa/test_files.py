import bz2
import gzip
import json
import random
import zipfile

import pytest

from linkdesc_assets.errors import LinkdescError
from linkdesc_assets.qa.examples import Annotation, stored
from linkdesc_assets.qa.files import read_examples
from linkdesc_assets.qa.splits import write_examples

TOKENS = [
    "<H1>",
    "Tin",
    "</H1>",
    "<P>",
    "Tin",
    "melts",
    "at",
    "232",
    "°C",
    ".",
    "</P>",
    "<Ul>",
    "<Li>",
    "x",
    "</Li>",
    "</Ul>",
]
NONE = {"start_token": -1, "end_token": -1}


def natural(number=1, original=False):
    spans = [{"start_token": start, "end_token": end} for start, end in ((3, 11), (11, 16), (12, 15), (7, 9))]
    page = {"document_tokens": [{"token": own} for own in TOKENS]} if original else {"document_text": " ".join(TOKENS)}
    return page | {
        "example_id": -number,
        "question_text": f"when does tin melt {number}",
        "long_answer_candidates": [own | {"top_level": place < 2} for place, own in enumerate(spans[:3])],
        "annotations": [
            {"long_answer": spans[0], "short_answers": [spans[3]], "yes_no_answer": "NONE"},
            {"long_answer": spans[0], "short_answers": [], "yes_no_answer": "YES"},
            {"long_answer": NONE, "short_answers": [], "yes_no_answer": "NONE"},
        ],
    }


def lines(rows, end="\n"):
    return "".join(json.dumps(row) + end for row in rows)


@pytest.mark.parametrize("original", [False, True])
@pytest.mark.parametrize("pack", [bytes, gzip.compress, bz2.compress])
@pytest.mark.parametrize(("start", "end"), [("", "\n"), ("\ufeff\r\n", "\r\n\r\n")])
def test_every_form_of_natural_questions_reads_the_same(tmp_path, original, pack, start, end):
    (file := tmp_path / "questions").write_bytes(pack((start + lines([natural(1, original)] * 2, end)).encode()))
    example, _ = read_examples(file)
    assert (example.id, example.text, example.candidates) == ("-1", " ".join(TOKENS), [(3, 11), (11, 16)])
    assert example.annotations == [Annotation((3, 11), {(7, 9)}), Annotation((3, 11), yes_no=True), Annotation()]
    assert example.target() == (0, (7, 9))


@pytest.mark.parametrize("seed", range(20))
def test_a_squad_answer_is_found_in_its_article(tmp_path, seed):
    rng, paragraphs, answers = random.Random(seed), [], []
    for number in range(rng.randint(1, 4)):
        words = rng.choices(["tin", "é", "e\u0301a", "3.5", "😀", "(", "l'eau", "\n\n", "東京", "</s>"], k=12)
        before, answer = " ".join(words[:6]) + " ", f"x {' '.join(words[6:9])} y"
        question = {"id": number, "question": "?", "answers": [{"text": answer, "answer_start": len(before)}]}
        paragraphs.append({"context": f"{before}{answer} {words[9]}", "qas": [question]})
        answers.append(answer)
    paragraphs[-1]["qas"].append({"id": "none", "question": "?", "is_impossible": True, "answers": []})
    content = json.dumps({"version": "2", "data": [{"paragraphs": paragraphs}]}, indent=seed % 2 or None)
    (file := tmp_path / "squad.json").write_text(content, rng.choice(["utf-8", "utf-8-sig"]))
    *examples, impossible = read_examples(file)
    assert [(own.target()[0], own.page.source(own.target()[1])) for own in examples] == list(enumerate(answers))
    assert list(map(impossible.page.source, impossible.candidates)) == [own["context"].strip() for own in paragraphs]
    assert (impossible.target(), impossible.annotations) == (None, [Annotation()])


WRONG_START = {"context": "a b", "qas": [{"id": 7, "question": "?", "answers": [{"text": "b", "answer_start": 0}]}]}


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "bad: not valid JSON"),
        (b'{"question": "x"}', "neither Natural Questions nor"),
        (lines([natural()]).encode() + b'\n{"question_text', "line 3: not valid JSON"),
        (
            lines([natural() | {"document_text": "a b"}]).encode(),
            "line 1: the tokens 3 to 11 are not within a page of 2",
        ),
        (lines([{"question_text": "x"}]).encode(), "line 1: the field 'document_text' is missing"),
        (gzip.compress(lines(map(natural, range(3000))).encode())[:-30], "ended"),
        (json.dumps({"data": [{"paragraphs": [WRONG_START]}]}).encode(), "article 1: the answer 'b' to question 7"),
    ],
    ids=range(7),
)
def test_a_fault_is_named_with_its_place(tmp_path, content, cause):
    (file := tmp_path / "bad").write_bytes(content)
    with pytest.raises(LinkdescError, match=cause):
        list(read_examples(file))


def test_no_question_is_in_two_splits(tmp_path):
    (train := tmp_path / "a").write_text(lines(map(natural, [*range(200), *range(200)])))
    (test := tmp_path / "b").write_text(lines([natural(3) | {"question_text": "When does tin melt 3?"}]))
    files = {"train": [train], "valid": [], "test": [test]}
    info = write_examples(files, tmp_path, 0.2, 0)
    ids = {split: {own.id for own in stored(tmp_path / f"{split}.parquet")} for split in files}
    assert (sum(map(len, ids.values())), ids["test"], info["dropped"]) == (200, {"-3"}, {"also in test": 2})
    assert len(ids["valid"]) == pytest.approx(40, abs=15)
    [kept], [read] = stored(tmp_path / "test.parquet"), read_examples(test)
    assert (kept.candidates, kept.annotations) == (read.candidates, read.annotations)
    assert kept.similarity[0] > kept.similarity[1] == 0
    with pytest.raises(LinkdescError, match=r"left for qa\.valid: name files"):
        write_examples(files, tmp_path, 1e-9, 5)


def test_the_limit_is_shared_among_training_files_and_spares_the_test(tmp_path, capsys):
    for name, first in (("a", 0), ("b", 100), ("c", 200)):
        with zipfile.ZipFile(tmp_path / f"{name}.zip", "w", zipfile.ZIP_DEFLATED) as archive:
            archive.writestr("questions.jsonl", lines(map(natural, range(first, first + 50))))
    write_examples(
        {"train": [tmp_path / "a.zip", tmp_path / "b.zip"], "valid": [], "test": [tmp_path / "c.zip"]},
        tmp_path,
        0.3,
        20,
    )
    ids = sorted(-int(own.id) for file in tmp_path.glob("*.parquet") for own in stored(file))
    assert ids == [*range(10), *range(100, 110), *range(200, 250)]
    assert "only the first 10 questions of b.zip" in capsys.readouterr().err
