from dataclasses import replace

import pytest

from linkdesc_assets import LinkdescError
from linkdesc_assets.inference.calibration import Calibration
from linkdesc_assets.stages import models, reporting, text
from linkdesc_assets.stages.layout import need
from linkdesc_tests.builds import figures
from linkdesc_tests.conftest import SAME_THRESHOLD


def test_the_report_sets_the_model_beside_every_baseline_in_every_language(built, tiny_model):
    scores = figures(need(built.settings, "evaluation_report").path)
    for language in ("all", "not English", "en", "es", "fr"):
        assert scores["top-10 overlap", language, "default"] > scores["top-10 overlap", language, "one constant answer"]
        assert scores["KL", language, "default"] < scores["KL", language, "one constant answer"]
        assert scores["linking accuracy", language, "commonest article"] > 0.6
        assert scores["linking accuracy", language, "default"] > 0.6
        assert 0 <= scores["top-10 overlap", language, "prompted teacher"] < 1
        assert 0 <= scores["nearest vector alone", language, f"untrained {tiny_model.name}"] <= 1


def test_the_report_opens_with_a_verdict_that_tells_a_random_model(built):
    report = need(built.settings, "evaluation_report")
    page = (report.path / "report.html").read_text("utf-8")
    opening = page[: page.index("<nav>")]
    assert "Approved for publishing" in opening
    assert "not clearly better than one constant answer on: title word in five words" in opening
    assert "Wikipedia&#39;s editors" not in page
    assert list(report.info)[:3] == ["title word in five words", "probes passed", "precision of named articles"]
    scores = figures(report.path)
    assert scores["top-10 overlap", "all", "commonest article"] > scores["top-10 overlap", "all", "default, head alone"]


def test_a_users_probes_and_benchmarks_join_the_report_as_text(project, monkeypatch):
    load = Calibration.load
    monkeypatch.setattr(Calibration, "load", lambda folder: replace(load(folder), same_threshold=SAME_THRESHOLD))
    probe = '[[probe]]\nname = "<i>"\nsame = true\nsentences = ["<script>[[Paris]]</script>", "[[Paris]]"]'
    (project.folder / "mine.toml").write_text(probe)
    pairs = "context1\tcontext2\tlabel\n" + "In <word>Paris</word> .\tIn <word>Paris</word> .\tT\n" * 2
    (project.folder / "dev.tsv").write_text(pairs + "In <word>Paris</word> .\tA <word>guitar</word> .\tF\n")
    project.edit("[teacher]", '[evaluation]\nprobes = ["mine.toml"]\nbenchmarks.am2ico = "dev.tsv"\n[teacher]')
    folder = reporting.evaluation_report(project.settings).build().path
    page = (folder / "report.html").read_text("utf-8")
    assert "&lt;script&gt;<b>Paris</b>" in page
    assert not any(markup in page for markup in ("<script", "<i>", 'src="http', 'href="http'))
    assert [value for (measure, *_), value in figures(folder).items() if measure == "am2ico accuracy"] == [1, 1, 1]
    assert page.count("too few to score, n = 3") >= 3
    baselines = (project.folder / "data" / "benchmark_baselines" / "scores.json").stat().st_mtime_ns
    project.edit('probes = ["mine.toml"]', "")
    assert reporting.evaluation_report(project.settings).build().computed
    assert (project.folder / "data" / "benchmark_baselines" / "scores.json").stat().st_mtime_ns == baselines


def test_a_step_refuses_inputs_that_are_missing_or_out_of_step(project):
    project.edit("[teacher]", "[concepts]\ncount = 20\n[experiments.other]\n[teacher]")
    with pytest.raises(LinkdescError, match=r"trained_model\[other\] is not built yet"):
        reporting.evaluation_report(project.settings)
    text.concepts(project.settings).build()
    with pytest.raises(LinkdescError, match="materialize teacher_features"):
        models.trained_model(project.settings, "other")
