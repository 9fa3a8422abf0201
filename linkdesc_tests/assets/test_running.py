import json
import os
import signal
import socket
import subprocess
import sys
import time
import urllib.error
import urllib.request

import dagster as dg
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from linkdesc_assets import sample
from linkdesc_assets.assets.checks import results
from linkdesc_assets.stages.layout import need
from linkdesc_assets.store.artifacts import build
from linkdesc_assets.store.schemas import CONCEPTS


def computed(work):
    return {name: own["computed"] for name, own in work.items() if own["computed"]}


def test_a_first_build_computes_everything_and_a_second_nothing(built, project):
    first, second = built.first_build, project.build()
    mentions = need(built.settings, "teacher_features").info["rows"]
    assert len(computed(first)) == 13
    assert [first[name]["computed"] for name in ("articles", "teacher_features", "trained_model")] == [3, mentions, 1]
    assert computed(second) == {}
    assert {name: own["cached"] for name, own in second.items()} == computed(first)


def test_a_build_is_in_dagsters_history_with_its_checks_and_metadata(built):
    with dg.DagsterInstance.from_config(str(built.folder / "data" / "dagster")) as instance:
        [run] = instance.get_runs()
        assert (run.status, instance.telemetry_enabled) == (dg.DagsterRunStatus.SUCCESS, False)
        assert instance.get_materialized_partitions(dg.AssetKey("articles")) == {"en", "es", "fr"}
        events = instance.all_logs(run.run_id, dg.DagsterEventType.ASSET_CHECK_EVALUATION)
        checks = [event.dagster_event.event_specific_data for event in events]
        assert {(check.check_name, check.passed) for check in checks} == {
            ("schema", True),
            ("links_resolve", True),
            ("not_collapsed", True),
        }
        [record] = instance.fetch_materializations(dg.AssetRecordsFilter(dg.AssetKey("articles"), ["es"]), 1).records
        metadata = record.asset_materialization.metadata
        assert (metadata["articles"].value, len(metadata["sample"].records)) == (36, 5)


def test_adding_a_language_parses_only_that_one_and_gives_the_tables_of_a_whole_build(built, empty):
    empty.config.write_text('languages = ["es"]\n' + built.config.read_text())
    empty.build("--until", "train_dataset")
    empty.edit('["es"]', '["es", "fr"]')
    work = empty.build("--language", "FR", "--until", "train_dataset")
    assert (work["articles"]["computed"], work["articles"]["cached"], "teacher_features" in work) == (1, 0, False)
    for language in ("en", "es", "fr"):
        assert (
            need(empty.settings, "train_dataset", language).digest
            == need(built.settings, "train_dataset", language).digest
        )


def test_a_cut_dump_fails_in_one_line_and_the_last_good_articles_stay(project, tmp_path):
    sample.write_mirror(tmp_path / "mirror")
    [dump] = (tmp_path / "mirror").rglob("frwiki*.bz2")
    (project.folder / "cut.bz2").write_bytes(dump.read_bytes()[:-200])
    before = need(project.settings, "articles", "fr").digest
    project.edit("[teacher]", '[files]\nfr = ["cut.bz2"]\n[teacher]')
    done = project.run("build", "--until", "articles")
    assert done.stderr.splitlines()[-1].startswith(f"linkdesc: articles[fr]: {project.folder / 'cut.bz2'}")
    assert (done.returncode, "Traceback" in done.stderr) == (1, False)
    assert need(project.settings, "articles", "fr").digest == before


@pytest.mark.parametrize(
    ("table", "fault"),
    [
        (pa.table([[1, 1], ["A", "B"], [2, 2], [2, 2]], schema=CONCEPTS), "unique"),
        (pa.table({"item": [1]}), "wrong columns"),
    ],
)
def test_a_bad_table_fails_its_check(tmp_path, table, fault):
    artifact = build(tmp_path / "concepts", 1, lambda out: pq.write_table(table, out / "concepts.parquet") or {})
    [result] = results("concepts", {"": artifact})
    assert not result.passed
    assert fault in result.description.lower()


def test_the_ui_serves_the_graph_and_its_history(project):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    query = "{ runsOrError { ... on Runs { count } } assetNodes { assetKey { path } dependencyKeys { path } } }"
    request = urllib.request.Request(
        f"http://127.0.0.1:{port}/graphql", json.dumps({"query": query}).encode(), {"Content-Type": "application/json"}
    )
    command = [sys.executable, "-m", "linkdesc_assets", "ui", "--port", str(port), "--config", project.config]
    with subprocess.Popen(command, cwd=project.folder, start_new_session=True) as server:
        try:
            for _ in range(180):
                try:
                    answer = json.load(urllib.request.urlopen(request, timeout=30))["data"]
                    break
                except urllib.error.URLError:
                    time.sleep(0.5)
        finally:
            os.killpg(server.pid, signal.SIGKILL)
    inputs = {
        node["assetKey"]["path"][0]: {key["path"][0] for key in node["dependencyKeys"]} for node in answer["assetNodes"]
    }
    assert (len(inputs), answer["runsOrError"]["count"]) == (13, 1)
    assert inputs["title_map"] == {"articles", "sitelinks"}
