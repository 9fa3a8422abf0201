"""Running the graph from the command line, in the same Dagster instance that the UI shows."""

import re
import sqlite3
import sys
from collections.abc import Sequence
from typing import Any

import dagster as dg
from dagster._core.instance.ref import InstanceRef
from sqlalchemy.exc import DBAPIError

from linkdesc_assets.assets.checks import SOURCES_READ, UP_TO_DATE
from linkdesc_assets.assets.executor import cluster
from linkdesc_assets.assets.instance import enter
from linkdesc_assets.assets.jobs import covering
from linkdesc_assets.assets.locations import standalone_definitions
from linkdesc_assets.assets.project import Project
from linkdesc_assets.errors import LinkdescError
from linkdesc_assets.stages import sources
from linkdesc_assets.stages.forecast import forecast
from linkdesc_assets.stages.layout import path_of
from linkdesc_assets.stages.preflight import check_models, use_device
from linkdesc_assets.stages.recipes import stage_of
from linkdesc_assets.store.artifacts import find
from linkdesc_assets.store.folders import lock

Totals = dict[str, dict[str, float]]
_READ_ONCE = {"dumps", "articles"}  # of a language; no other language's pages can put them out of date
# The terminal gets the steps' progress bars, and none of Dagster's log, which the UI has.
_TERMINAL = {
    "compute_logs": {"module": "dagster._core.storage.noop_compute_log_manager", "class": "NoOpComputeLogManager"},
    "python_logs": {"python_log_level": "CRITICAL"},
}


def job() -> dg.JobDefinition:
    """Return the job that each step's process loads again."""
    return standalone_definitions().resolve_job_def("build")


def build(project: Project, languages: Sequence[str], until: str | None) -> tuple[Totals, str]:
    """Materialize all, or `until` and its inputs. Return each asset's seconds and units of work, and what failed.

    With `languages`, only their dumps are read, and those of any language that was never built.
    """
    settings, config, nodes = project.settings, project.config, project.nodes
    if until and until not in nodes:
        raise LinkdescError(f"--until: there is no asset {until!r}; the assets are {', '.join(nodes)}")
    if unknown := set(languages) - set(settings.partitions):
        raise LinkdescError(f"--language: {min(unknown)!r} is not among the languages in {config}")
    if settings.execution.executor == "celery":
        cluster()
    wanted = {until} if until else set(nodes)
    for name in reversed(list(nodes)):
        wanted.update(nodes[name].inputs if name in wanted else ())
    if any(stage_of(name).precision for name in wanted):  # before hours of downloading and parsing
        check_models(settings)
        if settings.preset == "full" and settings.execution.executor != "celery":
            use_device(settings, "auto")
    runs, read = [(wanted, settings.partitions)], settings.languages
    if languages:
        read = [
            language for language in read if language in languages or not find(path_of(settings, "articles", language))
        ]
        runs = [*((wanted & _READ_ONCE, [language]) for language in read), (wanted - _READ_ONCE, settings.partitions)]
    fetched = [*(read if "dumps" in wanted else []), *({sources.SITELINKS} & wanted)]
    if size := sources.download_size(settings, fetched):
        print(f"Downloading {'at most ' * bool(settings.max_pages)}{size / 1e6:,.1f} MB.", file=sys.stderr)

    print(forecast(settings, nodes, wanted), file=sys.stderr)

    home, totals, failures = enter(settings, config), Totals(), dict[str, None]()
    try:
        with lock(home):  # two first builds would both create Dagster's tables
            instance = dg.DagsterInstance.from_ref(InstanceRef.from_dir(str(home), overrides=_TERMINAL))
        with instance:
            for assets, keys in runs:
                if assets and not _run(instance, assets, keys, totals, failures):
                    break
    except (DBAPIError, sqlite3.Error) as error:
        failures[f"Dagster cannot keep its history: {' '.join(str(getattr(error, 'orig', error)).split())}"] = None
    return totals, "; ".join(failures)


def _run(
    instance: dg.DagsterInstance, assets: set[str], languages: Sequence[str], totals: Totals, failures: dict[str, None]
) -> bool:
    """Add a run's work to `totals`, and its faults to `failures`. Return whether all its steps ran."""
    with dg.execute_job(
        dg.reconstructable(job),
        instance,
        asset_selection=[dg.AssetKey(name) for name in assets],
        tags=covering(languages),
        run_config={"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}},
    ) as result:
        if _was_interrupted(result):
            raise KeyboardInterrupt
        for event in result.get_asset_materialization_events():
            made = event.step_materialization_data.materialization
            work = totals.setdefault(
                made.asset_key.to_user_string(), dict.fromkeys(("seconds", "computed", "cached"), 0)
            )
            work.update({field: round(value + made.metadata[field].value, 2) for field, value in work.items()})  # type: ignore[operator]
        for check in result.get_asset_check_evaluations():
            if check.passed or check.check_name == UP_TO_DATE:
                continue
            if check.check_name == SOURCES_READ:
                failures.update(dict.fromkeys(str(check.description).split("; ")))
            else:
                print(f"Check {check.check_name} failed for {check.description}", file=sys.stderr)
        stopped = [event for event in result.get_step_failure_events() if not str(event.step_key).endswith("_verdict")]
        failures.update(dict.fromkeys(filter(None, map(_reason, stopped))))
        for event in result.filter_events(lambda event: event.is_job_failure):
            if (error := event.job_failure_data.error) and not result.get_step_failure_events():
                failures[f"the run failed: {_one_line(error)}"] = None
        if not result.success and not failures:
            failures["the build was stopped; the next one goes on from what is finished"] = None
        return result.success or bool(result.get_step_failure_events() and not stopped)


def _was_interrupted(result: Any) -> bool:
    errors = [event.step_failure_data.error for event in result.get_step_failure_events()]
    errors += [event.job_failure_data.error for event in result.filter_events(lambda event: event.is_job_failure)]
    return not result.success and any("Interrupt" in error.to_string() for error in errors if error)


def _reason(event: Any) -> str:
    failure = event.step_failure_data
    if failure.user_failure_data:
        return failure.user_failure_data.description
    if failure.error and SOURCES_READ in failure.error.message:
        return ""  # the check has said why
    cause = _one_line(failure.error) if failure.error else "no reason"
    return f"{event.step_key} failed: {cause} (`linkdesc ui` has the run's log)"


def _one_line(error: Any) -> str:
    while error.cause:
        error = error.cause
    return re.sub(r"^[\w.]*\.(?=\w+: )", "", " ".join(error.message.split()))  # less the module of its class
