"""The real UI, daemon, Redis and workers."""

import json
import os
import shutil
import socket
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import datetime, timedelta

import dagster as dg
import pytest

from linkdesc_assets.stages import publishing
from linkdesc_assets.stages.layout import need, path_of
from linkdesc_assets.store.folders import lock
from linkdesc_assets.text.spans import to_mention
from linkdesc_tests.builds import computed, gpu_steps, same_tables
from linkdesc_tests.servers import PASSWORD, kill, redis_server, running, until, worker


def ask(port, query):
    body, headers = json.dumps({"query": query}).encode(), {"Content-Type": "application/json"}
    with suppress(OSError):
        return json.load(
            urllib.request.urlopen(
                urllib.request.Request(f"http://127.0.0.1:{port}/graphql", body, headers), timeout=30
            )
        )["data"]


@pytest.mark.slow
def test_the_schedule_fires_under_the_daemon_and_keeps_a_rollback_and_an_added_concept(project):
    project.edit("steps = 150", "steps = 151")
    project.make()
    publishing.add_concept(project.settings, "Zqxwvk", [to_mention("The [[Zqxwvk]] is a bird.")])
    before = publishing.rollback(project.settings)
    project.add(f'[execution]\nnightly = "{datetime.now() + timedelta(seconds=90):%H:%M}"')
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    with running(project.command("ui", "--port", port), project.folder / "ui.log"), project.instance() as instance:
        nodes = until(lambda: ask(port, "{ assetNodes { assetKey { path } dependencyKeys { path } } }"), 120)[
            "assetNodes"
        ]
        inputs = {node["assetKey"]["path"][0]: {key["path"][0] for key in node["dependencyKeys"]} for node in nodes}
        assert (len(inputs), inputs["published_model"]) == (13, {"evaluation_report"})
        nights = dg.RunsFilter(tags={"dagster/schedule_name": "nightly"})
        [run] = until(lambda: [run for run in instance.get_runs(nights) if run.is_finished], 240)
        assert (run.is_success, gpu_steps(instance, run)) == (True, {})
        events = instance.all_logs(run.run_id, dg.DagsterEventType.ASSET_MATERIALIZATION)
        project.edit("[teacher]", 'languages = ["de"]\n[teacher]')  # the UI follows the file, with no restart
        until(lambda: {"partitionKeys": ["en", "de"]} in ask(port, "{ assetNodes { partitionKeys } }")["assetNodes"])
    made = [event.asset_materialization for event in events]
    assert {own.metadata["computed"].value for own in made} == {0}
    assert sorted(own.partition for own in made if own.asset_key.path == ["articles"]) == ["en", "es", "fr"]
    assert (need(project.settings, "published_model").info, before.info["added_concepts"]) == (before.info, ["Zqxwvk"])


@pytest.fixture
def on_celery(built, empty, monkeypatch):
    shutil.copy(built.config, empty.config)
    empty.add('[execution]\nexecutor = "celery"')
    with redis_server(empty.folder) as redis:
        monkeypatch.setenv("LINKDESC_REDIS_URL", redis.url)
        with worker(empty.command("worker"), empty.folder / "worker.log"):
            yield empty


def gpu_worker(project):
    return worker(
        project.command("worker", "--gpu"),
        project.folder / "gpu.log",
        env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"},
    )


def parsing(project):
    """The languages whose steps of `articles` have begun and not ended."""
    with project.instance() as instance:
        steps = [step for run in instance.get_runs() for step in instance.get_run_step_stats(run.run_id)]
    begun = [step.step_key for step in steps if step.start_time and not step.end_time]
    return {key[-3:-1] for key in begun if key.startswith("articles.articles_build[")}


@pytest.mark.slow
def test_celery_parses_two_languages_at_once_and_has_gpu_steps_on_the_gpu_worker_alone(on_celery, built):
    project, logs = on_celery, {name: on_celery.folder / f"{name}.log" for name in ("worker", "second", "gpu")}
    with gpu_worker(project), worker(project.command("worker"), logs["second"]), ThreadPoolExecutor() as pool:
        with lock(path_of(project.settings, "articles", "en")), lock(path_of(project.settings, "articles", "es")):
            # Planning passes these locks, and each language's own step waits at its own until both have begun.
            building = pool.submit(project.build)
            until(lambda: building.done() or {"en", "es"} <= parsing(project), 200)
            assert parsing(project) == {"en", "es"}
        assert computed(building.result()) == computed(built.first_build)
    same_tables(project, built)
    with project.instance() as instance:
        [run] = instance.get_runs()
        messages = [event.message for event in instance.all_logs(run.run_id)]
        queued = {message.split('"')[1] for message in messages if message.endswith('to queue "gpu".')}
        assert queued == set(gpu_steps(instance, run)) != set()
    assert PASSWORD not in "".join(messages)
    # Only the GPU worker loaded a model, and only the other reported an asset.
    assert ("transformers" in logs["gpu"].read_text(), "computed," in logs["gpu"].read_text()) == (True, False)
    assert sum(logs[name].read_text().count("computed,") for name in ("worker", "second")) == 13


@pytest.mark.slow
def test_a_killed_gpu_worker_fails_the_build_and_a_night_with_no_news_needs_none(on_celery, built):
    project, log = on_celery, on_celery.folder / "build.log"
    with gpu_worker(project) as gpu, running(project.command("build"), log) as build:
        until(lambda: list(project.folder.glob("data/checkpoints/*/checkpoint.safetensors")), 300)
        kill(gpu)
        assert build.wait(120) == 1
    assert log.read_text().splitlines()[-1].endswith("its worker died or lost touch with Redis")
    with gpu_worker(project):
        assert list(computed(project.build())) == ["trained_model", "evaluation_report", "published_model"]
    same_tables(project, built)
    assert computed(project.build()) == {}
