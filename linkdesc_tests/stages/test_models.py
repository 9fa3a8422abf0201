import json

import pytest

from linkdesc_assets import Describer, LinkdescError
from linkdesc_assets.stages import models, text
from linkdesc_assets.stages.layout import need
from linkdesc_assets.student import experiment


def figures(folder):
    report = json.loads((folder / "report.json").read_text("utf-8"))
    return {(one["measure"], one["subset"], one["system"]): one["value"] for one in report["figures"]}


def test_the_report_sets_the_model_beside_every_baseline_in_every_language(built, tiny_model):
    scores = figures(need(built.settings, "evaluation_report").path)
    for language in ("all", "not English", "en", "es", "fr"):
        assert scores["top-10 overlap", language, "default"] > scores["top-10 overlap", language, "one constant answer"]
        assert scores["KL", language, "default"] < scores["KL", language, "one constant answer"]
        assert scores["linking accuracy", language, "commonest article"] > 0.6
        assert scores["linking accuracy", language, "default"] > 0.6
        assert 0 <= scores["top-10 overlap", language, "prompted teacher"] < 1
        assert 0 <= scores["nearest vector alone", language, f"untrained {tiny_model.name}"] <= 1


def test_a_users_probes_and_benchmarks_join_the_report_as_text(project):
    probe = '[[probe]]\nname = "<i>"\nsame = true\nsentences = ["<script>[[Paris]]</script>", "[[Paris]]"]'
    (project.folder / "mine.toml").write_text(probe)
    pairs = "context1\tcontext2\tlabel\n" + "In <word>Paris</word> .\tIn <word>Paris</word> .\tT\n" * 2
    (project.folder / "dev.tsv").write_text(pairs + "In <word>Paris</word> .\tA <word>guitar</word> .\tF\n")
    project.edit("[teacher]", '[evaluation]\nprobes = ["mine.toml"]\nbenchmarks.am2ico = "dev.tsv"\n[teacher]')
    folder = models.evaluation_report(project.settings).path
    page = (folder / "report.html").read_text("utf-8")
    assert "&lt;script&gt;<b>Paris</b>" in page
    assert not any(markup in page for markup in ("<script", "<i>", 'src="http', 'href="http'))
    assert [value for (measure, *_), value in figures(folder).items() if measure == "am2ico accuracy"] == [1, 1, 1]


def test_the_published_model_has_a_card(built):
    card = (built.folder / "data" / "model" / "README.md").read_text("utf-8")
    for fact in ("| es | 2026-01-01 | 36 |", "| top-10 overlap | all | default |", '"steps": 150', "CC BY-SA 4.0"):
        assert fact in card


def test_a_collapsed_model_is_not_published(project, monkeypatch):
    def collapsed(student, *arguments):
        info = train(student, *arguments)
        student.heads.decoder.weight.zero_()
        return info

    train, before = experiment.train, need(project.settings, "published_model").digest
    monkeypatch.setattr(experiment, "train", collapsed)
    project.edit("steps = 150", "steps = 4")
    assert len(models.trained_model(project.settings, "default").info["collapse"]["faults"]) == 2
    done = project.run("build")
    assert "Check not_collapsed failed for default" in done.stderr
    assert done.stderr.splitlines()[-1].startswith("linkdesc: published_model: default has collapsed")
    assert (done.returncode, need(project.settings, "published_model").digest) == (1, before)


def test_a_step_refuses_inputs_that_are_missing_or_out_of_step(project):
    project.edit("[teacher]", "[concepts]\ncount = 20\n[experiments.other]\n[teacher]")
    with pytest.raises(LinkdescError, match=r"trained_model\[other\] is not built yet"):
        models.evaluation_report(project.settings)
    text.concepts(project.settings)
    with pytest.raises(LinkdescError, match="materialize teacher_features"):
        models.trained_model(project.settings, "other")


def test_an_added_concept_is_named_and_survives_retraining(project):
    sentences = ["The [[Zqxwvk]] is a bird.", "A [[Zqxwvk]] lives in the forest.", "", "We saw the [[Zqxwvk]] fly."]
    done = project.run("add-concept", "zqxwvk_(bird)", "--input", "-", stdin="\r\n".join(sentences).encode())
    assert "Added Zqxwvk (bird) (no Wikidata item)" in done.stderr

    def named():
        articles = Describer.load(project.folder / "data" / "model").link("The [[Zqxwvk]] lives in [[Paris]].")
        return [(article["title"], article["qid"] is None) for article in articles]

    assert named() == [("Zqxwvk (bird)", True), ("Paris", False)]
    project.edit("steps = 150", "steps = 151")
    work = project.build()
    assert [name for name, own in work.items() if own["computed"]] == [
        "trained_model",
        "evaluation_report",
        "published_model",
    ]
    assert named() == [("Zqxwvk (bird)", True), ("Paris", False)]
