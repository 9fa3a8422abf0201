"""The Describer and the Answerer as programs use them: with their data, their processes and their deployments."""

import json
import multiprocessing
import os
import pickle
import re
import select
import shutil
import subprocess
import sys
import time

import cloudpickle
import datasets
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import torch
from safetensors.torch import load_file, save_file

from linkdesc_assets import Answerer, Describer, LinkdescError
from linkdesc_assets.model.encoder.loading import load_encoder
from linkdesc_assets.model.pretrained import locate
from linkdesc_assets.qa.model import Member
from linkdesc_assets.stages.layout import need
from linkdesc_assets.store.artifacts import Recipe, find

PARIS, GUITAR = "The river runs through [[Paris]] to the sea.", "He plays the [[guitar]]."
PLAIN = "The river runs through Paris to the sea."
PAGE = "The river runs through Paris.\n\nHe plays the guitar in Vienna."
COLUMNS = {
    "iterator": iter,
    "tuple": tuple,
    "series": lambda rows: pd.Series(rows, index=[7, 3]),
    "numpy": np.array,
    "arrow": pa.array,
    "arrow scalars": lambda rows: list(pa.array(rows)),
    "chunked": lambda rows: pa.chunked_array([rows]),
    "datasets": lambda rows: datasets.Dataset.from_dict({"rows": rows})["rows"],
}


def write_answerer(path, backbone, seed):
    """A reader with random heads, which answers every question."""

    def write(out):
        torch.manual_seed(seed)
        member, tokenizer = Member.start(locate(str(backbone)), short_classifier=True)
        torch.nn.init.normal_(member.heads.answers.weight, std=0.1)
        member.save(tokenizer, out / "1")
        facts = {"models": ["1"], "tokens": 64, "shortlist": 0, "thresholds": {"long": 0, "short": 0}}
        (out / "answerer.json").write_text(json.dumps(facts))
        return {}

    return Recipe(path, seed, write).build().path


@pytest.fixture(scope="module")
def answerer_folder(tmp_path_factory, tiny_model):
    return write_answerer(tmp_path_factory.mktemp("answerer") / "answerer", tiny_model, 0)


@pytest.fixture(scope="module")
def answerer(answerer_folder, describer):
    return Answerer.load(answerer_folder, describer=describer, precision="fp32")


@pytest.fixture
def model_copy(built, tmp_path):
    return shutil.copytree(built.folder / "data" / "model", tmp_path / "model")


@pytest.fixture(scope="module")
def other_model(built, tmp_path_factory):
    """The model with the rows of each weight in reverse."""

    def write(out):
        find(built.folder / "data" / "model").copy_to(out, shutil.copy)
        for name in ("encoder/model", "articles", "context"):
            weights = load_file(file := out / f"{name}.safetensors")
            save_file({key: weight.flip(0) for key, weight in weights.items()}, file, {"format": "pt"})
        return {}

    return Recipe(tmp_path_factory.mktemp("other") / "model", 0, write).build().path


@pytest.fixture(scope="module")
def unmarked(built, describer):
    """A sentence in which the model finds a mention."""
    texts = pq.read_table(need(built.settings, "train_dataset", "en").files()[0])["text"]
    return next(result["text"] for result in describer.describe(texts) if result["mentions"])


def copy_over(new, old):
    shutil.copytree(new, old, dirs_exist_ok=True)


def readings(result):
    return [(mention["words"], mention["article"]) for mention in result["mentions"]]


@pytest.mark.parametrize("column", COLUMNS.values(), ids=COLUMNS)
def test_any_column_reads_as_a_list(describer, answerer, column):
    texts, spans, questions = [PARIS, GUITAR], [[[23, 28]], [[4, 9]]], ["Where?", "Who plays?"]
    assert describer.describe(column(texts)) == describer.describe(texts)
    assert describer.describe(column([PLAIN] * 2), column(spans)) == describer.describe([PLAIN] * 2, spans)
    assert describer.compare(column(texts), column(texts[::-1])) == describer.compare(texts, texts[::-1])
    assert describer.senses(column(texts), np.int64(2)) == describer.senses(texts, 2)
    assert answerer.ask(column(questions), column([PAGE] * 2)) == answerer.ask(questions, PAGE)


@pytest.mark.parametrize(
    "spans",
    [zip([4], [9], strict=True), (4, 9), [(4.0, 9.0)], np.array([[4, 9]]), [{"start": np.int32(4), "end": 9}]],
)
def test_the_given_span_is_the_one_described(describer, spans):
    result = describer.describe(np.str_(PLAIN), spans, language=None, words=np.int64(10))
    assert json.dumps(result) == json.dumps(describer.describe("The [[river]] runs through Paris to the sea."))


def test_no_spans_give_no_mentions(describer, unmarked):
    assert describer.link(unmarked, []) == []
    none, found, given = describer.link([unmarked, unmarked, PLAIN], [[], None, [(23, 28)]])
    assert (none, [article["title"] for article in given]) == ([], ["Paris"])
    assert [article["title"] for article in found] == [article["title"] for article in describer.link(unmarked)] != []


def test_one_value_goes_with_each_of_a_list(describer, answerer):
    expected = describer.compare([PARIS, PARIS], [PARIS, GUITAR])
    assert describer.compare(PARIS, [PARIS, GUITAR]) == describer.compare((PLAIN, 23, 28), (PARIS, GUITAR)) == expected
    assert describer.compare(PARIS, []) == []
    assert answerer.ask("Where?", [PAGE, PLAIN]) == answerer.ask(["Where?"] * 2, [PAGE, PLAIN])


def test_a_language_is_named_by_any_form_of_its_code(describer):
    def scores(language):
        return describer.describe("De [[Vienne]] au [[bajo]] en [[Paris]].", language=language)

    assert scores("EN") == scores("en-GB") == scores("en_US") == scores("eng") == scores("en") != scores("")
    assert scores("pt-BR") == scores("zh_min_nan") == scores("simple") == scores(None) == scores("")


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda model: model.describe(pd.DataFrame({"text": [PARIS]})), "DataFrame: pass one of its columns"),
        (lambda model: model.describe(pa.table({"text": [PARIS]})), "Table: pass one of its columns"),
        (lambda model: model.senses(datasets.Dataset.from_dict({"text": [PARIS]})), "pass one of its columns"),
        (lambda model: model.describe({"text": PARIS}), r"\(dict\)"),
        (lambda model: model.describe({PARIS}), r"\(set\)"),
        (lambda model: model.describe(PARIS.encode()), r"\(bytes\)"),
        (lambda model: model.describe(None), "not None"),
        (lambda model: model.describe([PARIS, None]), "row 1: expected a text, not None"),
        (lambda model: model.link(pd.Series([PARIS, np.nan])), "row 1: expected a text, not nan"),
        (lambda model: list(model.describe_stream([PARIS, "[[a"])), "row 1: unbalanced"),
        (lambda model: model.describe(PLAIN, [(4.5, 9)]), "whole number for an offset, not 4.5"),
        (lambda model: model.describe(PLAIN, [(4, 9, 1)]), r"\(start, end\)"),
        (lambda model: model.describe([PLAIN] * 2, (4, 9)), "row 0: expected a list of"),
        (lambda model: model.describe([PLAIN] * 2, []), "2 texts need as many"),
        (lambda model: model.describe(PARIS, words=-1), "for words, not -1"),
        (lambda model: model.senses([PARIS], 1.5), "for senses, not 1.5"),
        (lambda model: model.describe(PARIS, language="english"), "'english' is not a code .* has en, es, fr"),
        (lambda model: model.compare([PARIS] * 3, [PARIS, np.nan, np.nan]), "second list, row 1"),
        (lambda model: model.compare([PARIS], [PARIS] * 2), "cannot pair 1 texts with 2"),
        (lambda model: model.load(None), "a folder's path"),
    ],
)
def test_a_mistake_is_named(describer, call, cause):
    with pytest.raises(LinkdescError, match=cause):
        call(describer)


def test_a_mistake_in_a_question_is_named(answerer):
    with pytest.raises(LinkdescError, match="row 1: expected a page, not None"):
        answerer.ask("Where?", [PAGE, None])
    with pytest.raises(LinkdescError, match=r"row 0: expected \(question, page\)"):
        list(answerer.ask_stream(["Hi"]))


@pytest.mark.parametrize("hidden", ["\u200b", "\u200e", "\u00ad", "\u200d"])
def test_invisible_characters_change_no_answer(describer, answerer, unmarked, hidden):
    def hide(text):
        return hidden + re.sub(r"(?<=\w)|(?=\w)", hidden, text)

    for text in (PARIS, unmarked):
        result, expected = describer.describe(hide(text)), describer.describe(text)
        assert (result["text"], readings(result)) == (hide(expected["text"]), readings(expected))
        for mention, plain in zip(result["mentions"], expected["mentions"], strict=True):
            assert result["text"][mention["start"] : mention["end"]] == mention["text"]
            assert mention["text"].replace(hidden, "") == plain["text"]
    assert describer.compare(hide(PARIS), GUITAR) == describer.compare(PARIS, GUITAR)
    result, expected = answerer.ask(hide("Which river?"), hide(PAGE)), answerer.ask("Which river?", PAGE)
    for kind in ("long", "short"):
        assert hide(PAGE)[result[kind]["start"] : result[kind]["end"]] == result[kind]["text"]
        assert result[kind]["text"].replace(hidden, "") == expected[kind]["text"]
        assert result[kind]["score"] == expected[kind]["score"]


@pytest.mark.parametrize("part", ["\u0301\u0316", "ab"], ids=["accents", "letters"])
def test_a_huge_word_is_read_in_linear_time(describer, answerer, part):
    def seconds(word):
        start = time.process_time()
        marked, _ = describer.describe([f"In [[{word}]].", word])
        assert marked["mentions"][0]["end"] - 3 == len(word) == answerer.ask(word, word)["long"]["end"]
        assert describer.compare(f"[[{word}]]", f"[[{word}]]")["same"]
        return time.process_time() - start

    small, large = (seconds(f"a{part * count}b") for count in (10_000, 100_000))
    assert large < 25 * small + 1  # quadratic time would be a hundred times


def test_fp32_is_used_to_search_the_articles(describer):
    search = describer.link_model.articles.search
    queries = search.rows[:3].float()
    torch.testing.assert_close(search.top(queries, 2).rough, queries @ search.rows.float().T)


@pytest.mark.parametrize("precision", ["fp32", "auto"])
def test_a_loaded_model_keeps_its_answers_when_its_folder_is_written_over(model_copy, other_model, precision):
    model = Describer.load(model_copy, precision=precision)
    before = model.describe([PARIS, PLAIN]), model.compare(PARIS, GUITAR)
    copy_over(other_model, model_copy)
    assert (model.describe([PARIS, PLAIN]), model.compare(PARIS, GUITAR)) == before
    assert Describer.load(model_copy, precision=precision).describe([PARIS, PLAIN]) != before[0]


@pytest.mark.parametrize("backbone", ["tiny_model", "tiny_bart"])
def test_an_encoder_does_not_depend_on_its_file(request, backbone, tmp_path):
    folder = write_answerer(tmp_path / "answerer", request.getfixturevalue(backbone), 0) / "1"
    encoder, file = load_encoder(folder), folder / "encoder" / "model.safetensors"
    before = encoder.states([[0, 5, 6, 2]])
    file.write_bytes(bytes(file.stat().st_size))
    assert torch.equal(encoder.states([[0, 5, 6, 2]]), before)


def test_a_pickle_is_small_and_stands_for_one_model(model_copy, other_model):
    model = Describer.load(model_copy, precision="fp32")
    pickled, fingerprint = cloudpickle.dumps(model), datasets.fingerprint.Hasher.hash(model.describe)
    expected = model.describe(PARIS)
    assert len(pickled) < 1000
    assert datasets.fingerprint.Hasher.hash(Describer.load(model_copy, precision="fp32").describe) == fingerprint
    del model
    copy_over(other_model, model_copy)
    unpickled = pickle.loads(pickled)
    with pytest.raises(LinkdescError, match="has changed since"):
        unpickled.describe(PARIS)
    other = Describer.load(model_copy, precision="fp32")
    assert datasets.fingerprint.Hasher.hash(other.describe) != fingerprint
    assert pickle.loads(pickle.dumps(other)).describe(PARIS) == other.describe(PARIS) != expected


def test_a_spawned_worker_loads_each_model_once(model_copy, answerer_folder):
    model = Describer.load(model_copy, precision="fp32")
    answerer = Answerer.load(answerer_folder, describer=model, precision="fp32")
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        assert pool.apply_async(answerer.ask, ("Where?", PAGE)).get(120) == answerer.ask("Where?", PAGE)
        shutil.rmtree(model_copy)
        assert pool.map_async(model.describe, [PARIS, GUITAR]).get(120) == list(map(model.describe, [PARIS, GUITAR]))


FORKING = """
import multiprocessing, sys, datasets
from linkdesc_assets import Answerer, Describer
model, texts = Describer.load(sys.argv[1], precision="fp32"), [sys.argv[3] * 50] * 4
answerer = Answerer.load(sys.argv[2], describer=model, precision="fp32")
def titles(articles):
    return [article and article["title"] for article in articles]
expected, answer = titles(model.link(texts)[0]), answerer.ask("Where?", texts[0])["short"]["text"]
with multiprocessing.get_context("fork").Pool(2) as pool:
    assert list(map(titles, pool.map_async(model.link, texts).get(60))) == [expected] * 4
    assert pool.apply_async(answerer.ask, ("Where?", texts[0])).get(60)["short"]["text"] == answer
dataset = datasets.Dataset.from_dict({"text": texts})
mapped = dataset.map(lambda row: {"to": titles(model.link(row["text"]))}, num_proc=2)
assert list(mapped["to"]) == [expected] * 4
"""


def test_forked_workers_answer_after_their_parent_has_used_its_threads(built, answerer_folder):
    environment = os.environ | {"OMP_NUM_THREADS": "2", "OMP_WAIT_POLICY": "passive", "TOKENIZERS_PARALLELISM": "true"}
    command = [sys.executable, "-c", FORKING, built.folder / "data" / "model", answerer_folder, PARIS]
    subprocess.run(command, env=environment, check=True, timeout=200)


@pytest.mark.parametrize(
    ("command", "line", "field", "expected"),
    [
        ("describe", PARIS, "text", PLAIN),
        ("compare", f"{PARIS}\t{PARIS}", "same", True),
        ("ask", json.dumps({"question": "Where?", "page": PAGE}), "question", "Where?"),
    ],
    ids=["describe", "compare", "ask"],
)
def test_a_waiting_line_is_answered(built, answerer_folder, command, line, field, expected):
    arguments = built.command(command, "--json", "--input", "-", *["--model", answerer_folder] * (command == "ask"))
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONUNBUFFERED"}
    with subprocess.Popen(arguments, 0, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=environment) as process:
        for _ in range(2):
            process.stdin.write(f"{line}\n".encode())
            answered = select.select([process.stdout], [], [], 120)[0]
            assert answered or process.kill()
            assert json.loads(process.stdout.readline())[field] == expected
    assert process.returncode == 0
