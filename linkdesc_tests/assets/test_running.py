import json
import shutil

import dagster as dg
import pytest

from linkdesc_assets import sample
from linkdesc_assets.stages.layout import need
from linkdesc_tests.builds import computed, gpu_steps, same_tables


def test_a_first_build_computes_everything_and_a_second_nothing(built, project):
    first, second = built.first_build, project.build()
    mentions = need(built.settings, "teacher_features").info["rows"]
    assert len(computed(first)) == 13
    assert [first[name]["computed"] for name in ("articles", "teacher_features", "trained_model")] == [3, mentions, 1]
    assert computed(second) == {}
    assert {name: own["cached"] for name, own in second.items()} == computed(first)
    with project.instance() as instance:
        again, once = (gpu_steps(instance, run) for run in instance.get_runs())
    assert (again, sorted(once.values())) == ({}, ["evaluation_report", "teacher_features", "trained_model"])


def test_a_build_is_in_dagsters_history_with_its_checks_and_metadata(built):
    with built.instance() as instance:
        [run] = instance.get_runs()
        assert (run.status, instance.telemetry_enabled) == (dg.DagsterRunStatus.SUCCESS, False)
        assert instance.get_materialized_partitions(dg.AssetKey("articles")) == {"en", "es", "fr"}
        events = instance.all_logs(run.run_id, dg.DagsterEventType.ASSET_CHECK_EVALUATION)
        checks = [event.dagster_event.event_specific_data for event in events]
        assert {(check.check_name, check.passed) for check in checks} == {
            ("schema", True),
            ("sources_read", True),
            ("links_resolve", True),
            ("not_collapsed", True),
            ("up_to_date", True),
        }
        [record] = instance.fetch_materializations(dg.AssetRecordsFilter(dg.AssetKey("articles"), ["es"]), 1).records
        metadata = record.asset_materialization.metadata
        assert (metadata["articles"].value, len(metadata["sample"].records)) == (36, 5)
        [record] = instance.fetch_materializations(dg.AssetRecordsFilter(dg.AssetKey("title_map"), ["es"]), 1).records
        counts = {field: value.value for field, value in record.asset_materialization.metadata.items()}
        rows = {language: need(built.settings, "title_map", language).info["rows"] for language in ("en", "es", "fr")}
        assert (counts["dagster/partition_row_count"], counts["dagster/row_count"]) == (rows["es"], sum(rows.values()))
        assert (counts["computed"], counts["cached"]) == (1, 0)


@pytest.mark.slow
def test_backfilling_a_language_parses_only_that_one_and_gives_the_tables_of_a_whole_build(built, empty):
    empty.config.write_text('languages = ["es"]\n' + built.config.read_text())
    empty.make("article_descriptions")
    empty.edit('["es"]', '["es", "fr"]')
    work = empty.build("--language", "FR")
    assert (work["articles"]["computed"], work["articles"]["cached"]) == (1, 0)
    assert work["teacher_features"]["computed"] < work["teacher_features"]["cached"]
    same_tables(empty, built)


@pytest.mark.slow
def test_when_languages_fail_the_model_is_built_on_what_is_good_and_the_run_fails(project, tmp_path):
    sample.write_mirror(tmp_path / "mirror")
    [dump] = (tmp_path / "mirror").rglob("frwiki*.bz2")
    (project.folder / "cut.bz2").write_bytes(dump.read_bytes()[:-200])
    before, good = need(project.settings, "articles", "fr").digest, project.config.read_text()
    project.edit("[teacher]", 'languages = ["de", "es", "fr"]\n[files]\nfr = "cut.bz2"\n[teacher]')
    project.edit("steps = 150", "steps = 151")
    done = project.run("build", "--json")
    last = done.stderr.splitlines()[-1]
    assert last.startswith("linkdesc: dumps[de]: ")
    assert "trained_model[default]: on cpu, fp32\n" in done.stderr
    assert f"articles[fr]: {project.folder / 'cut.bz2'}" in last
    assert (done.returncode, "Traceback" in done.stderr) == (1, False)
    assert list(computed(json.loads(done.stdout)["assets"]))[-3:] == [
        "trained_model",
        "evaluation_report",
        "published_model",
    ]
    assert need(project.settings, "articles", "fr").digest == before
    assert need(project.settings, "published_model").info["snapshots"] == dict.fromkeys(
        ["en", "es", "fr"], "2026-01-01"
    )
    with project.instance() as instance:
        assert instance.get_runs()[0].status == dg.DagsterRunStatus.FAILURE
    notes = {(row["asset"], row["key"]): row["note"] for row in project.json("status")[0]["assets"]}
    assert notes["articles", "fr"].startswith("failed: ")

    project.config.write_text(good)
    assert computed(project.build("--language", "fr", "--until", "articles")) == {"dumps": 1}


@pytest.mark.slow
def test_a_cut_dump_is_named_by_build_and_by_status(built, empty):
    empty.config.write_text("max_pages = 20\nlanguages = []\n" + built.config.read_text())
    printed = empty.run("build", "--until", "articles").stderr
    [note] = [row["note"] for row in empty.status()["assets"] if row["asset"] == "articles"]
    assert note.startswith("max_pages cut enwiki-")
    assert f"articles[en]: {note}" in printed


@pytest.mark.parametrize(("preset", "cause"), [("sample", "has no tokenizer"), ("full", "the preset full needs a GPU")])
def test_an_unfit_model_or_device_is_refused_before_any_work(built, empty, tiny_model, monkeypatch, preset, cause):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    shutil.copytree(tiny_model, empty.folder / "bare", ignore=shutil.ignore_patterns("tokenizer*"))
    backbone = "./bare" if preset == "sample" else tiny_model
    models = f'[teacher]\nmodel = "{tiny_model}"\n[training]\nbackbone = "{backbone}"'
    empty.config.write_text(f'preset = "{preset}"\nmirror = "sample"\n{models}')
    done = empty.run("build")
    assert (done.returncode, cause in done.stderr, (empty.folder / "data").exists()) == (1, True, False), done.stderr
