"""What Dagster shows beside what `linkdesc status` says. The runs are a host's, with its executor and IO manager."""

import bz2
import shutil

import dagster as dg
import pytest
from dagster._core.definitions.data_version import CachingStaleStatusResolver
from dagster._core.loader import LoadingContextForTest

from linkdesc_assets import sample
from linkdesc_assets.assets.catalog import load_project
from linkdesc_assets.assets.jobs import covering
from linkdesc_assets.definitions import build_definitions
from linkdesc_assets.stages.layout import need

STATES = {"FRESH": "up to date", "STALE": "out of date", "MISSING": "not built"}
DATASETS = ("train_dataset", "valid_dataset", "test_dataset")
MODELS = {("trained_model", None), ("evaluation_report", None), ("published_model", None)}


class HostsValues(dg.IOManager):
    def handle_output(self, context, value):
        assert (context.asset_key.path, value) == (["hosts_asset"], 7)

    def load_input(self, context):
        raise AssertionError("nothing is loaded")


@dg.asset(deps=["published_model"])
def hosts_asset():
    return 7


def hosted(project):
    host = dg.Definitions([hosts_asset], executor=dg.in_process_executor, resources={"io_manager": HostsValues()})
    return dg.Definitions.merge(host, build_definitions(project.config))


def run(project, languages, assets=None, job="build", **options):
    quiet = {"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}}
    with project.instance() as instance:
        return (
            hosted(project)
            .resolve_job_def(job)
            .execute_in_process(
                quiet | options,
                instance,
                raise_on_error=False,
                tags=covering(languages),
                asset_selection=assets and list(map(dg.AssetKey, assets)),
            )
        )


def in_dagster(project):
    graph, states = hosted(project).resolve_asset_graph(), {}
    with project.instance() as instance:
        resolver = CachingStaleStatusResolver(instance, graph, LoadingContextForTest(instance))
        for key in graph.materializable_asset_keys - {hosts_asset.key}:
            partitions = graph.get(key).partitions_def
            shown = partitions and instance.get_status_by_partition(key, partitions.get_partition_keys(), partitions)
            for partition, status in (shown or {None: None}).items():
                failed = status and status.name == "FAILED"
                states[key.path[0], partition] = (
                    "failed" if failed else STATES[resolver.get_status(key, partition).name]
                )
    return states


def in_status(project):
    nodes, states = load_project(project.config).nodes, {}
    for row in project.status()["assets"]:
        key = row["asset"], row["key"] if nodes[row["asset"]].by_language else None
        if states.get(key, "up to date") == "up to date":
            states[key] = "failed" if row["failed"] else row["state"]
    return states


def agreed(project):
    """What is not up to date, on which both agree."""
    states = in_dagster(project)
    assert states == in_status(project)
    return {key: state for key, state in states.items() if state != "up to date"}


def last_check(project, asset, name):
    with project.instance() as instance:
        record = instance.get_latest_asset_check_evaluation_record(dg.AssetCheckKey(dg.AssetKey(asset), name))
    return record.evaluation


@pytest.fixture
def french(project, tmp_path):
    """The French dump as a user's own file."""
    sample.write_mirror(tmp_path / "mirror")
    [dump] = (tmp_path / "mirror").rglob("frwiki*.bz2")
    project.add('[files]\nfr = "fr.xml.bz2"\n[evaluation]\ntolerance = 1')
    return shutil.copy(dump, project.folder / "fr.xml.bz2")


@pytest.mark.slow
def test_they_agree_after_a_backfill_of_one_language(project, french):
    assert (run(project, ["fr"]).success, agreed(project)) == (True, {})
    french.write_bytes(bz2.compress(bz2.decompress(french.read_bytes()).replace(b"[[Paris]]", b"Paris")))
    before = need(project.settings, "train_dataset", "en").manifest.fingerprint
    result = run(project, ["fr"])
    assert (result.success, agreed(project)) == (True, {})
    assert (
        need(project.settings, "train_dataset", "en").manifest.fingerprint != before
    )  # its labels follow the concepts
    others = {(event.asset_key.path[0], event.partition) for event in result.get_asset_materialization_events()}
    assert {pair for pair in others if pair[1] in ("en", "es")} == {(n, k) for n in DATASETS for k in ("en", "es")}


def test_they_agree_after_a_failed_language_until_it_is_removed(project, french):
    good = french.read_bytes()
    french.write_bytes(good[:-200])
    project.edit("[teacher]", 'languages = ["de", "es", "fr"]\n[teacher]')
    assert not run(project, ["en", "fr"]).success
    failed = [("articles", "fr"), *((asset, "de") for asset in ("dumps", "articles", "title_map", *DATASETS))]
    assert agreed(project) == dict.fromkeys(failed, "failed")
    assert run(project, ["es"], ["dumps", "articles"]).success
    assert agreed(project) == dict.fromkeys(failed, "failed")
    for asset, cause in (("dumps", "dumps[de]: "), ("articles", f"articles[fr]: {french}")):
        check = last_check(project, asset, "sources_read")
        assert (check.passed, cause in check.description) == (False, True)
    french.write_bytes(good)
    project.edit('"de", ', "")
    assert (run(project, ["en", "fr"]).success, agreed(project)) == (True, {})


def test_they_agree_after_a_changed_setting_one_named_experiment_and_a_rollback(project):
    first = need(project.settings, "published_model")
    project.add("drop_common = 1")
    assert agreed(project) == dict.fromkeys(MODELS, "out of date")
    assert (run(project, ["en", "fr"]).success, agreed(project)) == (True, {})
    assert project.run("rollback").returncode == 0
    assert agreed(project) == {}
    with project.instance() as instance:
        event = instance.get_latest_materialization_event(dg.AssetKey("published_model")).asset_materialization
    assert (event.tags["dagster/data_version"], event.metadata["published by"].value) == (
        first.digest,
        "linkdesc rollback",
    )

    project.add("[experiments.default]\ndrop_common = 2\n[experiments.short]\nsteps = 4")
    for name, success in (("shrot", False), ("short", True)):
        ops = {"trained_model": {"config": {"experiment": name}}}
        assert run(project, ["en"], job="train_experiment", ops=ops).success == success
    trained = {row["key"]: row["state"] for row in project.status()["assets"] if row["asset"] == "trained_model"}
    assert (trained, agreed(project)) == (
        {"default": "out of date", "short": "up to date"},
        dict.fromkeys(MODELS, "out of date"),
    )


def test_a_check_shows_what_dagster_cannot(project, french):
    assert project.run("build", "--until", "dumps").returncode == 0
    stale = {key for key, state in in_dagster(project).items() if state != "up to date"}
    check = last_check(project, "published_model", "up_to_date")
    assert (stale, check.passed) == ({("articles", "fr")}, False)
    assert check.description.startswith("articles[fr] is out of date; title_map[fr] is out of date; concepts is")


@pytest.mark.parametrize(
    "line",
    [
        *("max_pages = 30", "workers = 1", 'contact = "me"', "concepts.count = 20", "datasets.holdout = 0.2"),
        *("datasets.max_links = 3", "descriptions.tokens = 20", "evaluation.rows = 9", "evaluation.tolerance = 1"),
        *("pmi.tokens = 20", "execution.gpus = 2", 'sitelinks_snapshot = "2026-01-01"'),
        *("teacher: mentions = 2", "teacher: window = 20", "training: seed = 7", "training: drop_mass = 0.1"),
    ],
)
def test_code_versions_follow_just_the_settings_that_matter(built, line):
    class Edited(type(built)):
        def __init__(self):
            self.folder, self.config = built.folder, built.folder.with_name("edited.toml")

    table, _, change = line.rpartition(": ")
    text = "\n".join(
        old for old in built.config.read_text().splitlines() if not old.startswith(change.split()[0] + " ")
    )
    text = text.replace(f"[{table}]", f"[{table}]\n{change}") if table else f"{change}\n{text}"
    (edited := Edited()).config.write_text(f'data_dir = "{built.folder / "data"}"\n{text}')
    before, after = (load_project(project.config).code_versions() for project in (built, edited))
    stale = {row["asset"] for row in edited.status()["assets"] if row["state"] != "up to date"}
    assert {asset for asset in before if before[asset] != after[asset]} == stale


def test_a_hosts_own_asset_runs_beside_them(built):
    definitions = hosted(built)
    dg.Definitions.validate_loadable(definitions)
    assert hosts_asset.key not in definitions.resolve_job_def("build").asset_layer.selected_asset_keys
    job = definitions.resolve_implicit_global_asset_job_def()
    assert job.execute_in_process(asset_selection=[hosts_asset.key]).success
