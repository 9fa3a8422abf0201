"""The job that builds everything, and its nightly schedule."""

from collections.abc import Sequence
from datetime import time

import dagster as dg
from tzlocal import get_localzone_name

from linkdesc_assets.assets.common import SETTINGS
from linkdesc_assets.settings import load_settings

build_job = dg.define_asset_job("build", description="Every asset, from the sources to the models.")
_TIME = SETTINGS.execution.nightly or time(2)


def covering(languages: Sequence[str]) -> dict[str, str]:
    """The tags of one run over a range of partitions."""
    return {"dagster/asset_partition_range_start": languages[0], "dagster/asset_partition_range_end": languages[-1]}


@dg.schedule(
    job=build_job,
    cron_schedule=f"{_TIME.minute} {_TIME.hour} * * *",
    execution_timezone=get_localzone_name() or "UTC",
    default_status=dg.DefaultScheduleStatus["RUNNING" if SETTINGS.execution.nightly else "STOPPED"],
)
def nightly() -> dg.RunRequest:
    """One run looks for new snapshots of all languages, and rebuilds what they put out of date."""
    return dg.RunRequest(tags=covering(load_settings().partitions))
