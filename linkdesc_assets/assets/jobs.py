"""The jobs, and the nightly schedule."""

from collections.abc import Sequence
from datetime import time
from typing import Any

import dagster as dg
from tzlocal import get_localzone_name

from linkdesc_assets.assets.project import Project
from linkdesc_assets.settings import load_settings


def covering(languages: Sequence[str]) -> dict[str, str]:
    """Return the tags of one run over a range of partitions."""
    return {"dagster/asset_partition_range_start": languages[0], "dagster/asset_partition_range_end": languages[-1]}


def build_job(project: Project) -> Any:
    """Return the job of all the project's assets, and of none of a host's."""
    selection = dg.AssetSelection.assets(*project.nodes)
    return dg.define_asset_job("build", selection, description="Every asset, from the sources to the models.")


def experiment_job(project: Project) -> Any:
    """Return the job whose launchpad names one experiment to train."""
    return dg.define_asset_job(
        "train_experiment",
        dg.AssetSelection.assets("trained_model"),
        config={"ops": {"trained_model": {"config": {"experiment": project.settings.published}}}},
        description=f"Train one of the experiments: {', '.join(project.settings.experiments)}.",
    )


def nightly_schedule(project: Project, job: Any) -> dg.ScheduleDefinition:
    """Return the schedule, which is running if the settings give it a time."""
    hour = project.settings.execution.nightly

    @dg.schedule(
        job=job,
        cron_schedule=f"{(hour or time(2)).minute} {(hour or time(2)).hour} * * *",
        execution_timezone=get_localzone_name() or "UTC",
        default_status=dg.DefaultScheduleStatus["RUNNING" if hour else "STOPPED"],
    )
    def nightly() -> dg.RunRequest:
        """One run looks for new snapshots of all languages, and rebuilds what they put out of date."""
        return dg.RunRequest(tags=covering(load_settings(project.config).partitions))

    return nightly
