import gzip
import json
import random

import pytest
from click.testing import CliRunner

from linkdesc_assets.cli.inference import evaluate
from linkdesc_assets.errors import LinkdescError
from linkdesc_assets.evaluation.benchmark_files import read_benchmark
from linkdesc_assets.evaluation.benchmark_files.ufet import singular
from linkdesc_assets.evaluation.benchmarks import score_constant, score_model
from linkdesc_assets.evaluation.figures import figure
from linkdesc_assets.text.spans import to_mention

TYPED = [
    ("They met in [[New York]] today .", ["location", "place", "city"]),
    ("[[She]] sang .", ["person"]),
    ("[[US]] troops left .", ["organization", "place", "country", "nation"]),
    ("We thanked [[the very old town mayor]]", ["person"]),
    ("We thanked [[the old town mayor]]", ["person", "head_of_state"]),
]
TRANSLATED = [
    ("Le [[chien]] dort .", "dog", "NOUN", "T"),
    ("Le [[chat]] dort .", "dog", "NOUN", "F"),
    ("Il [[court]] vite .", "run", "VERB", "T"),
    ("La [[ville]] dort .", "Town", "NOUN", "T"),
]
VOTES = {"quit": "TRUE TRUE FALSE", "go": "TRUE TRUE FALSE UNSURE", "leave": "TRUE TRUE TRUE"}


def ufet(rows, original=True):
    lines = []
    for marked, labels in rows:
        text, start, end = to_mention(marked)
        fields = [text[:start].split(), text[start:end], text[end:].split(), labels]
        keys = ["left_context_token", "mention_span", "right_context_token", "y_str"]
        if not original:
            keys, fields[::2] = ["left_sentence", "mention", "right_sentence", "seq_labels"], map(" ".join, fields[::2])
        lines.append(json.dumps(dict(zip(keys, fields, strict=True))))
    return {"dev.json": "\n".join(lines)}


def translations(rows, name="test.en-fr"):
    data, gold = [], []
    for number, (marked, lemma, pos, tag) in enumerate(rows):
        text, start, end = to_mention(marked)
        sides = {"sentence1": "word", "ranges1": "0-4", "sentence2": text, "ranges2": f"{start}-{end}"}
        data.append({"id": f"{name}.{number}", "lemma": lemma, "pos": pos, **sides})
        gold.append({"id": f"{name}.{number}", "tag": tag})
    return {f"{name}.data": json.dumps(data), f"{name}.gold": json.dumps(gold)}


def swords(marked="They [[left]] early.", votes=VOTES):
    text, start, end = to_mention(marked)
    target = {"context_id": "c", "target": text[start:end], "offset": start, "pos": "VERB"}
    release = {
        "contexts": {"c": {"context": text}},
        "targets": {"t": target | {"extra": {"coinco_lemma": "leave"}}},
        "substitutes": {word: {"target_id": "t", "substitute": word} for word in votes},
        "substitute_labels": {word: labels.split() for word, labels in votes.items()},
    }
    return {"swords_dev.json": json.dumps(release)}


FILES = {"ufet": ufet(TYPED), "translations": translations(TRANSLATED), "swords": swords()}


def read(benchmark, folder, files, name=""):
    for file, text in files.items():
        (folder / file).parent.mkdir(exist_ok=True)
        (folder / file).write_bytes(gzip.compress(text.encode()) if file.endswith(".gz") else text.encode())
    return read_benchmark(benchmark, folder / name)


def scores(subsets, *answers):
    [subset] = subsets.values()
    outcomes = subset.score_words(lambda mentions, count: [answer.split()[:count] for answer in answers])
    return {
        part or measure: found["value"]
        for measure, values, counted, groups, part in outcomes
        for found in figure("", "", "", values, counted, groups)
    }


@pytest.mark.parametrize("original", [True, False])
def test_ufet_keeps_short_mentions_that_are_no_pronoun(tmp_path, original):
    kept = read("ufet", tmp_path, ufet(TYPED, original))["dev"]
    assert kept.mentions == [to_mention(TYPED[row][0]) for row in (0, 2, 4)]


def test_ufet_f1_is_from_mean_precision_and_mean_recall(tmp_path):
    answers = (
        "Cities Town Place Port Area Location",
        "Army Country Power State Land",
        "Head_of_state Man Boss Chief Aide",
    )
    precision, recall = (2 + 1 + 1) / 15, (2 / 3 + 1 / 4 + 1 / 2) / 3
    expected = {"F1 of five words": 2 * precision * recall / (precision + recall), "first word right": 2 / 3}
    assert scores(read("ufet", tmp_path, FILES["ufet"]), *answers) == pytest.approx(expected, abs=1e-4)


def test_kinds_count_only_where_the_labels_hold_one(tmp_path):
    constant = score_constant("ufet", read("ufet", tmp_path, FILES["ufet"]))
    assert [(found["value"], found["count"]) for found in constant[1:]] == [(0.6667, 3), (0.5, 2)]


def test_only_plurals_are_folded():
    for pair in ("city cities", "movie movies", "church churches", "boss bosses", "house Houses", "day days"):
        assert len(set(map(singular, pair.split()))) == 1
    for pair in ("organ organization", "bass bas", "plan plane", "play player"):
        assert len(set(map(singular, pair.split()))) == 2


def test_translations_are_scored_on_true_pairs_by_part_of_speech(tmp_path):
    subsets = read("translations", tmp_path, FILES["translations"] | translations(TRANSLATED, "dev.fr-fr"))
    assert [example.mention.anchor for example in subsets["test.en-fr"].examples] == ["chien", "court", "ville"]
    result = scores(subsets, "a b c d Dog", "a b c d e Run", "town")
    assert result == {"hit in five words": 0.6667, "nouns": 1, "verbs": 0}
    with pytest.raises(LinkdescError, match="its pairs are in one language"):
        read_benchmark("translations", tmp_path / "dev.fr-fr.data")


@pytest.mark.parametrize(("answer", "right"), [("Left Leave a b c d Quit", 1), ("a b c d e quit", 0), ("leave go", 0)])
def test_swords_skips_the_target_and_needs_most_judges(tmp_path, answer, right):
    assert scores(read("swords", tmp_path, swords()), answer) == {"hit in five words": right, "verbs": right}


def test_the_constant_answer_is_the_five_words_that_cover_most(tmp_path):
    rows = [("[[mot]]", lemma, "NOUN", "T") for lemma in "abcdeffggg"]
    assert score_constant("translations", read("translations", tmp_path, translations(rows)))[0]["value"] == 0.8


def test_one_folder_may_hold_them_all(tmp_path):
    others = {"packed/test.json.gz": ufet(TYPED)["dev.json"], "ontonotes/g_dev.json": ufet(TYPED)["dev.json"]}
    files = FILES["ufet"] | FILES["translations"] | FILES["swords"] | others
    assert [list(read(name, tmp_path, files)) for name in FILES] == [["dev", "test"], ["test.en-fr"], ["swords_dev"]]


@pytest.mark.parametrize(
    ("benchmark", "old", "new", "message"),
    [
        ("ufet", '"y_str": ["person"]', '"y_str": []', "line 2: not a UFET mention: y_str"),
        ("ufet", '"She"', "She", "line 2: expected one JSON object on each line"),
        ("translations", '"lemma": "run", ', "", "test.en-fr.2: 'lemma' must be a word"),
        ("swords", '"offset": 5', '"offset": 4', "t: offset 4 gives ' lef', not 'left'"),
        ("swords", '"UNSURE"', '"maybe"', "go: its substitute_labels must be"),
        ("swords", '"contexts"', '"texts"', "not a Swords file: contexts: field required"),
    ],
)
def test_a_mistake_is_named(tmp_path, benchmark, old, new, message):
    with pytest.raises(LinkdescError, match=message):
        read(benchmark, tmp_path, {name: text.replace(old, new) for name, text in FILES[benchmark].items()})


@pytest.mark.parametrize("benchmark", FILES)
def test_a_damaged_file_never_gives_a_traceback(tmp_path, benchmark):
    rng = random.Random(0)
    name, text = next(iter(FILES[benchmark].items()))
    for _ in range(100):
        cut = rng.randrange(len(text))
        damaged = text[:cut] + text[cut + rng.choice([1, 5, len(text)]) :]
        try:
            score_constant(benchmark, read(benchmark, tmp_path, FILES[benchmark] | {name: damaged}, name))
        except LinkdescError as error:
            assert "\n" not in str(error)


def test_a_model_is_scored_by_the_words_that_it_shows(describer, built, tmp_path):
    marked = "The river runs through [[Paris]] to the sea."
    words = [word["word"] for word in describer.describe(marked)["mentions"][0]["words"]]
    rows = [(marked, words[4], "NOUN", "T"), (marked, words[5], "VERB", "T")]
    figures = score_model(describer, "translations", read("translations", tmp_path, translations(rows)))
    assert [found["value"] for found in figures] == [0.5, 1, 0]
    arguments = ["translations", str(tmp_path), "--teacher", "--config", str(built.config)]
    first_row = CliRunner().invoke(evaluate, arguments, catch_exceptions=False).stdout.splitlines()[0]
    assert "0.500  (0.000–1.000, n = 2)  prompted teacher" in first_row
    assert first_row.endswith("one constant answer 1.000")


def test_the_published_files(shared):
    constant = {name: score_constant(name, read_benchmark(name, shared / "data" / "words"))[0] for name in FILES}
    assert (constant["translations"]["count"], constant["swords"]["count"]) == (270, 370)
    assert constant["ufet"]["value"] == pytest.approx(0.15, abs=0.02)
