import json
import subprocess
import sys
from pathlib import Path

import pytest

from linkdesc_assets import sample

PARIS, GUITAR = "The river runs through [[Paris]] to the sea.", "He plays the [[guitar]]."


def test_init_writes_settings_once(empty):
    assert empty.run("init", "--preset", "sample").returncode == 0
    assert "already exists" in empty.run("init").stderr
    assert empty.settings.mirror == "sample"


def test_describe_prints_a_table_for_people(built, describer):
    [mention] = describer.describe(PARIS)["mentions"]
    line = built.run("describe", PARIS).stdout
    assert line.startswith("Paris  ")
    assert line.endswith(f"→ Paris ({mention['article']['qid']})\n")


def test_output_lines_match_the_lines_of_a_file_as_windows_saves_it(built, empty):
    (empty.folder / "in.txt").write_bytes(f"\ufeff{PARIS}\r\n\r\n😀 <mask> [[guitar]]\r\n".encode())
    results = empty.json("describe", "--input", "in.txt", "--model", built.folder / "data" / "model")
    assert [result["text"] for result in results] == [
        "The river runs through Paris to the sea.",
        "",
        "😀 <mask> guitar",
    ]
    assert [[mention["start"] for mention in result["mentions"]] for result in results] == [[23], [], [9]]


def test_the_lines_before_a_bad_one_are_answered(built):
    done = built.run("describe", "--json", "-", stdin=f"{PARIS}\n\n[[open\n{PARIS}\n".encode())
    assert (done.returncode, done.stdout.count("\n")) == (1, 2)
    assert "line 3: unbalanced brackets" in done.stderr


def test_compare_and_senses_read_standard_input(built, strict_model):
    results = built.json(
        "compare", "-", "--model", strict_model, stdin=f"{PARIS}\t{PARIS}\n\n{PARIS}\t{GUITAR}\n".encode()
    )
    assert [result["same"] for result in results] == [True, None, False]
    results = built.json(
        "senses", "--input", "-", "--model", strict_model, stdin=f"{PARIS}\n{GUITAR}\n\n{PARIS}\n".encode()
    )
    assert [result["sense"] for result in results] == [0, 1, None, 0]


def test_evaluate_scores_a_benchmarks_file(built, tmp_path):
    pair = "In <word>Paris</word> .\tIn <word>Paris</word> ."
    (tmp_path / "dev.tsv").write_text(f"context1\tcontext2\tlabel\n{pair}\tT\n{pair}\tF\n")
    [figure] = built.json("evaluate", "am2ico", tmp_path / "dev.tsv")
    assert (figure["measure"], figure["value"], figure["count"]) == ("am2ico accuracy", 0.5, 2)


def test_extract_prints_a_line_an_article(empty):
    sample.write_mirror(empty.folder)
    [dump] = empty.folder.rglob("frwiki*.bz2")
    articles = list(map(json.loads, empty.run("extract", dump).stdout.splitlines()))
    anchors = {(one["text"][link["start"] : link["end"]], link["target"]) for one in articles for link in one["links"]}
    assert len(articles) == 36
    assert ("Autriche", "Autriche") in anchors


@pytest.mark.parametrize(
    ("arguments", "stdin", "cause"),
    [
        (["describe", "[[a"], b"", "never closed"),
        (["describe"], b"", "give either the text"),
        (["describe", "--input", "absent.txt"], b"", "absent.txt"),
        (["describe", "[[a]]", "--model", "absent"], b"", "no model at absent"),
        (["senses", "-"], b"[[a]]\n\nb]]\n", "standard input, line 3: unbalanced"),
        (["senses", "-"], b"[[a]]\n[[\xe9]]\n", "line 2: a text is not valid UTF-8"),
        (["compare", "[[a]]"], b"", "expected two texts"),
        (["build", "--until", "modle"], b"", "no asset 'modle'"),
        (["build", "--language", "de"], b"", "'de' is not among the languages"),
        (["build", "--config", "absent.toml"], b"", "run `linkdesc init`"),
        (["buidl"], b"", "No such command"),
    ],
)
def test_a_mistake_gets_one_line(built, arguments, stdin, cause):
    done = built.run(*arguments, stdin=stdin)
    assert (done.returncode != 0, done.stdout, done.stderr.count("\n")) == (True, "", 1)
    assert cause in done.stderr


def imported(project, *arguments):
    command = [sys.executable, "-X", "importtime", *arguments]
    done = subprocess.run(command, cwd=project.folder, capture_output=True, text=True, check=True)
    return {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}


def test_the_command_line_and_the_definitions_import_no_torch(project):
    project.add("[qa]")
    assert "torch" not in imported(project, "-c", "from linkdesc_assets.definitions import defs")
    assert {"torch", "dagster"}.isdisjoint(imported(project, "-m", "linkdesc_assets", "--help"))
    assert {"torch", "pandas"}.isdisjoint(imported(project, "-m", "linkdesc_assets", "status"))


def test_describing_imports_neither_transformers_nor_the_pipeline(built):
    modules = imported(built, "-m", "linkdesc_assets", "describe", PARIS)
    assert modules & {"torch", "transformers", "dagster", "duckdb", "datasets"} == {"torch"}


def test_the_gpu_benchmark_needs_none_of_the_pipelines_packages(empty):
    modules = imported(empty, Path(__file__).parents[2] / "benchmarks" / "gpu.py", "--tiny", "--only", "check")
    assert modules & {"torch", "dagster", "duckdb", "pydantic", "rapidfuzz", "orjson"} == {"torch"}
