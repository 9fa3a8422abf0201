import json
import shutil

import pyarrow.parquet as pq
import pytest

from linkdesc_assets import Describer, LinkdescError
from linkdesc_assets.stages import gating, publishing, reporting
from linkdesc_assets.stages.layout import need
from linkdesc_assets.stages.naming import article_named
from linkdesc_assets.store.artifacts import find
from linkdesc_assets.text.spans import to_mention
from linkdesc_assets.training import calibrate
from linkdesc_assets.training.trainer import run

SENTENCES = ["The [[Zqxwvk]] is a bird.", "A [[Zqxwvk]] lives in the forest.", "We saw the [[Zqxwvk]] fly."]
RETRAINED = ["trained_model", "evaluation_report", "published_model"]


def model(project, link="model"):
    return find(project.folder / "data" / link).info["model"]


def page(project):
    return (need(project.settings, "evaluation_report").path / "report.html").read_text("utf-8")


def named(project):
    articles = Describer.load(project.folder / "data" / "model").link("The [[Zqxwvk]] lives in [[Paris]].")
    return [article and article["title"] for article in articles]


def test_the_published_model_has_a_card(built):
    card = (built.folder / "data" / "model" / "README.md").read_text("utf-8")
    for fact in ("| es | 2026-01-01 | 36 |", "| top-10 overlap | all | default |", '"steps": 150', "model-written"):
        assert fact in card
    assert "editors" not in card
    assert card.index("| precision of named articles |") < card.index("| top-10 overlap |")


@pytest.mark.slow
def test_a_collapsed_model_fails_its_check_and_is_not_published(project, monkeypatch):
    def collapsed(learner, *arguments):
        info = train(learner, *arguments)
        learner.objective.heads.decoder.weight.zero_()
        return info

    train, before = run.train, model(project)
    monkeypatch.setattr(run, "train", collapsed)
    project.edit("steps = 150", "steps = 4")
    project.make("evaluation_report")
    done = project.run("build")
    assert "Check not_collapsed failed for default" in done.stderr
    assert done.stderr.splitlines()[-1].startswith("linkdesc: published_model: default has collapsed")
    assert (done.returncode, model(project)) == (1, before)


def test_a_model_that_links_worse_is_refused_unless_the_tolerance_allows_it(project, monkeypatch):
    monkeypatch.setattr("linkdesc_assets.training.collapse.LEAST_GAIN", -1)  # so that only its linking counts
    fit_linker = calibrate._fit_linker

    def reversed_linker(*arguments):
        linker = fit_linker(*arguments)
        linker.linear.neg_()
        return linker

    monkeypatch.setattr(calibrate, "_fit_linker", reversed_linker)
    before = model(project)
    project.add("[concepts]\ncount = 25\n[datasets]\nholdout = 0.2")
    with pytest.raises(LinkdescError, match=r"default is not published: its linking accuracy is 0\.\d+, and the"):
        project.make()
    result = gating.publish_gate(project.settings).current().info
    assert "Not published by this build" in page(project)
    assert (model(project), result["pages_held_out_by_both"]) == (before, True)
    # The new model's validation pages are more than the old one's, which trained on the rest.
    old = {
        (row["language"], row["page"])
        for row in pq.read_table(project.folder / "data/model/held_out.parquet").to_pylist()
    }
    tests = [
        row
        for language in ("en", "es", "fr")
        for file in need(project.settings, "valid_dataset", language).files()
        for row in pq.read_table(file).to_pylist()
    ]
    known = set(pq.read_table(project.folder / "data/model/articles.parquet")["item"].to_pylist())
    links = [(row["language"], row["page"]) in old for row in tests for span in row["spans"] if span["item"] in known]
    assert result["links"] == sum(links) < len(links)
    project.add("[evaluation]\ntolerance = 1")
    scores = (project.folder / "data" / "scores" / "scores.json").stat().st_mtime_ns
    assert (project.make(), project.make()) == (["evaluation_report", "published_model"], [])
    assert (project.folder / "data" / "scores" / "scores.json").stat().st_mtime_ns == scores
    assert "Approved for publishing" in page(project)
    assert model(project, "model.previous") == before != model(project)


def test_a_model_that_describes_worse_is_refused_though_it_links_as_well(project, monkeypatch):
    def blurred(learner, *arguments):
        info = train(learner, *arguments)
        weight = learner.objective.heads.decoder.weight
        weight[::2] = 0
        return info

    train, before = run.train, model(project)
    monkeypatch.setattr(run, "train", blurred)
    monkeypatch.setattr("linkdesc_assets.training.collapse.LEAST_GAIN", -1)
    project.edit("steps = 150", "steps = 151")
    with pytest.raises(LinkdescError, match=r"not published: its overlap of the head's 10 words is 0\.\d+, and the"):
        project.make()
    assert (model(project), project.make("evaluation_report")) == (before, [])
    assert page(project).index("Not published by this build") < page(project).index("Main scores")


@pytest.mark.slow
def test_another_teacher_is_judged_on_its_words_and_on_peoples_labels(project, monkeypatch):
    monkeypatch.setattr("linkdesc_assets.training.collapse.LEAST_GAIN", -1)
    marked = "In [[Paris]] it rains."
    old_word = Describer.load(project.folder / "data" / "model").describe(marked)["mentions"][0]["words"][0]["word"]
    project.edit("{span}<mask>", "river city {span} bird music<mask> sea")
    project.make("evaluation_report")
    decision = reporting.verdict_of(need(project.settings, "evaluation_report"))["decision"]
    assert (decision["same_targets"], decision["shortfalls"]["overlap of the head's 10 words"]) == (False, 0)
    line = {"left_sentence": "In", "mention": "Paris", "right_sentence": "it rains.", "seq_labels": [old_word]}
    (project.folder / "dev.json").write_text(json.dumps(line))
    project.add('[evaluation.benchmarks]\nufet = "dev.json"')
    with pytest.raises(LinkdescError, match=r"its ufet first word right on dev is 0\.000, and the published model's 1"):
        project.make()


@pytest.mark.slow
def test_a_rollback_and_an_added_concept_survive_later_builds(project):
    with pytest.raises(LinkdescError, match="no previous model"):
        publishing.rollback(project.settings)
    first = model(project)
    project.edit("steps = 150", "steps = 151")
    assert project.make() == RETRAINED
    second = model(project)
    done = project.run("add-concept", "Zqxwvk  (bird)", "--input", "-", stdin="\r\n\r\n".join(SENTENCES).encode())
    assert "Added Zqxwvk (bird) (no Wikidata item)" in done.stderr
    assert (model(project), model(project, "model.previous"), project.make()) == (second, first, [])

    assert f"Restored default {first[:8]}" in project.run("rollback").stderr
    assert (project.make(), model(project), named(project)) == ([], first, ["Zqxwvk (bird)", "Paris"])
    assert project.json("status")[0]["assets"][-1]["note"] == "the newest model was rolled back"
    publishing.rollback(project.settings)
    assert (project.make(), model(project)) == ([], second)
    assert publishing.published(project.settings).info["against_previous"]["against"] == f"default {first[:8]}"
    publishing.rollback(project.settings)

    project.edit("steps = 151", "steps = 152")
    assert (project.make(), named(project)) == (RETRAINED, ["Zqxwvk (bird)", "Paris"])
    assert model(project) not in (first, second)


def test_a_concept_that_leaves_its_file_leaves_the_model_as_it_was(project):
    before = need(project.settings, "published_model").digest
    for title in ("Zqxwvk", "Paris"):
        publishing.add_concept(project.settings, title, list(map(to_mention, SENTENCES)))
    assert [json.loads(line)["title"] for line in project.settings.added_concepts.read_text().splitlines()] == [
        "Zqxwvk",
        "Paris",
    ]
    project.settings.added_concepts.unlink()
    project.make()
    assert need(project.settings, "published_model").digest == before


def test_a_model_that_changed_meanwhile_is_not_overwritten(project):
    project.edit("[teacher]", "[evaluation]\nrows = 50\n[teacher]")
    project.make("evaluation_report")
    recipe = publishing.published_model(project.settings)
    publishing.add_concept(project.settings, "Zqxwvk", list(map(to_mention, SENTENCES)))
    with pytest.raises(LinkdescError, match="another command"):
        recipe.build()
    assert named(project)[0] == "Zqxwvk"


@pytest.mark.slow
def test_an_edited_card_changes_nothing_and_a_damaged_model_loses_no_other(project):
    first, folder = model(project), project.folder / "data" / "model"
    project.edit("steps = 150", "steps = 151")
    project.make()
    second = model(project)
    (folder / "README.md").write_text("Ours.")
    assert project.make() == []
    (folder / "heads.safetensors").unlink()
    assert (project.make(), model(project), model(project, "model.previous")) == (["published_model"], second, first)
    publishing.rollback(project.settings)
    for copy in publishing.publications(project.settings).copies():
        if copy.info["model"] == first:
            (copy.path / "heads.safetensors").unlink()
    assert [file.read_text() for file in folder.parent.glob("model.set-aside-*/README.md")] == ["Ours."]
    with pytest.raises(LinkdescError, match=r"heads\.safetensors is missing or changed"):
        project.make()
    assert publishing.rollback(project.settings).info["model"] == second


def test_a_rollback_of_a_new_calibration_holds(project, monkeypatch):
    first = model(project)
    monkeypatch.setattr("linkdesc_assets.stages.models.CALIBRATION_VERSION", -1)
    monkeypatch.setattr("linkdesc_assets.training.calibrate.SWAPPED_SHARE", 0)
    assert (project.make(), model(project) != first) == (RETRAINED, True)
    publishing.rollback(project.settings)
    assert (project.make(), model(project)) == ([], first)


def test_a_deleted_model_is_restored_and_the_rejected_one_stays_rejected(project):
    first, data = model(project), project.folder / "data"
    project.add("drop_common = 1")
    project.make()
    second = model(project)
    publishing.rollback(project.settings)
    for lost in ("model", "published_models"):
        shutil.rmtree(data / lost)
        project.make()
        assert (model(project), model(project, "model.previous")) == (first, second)


@pytest.mark.slow
def test_zeros_in_any_file_are_refused_in_one_line_and_a_build_restores_it(project):
    folder = project.folder / "data" / "model"
    before = named(project)
    for name in [*find(folder).manifest.files, "manifest.json"]:
        content = (folder / name).read_bytes()
        (folder / name).write_bytes(content[: len(content) // 2].ljust(len(content), b"\0"))
        with pytest.raises(LinkdescError, match=f"{name} is missing or"):
            Describer.load(folder)
        assert project.status()["assets"][-1]["state"] != "up to date"
        assert publishing.published_model(project.settings).build().computed
        assert (folder / name).read_bytes() == content
    assert named(project) == before


def test_a_title_stays_as_it_is_given(built):
    [paris] = [row for row in rows(built, "title_map", "titles.parquet") if row["title"] == "Paris"]
    for title in ("C#", "iPhone", "100%25", "R&amp;D", ":wq", "snake_case", "#MeToo", "O'Neil; DROP"):
        assert article_named(built.settings, title) == (title, None)
    assert article_named(built.settings, " paris ") == ("paris", paris["item"])
    redirect = next(row for row in rows(built, "title_map", "titles.parquet") if row["title"] != row["article"])
    assert article_named(built.settings, redirect["title"]) == (redirect["article"], redirect["item"])
    listing = next(row["title"] for row in rows(built, "articles", "pages-*.parquet") if row["disambiguation"])
    for title, cause in ((listing, "disambiguation page"), ("Caf\udce9", "not valid UTF-8"), (" ", "empty")):
        with pytest.raises(LinkdescError, match=cause):
            article_named(built.settings, title)


def rows(project, asset, pattern):
    return [
        row for file in need(project.settings, asset, "en").files(pattern) for row in pq.read_table(file).to_pylist()
    ]


def test_a_concept_that_cannot_be_added_leaves_its_file_as_it_was(project, monkeypatch):
    def full(*arguments):
        raise OSError("No space left on device")

    file, mentions = project.settings.added_concepts, list(map(to_mention, SENTENCES))
    file.write_bytes(mine := b'\xef\xbb\xbf{"title": "Mine",   "sentences": ["A [[mine]]."]}')
    with monkeypatch.context() as patch, pytest.raises(OSError, match="No space"):
        patch.setattr("linkdesc_assets.inference.adding.with_concepts", full)
        publishing.add_concept(project.settings, "C#", mentions)
    assert file.read_bytes() == mine
    assert publishing.add_concept(project.settings, "C#", mentions) == "C# (no Wikidata item)"
    titles = pq.read_table(project.folder / "data" / "model" / "articles.parquet")["title"].to_pylist()
    assert (file.read_bytes().startswith(mine), "C#" in titles, "C" in titles) == (True, True, False)
    file.write_bytes('{"title": "Café", "sentences": ["Un [[café]]."]}'.encode("latin-1"))
    with pytest.raises(LinkdescError, match="line 1: it is not UTF-8"):
        project.make()
