import shutil
import subprocess
import sys
import unicodedata

import pyarrow.parquet as pq
import pytest

from linkdesc_assets import Describer, LinkdescError
from linkdesc_assets.stages.layout import need
from linkdesc_tests.conftest import SAME_THRESHOLD

PARIS = "The river runs through [[Paris]] to the sea."


def words(result):
    return [[word["word"] for word in mention["words"]] for mention in result["mentions"]]


def titles(result):
    return [mention["article"] and mention["article"]["title"] for mention in result["mentions"]]


def test_marked_spans_get_offsets_words_and_articles(describer):
    result = describer.describe("De [[Vienne]] à [[Paris]].", language="fr")
    assert result["text"] == "De Vienne à Paris."
    assert [(one["start"], one["end"], one["text"]) for one in result["mentions"]] == [
        (3, 9, "Vienne"),
        (12, 17, "Paris"),
    ]
    assert titles(result) == ["Vienna", "Paris"]
    assert words(result)[0] != words(result)[1]
    weights = [word["weight"] for word in result["mentions"][0]["words"]]
    assert (weights, sum(weights)) == (sorted(weights, reverse=True), pytest.approx(1, abs=1e-3))


def test_a_text_gets_the_same_answer_alone_in_a_batch_and_with_offsets(describer):
    alone = describer.describe(PARIS)
    batch = describer.describe(["", "[[Vienna]] is a city. " * 40, PARIS, "No marks."])
    offsets = describer.describe(alone["text"], [(23, 28)])
    assert words(alone) == words(batch[2]) == words(offsets)
    assert batch[0] == {"text": "", "mentions": []}
    assert [article["title"] for article in describer.link(PARIS)] == ["Paris"]


def test_a_text_longer_than_the_window_is_described_to_its_end(describer):
    result = describer.describe("[[Paris]], " * 600 + "[[guitar]].")
    assert [mention["start"] for mention in result["mentions"]] == list(range(0, 4201, 7))
    short = describer.describe("[[Paris]], " * 40 + "[[guitar]].")  # the same surroundings, within one window
    assert words(result)[-2][0] == words(short)[-2][0] != words(result)[-1][0]


def test_decomposed_accents_read_as_composed_ones(describer):
    text = "El [[río]] está en París."
    assert words(describer.describe(unicodedata.normalize("NFD", text))) == words(describer.describe(text))


def test_mentions_are_found_without_marks(built, describer):
    rows = pq.read_table(need(built.settings, "train_dataset", "es").files()[0]).to_pylist()
    linked = {(row["text"], span["start"], span["end"], f"Q{span['item']}") for row in rows for span in row["spans"]}
    results = describer.describe([row["text"] for row in rows])
    found = {
        (own["text"], one["start"], one["end"], (one["article"] or {}).get("qid"))
        for own in results
        for one in own["mentions"]
    }
    assert len(found & linked) > 0.6 * max(len(found), len(linked))


def test_an_unknown_name_gets_words_and_no_article(describer):
    result = describer.describe("The river runs through [[Zqxwvk]] to the sea.")
    assert (titles(result), len(words(result)[0])) == ([None], 10)


def test_compare_uses_the_stored_threshold(strict_describer):
    describer, other = strict_describer, "He plays the [[guitar]]."
    same, different = describer.compare([PARIS, PARIS], [PARIS, other])
    assert same == {"similarity": 1, "same": True}
    assert different["similarity"] < describer.link_model.calibration.same_threshold == SAME_THRESHOLD
    assert different["same"] is False
    assert describer.compare(("He plays the guitar.", 13, 19), PARIS) == pytest.approx(different, abs=1e-3)


def test_senses_groups_texts_and_describes_each_group(describer):
    texts = [PARIS, "He plays the [[guitar]].", "The river is in [[Paris]].", "She plays the [[guitar]]."]
    results = describer.senses(texts, 2)
    assert [result["sense"] for result in results] == [0, 1, 0, 1]
    assert results[0]["words"] == results[2]["words"] != results[1]["words"]
    with pytest.raises(LinkdescError, match="4 texts into 5 senses"):
        describer.senses(texts, 5)


def test_a_copied_model_runs_without_the_pipelines_packages(built, tmp_path):
    shutil.copytree(built.folder / "data" / "model", tmp_path / "model")
    program = f"""
import sys
sys.modules.update(dict.fromkeys(["dagster", "datasets", "duckdb", "wandb"]))
from linkdesc_assets import Describer
print(Describer.load("model").link({PARIS!r})[0]["title"])"""
    assert subprocess.run([sys.executable, "-c", program], cwd=tmp_path, capture_output=True).stdout == b"Paris\n"
    (tmp_path / "model" / "aliases.parquet").write_bytes(b"")
    with pytest.raises(LinkdescError, match="missing or changed"):
        Describer.load(tmp_path / "model")
