"""Running the graph from the command line, in the same Dagster instance that the UI shows."""

import os
import shutil
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NoReturn

import dagster as dg
from dagster._core.instance.ref import InstanceRef
from filelock import FileLock, Timeout

from linkdesc_assets.errors import LinkdescError
from linkdesc_assets.settings import Settings
from linkdesc_assets.stages import sources
from linkdesc_assets.stages.layout import path_of
from linkdesc_assets.store.artifacts import find

DEFINITIONS = "linkdesc_assets.definitions"
_READ_ONCE = {"dumps", "articles"}  # of a language; no other language's pages can put them out of date
# The terminal gets the steps' progress bars, and none of Dagster's log, which the UI has.
_TERMINAL = {
    "compute_logs": {"module": "dagster._core.storage.noop_compute_log_manager", "class": "NoOpComputeLogManager"},
    "python_logs": {"python_log_level": "CRITICAL"},
}


def _enter(settings: Settings, config: Path) -> Path:
    """Point Dagster and the steps' processes at these settings, and return the instance's folder."""
    home = settings.data_dir / "dagster"
    home.mkdir(parents=True, exist_ok=True)
    if not (home / "dagster.yaml").exists():
        shutil.copyfile(Path(__file__).with_name("dagster.yaml"), home / "dagster.yaml")
    os.environ.update(DAGSTER_HOME=str(home), LINKDESC_CONFIG=str(config), DAGSTER_DISABLE_TELEMETRY="1")
    return home


def serve_ui(settings: Settings, config: Path, port: int) -> NoReturn:
    _enter(settings, config)
    command = [sys.executable, "-m", "dagster", "dev", "-m", DEFINITIONS, "-h", "127.0.0.1", "-p", str(port)]
    os.execv(sys.executable, command)


def job() -> dg.JobDefinition:
    from linkdesc_assets.definitions import defs

    return defs.resolve_job_def("build")


def build(settings: Settings, config: Path, languages: Sequence[str], until: str) -> dict[str, dict[str, Any]]:
    """Materialize `until` and all that it needs, and return each asset's seconds and units of work.

    With `languages`, only their dumps are read, and those of any language that was never built.
    """
    home = _enter(settings, config)
    graph = job().asset_layer.asset_graph
    names = [key.to_user_string() for key in graph.toposorted_asset_keys]
    if until not in names:
        raise LinkdescError(f"--until: there is no asset {until!r}; the assets are {', '.join(names)}")
    if unknown := set(languages) - set(settings.languages):
        raise LinkdescError(f"--language: {min(unknown)!r} is not among the languages in {config}")
    wanted = {key.to_user_string() for key in dg.AssetSelection.assets(until).upstream().resolve(graph)}
    runs = [(wanted, settings.languages)]
    read = settings.languages
    if languages:
        read = [own for own in read if own in languages or not find(path_of(settings, "articles", own))]
        runs = [*((wanted & _READ_ONCE, [own]) for own in read), (wanted - _READ_ONCE, settings.languages)]
    fetched = [*(read if "dumps" in wanted else []), *({sources.SITELINKS} & wanted)]
    if size := sources.download_size(settings, fetched):
        print(f"Downloading {'at most ' * bool(settings.max_pages)}{size / 1e6:,.1f} MB.", file=sys.stderr)

    lock = FileLock(settings.data_dir / ".build.lock")
    try:
        lock.acquire(timeout=0)
    except Timeout:
        print("Waiting for another build of this data folder to end.", file=sys.stderr)
    totals: dict[str, dict[str, Any]] = {}
    with lock, dg.DagsterInstance.from_ref(InstanceRef.from_dir(str(home), overrides=_TERMINAL)) as instance:
        for assets, keys in runs:
            for name, work in _run(instance, assets, keys).items():
                totals[name] = {field: totals.get(name, {}).get(field, 0) + value for field, value in work.items()}
    lock.release(force=True)
    return totals


def _run(instance: dg.DagsterInstance, assets: set[str], languages: Sequence[str]) -> dict[str, dict[str, Any]]:
    if not assets:
        return {}
    with dg.execute_job(
        dg.reconstructable(job),
        instance,
        asset_selection=[dg.AssetKey(name) for name in assets],
        tags={"dagster/asset_partition_range_start": languages[0], "dagster/asset_partition_range_end": languages[-1]},
        run_config={"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}},
    ) as result:
        for check in result.get_asset_check_evaluations():
            if not check.passed:
                print(f"Check {check.check_name} failed for {check.description}", file=sys.stderr)
        for event in result.get_step_failure_events():
            failure = event.step_failure_data
            if failure.user_failure_data:
                raise LinkdescError(failure.user_failure_data.description)
            cause = " ".join((failure.error.cause or failure.error).message.split()) if failure.error else "no reason"
            raise LinkdescError(f"{event.step_key} failed: {cause} (`linkdesc ui` has the run's log)")
        if not result.success:
            raise LinkdescError("the build was stopped; the next one goes on from what is finished")
        made = [event.step_materialization_data.materialization for event in result.get_asset_materialization_events()]
    fields = ("seconds", "computed", "cached")
    return {one.asset_key.to_user_string(): {field: one.metadata[field].value for field in fields} for one in made}
