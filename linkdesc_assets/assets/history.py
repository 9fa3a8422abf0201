"""Telling Dagster what changed outside a run: a rollback, an added concept, or an edited file."""

import os
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import dagster as dg
from dagster._core.definitions.asset_checks.asset_check_evaluation import AssetCheckEvaluationTargetMaterializationData

from linkdesc_assets.assets import checks, events
from linkdesc_assets.assets.instance import home_of
from linkdesc_assets.assets.metadata import metadata_of
from linkdesc_assets.assets.outcomes import Outcome
from linkdesc_assets.assets.project import Project
from linkdesc_assets.stages.layout import need, path_of

PUBLISHED = "published_model"


def report_publication(project: Project, cause: str) -> None:
    """Record the model that a command has just published, in each instance that has published one for the project."""
    model = need(project.settings, PUBLISHED)
    metadata = {"published by": cause} | metadata_of(project.settings, PUBLISHED, model)
    outcome = Outcome(None, model.digest, project.code_versions()[PUBLISHED], metadata)
    [freshness] = checks.evaluate(project, PUBLISHED, [checks.UP_TO_DATE])
    if not freshness.passed:
        outcome = replace(outcome, code_version=f"{outcome.code_version}-behind")
    for instance in _instances(project):
        instance.report_runless_asset_event(events.materialization(instance, project, PUBLISHED, outcome))
        report_checks(instance, project)


def report_checks(instance: dg.DagsterInstance, project: Project) -> None:
    """Evaluate the published model's checks again, since they speak of the whole graph."""
    if not (record := events.latest(instance, dg.AssetKey(PUBLISHED))):
        return
    target = AssetCheckEvaluationTargetMaterializationData(
        storage_id=record.storage_id, run_id=record.run_id, timestamp=record.timestamp
    )
    for result in checks.evaluate(project, PUBLISHED):
        evaluation = dg.AssetCheckEvaluation(
            dg.AssetKey(PUBLISHED),
            str(result.check_name),
            result.passed,
            target_materialization_data=target,
            severity=result.severity,
            description=result.description,
        )
        instance.report_runless_asset_event(evaluation)


def _instances(project: Project) -> Iterator[dg.DagsterInstance]:
    """Yield the project's own instance, and the one that DAGSTER_HOME names if the assets are embedded there."""
    ours, theirs = project.settings.data_dir / "dagster", Path(os.environ.get("DAGSTER_HOME", os.devnull))
    if ours.is_dir():
        with dg.DagsterInstance.from_config(str(home_of(project.settings))) as instance:
            yield instance
    if theirs.is_dir() and theirs.resolve() != ours.resolve():
        with dg.DagsterInstance.from_config(str(theirs)) as instance:
            record = events.latest(instance, dg.AssetKey(PUBLISHED))
            shown = record and record.asset_materialization and record.asset_materialization.metadata.get("path")
            if shown and shown.value == str(path_of(project.settings, PUBLISHED)):
                yield instance
