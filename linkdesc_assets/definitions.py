"""The Dagster code location."""

import dagster as dg

from linkdesc_assets.assets.catalog import ASSETS
from linkdesc_assets.assets.executor import executor
from linkdesc_assets.assets.gpu_steps import JsonValues
from linkdesc_assets.assets.jobs import build_job, nightly

defs = dg.Definitions(
    assets=ASSETS, jobs=[build_job], schedules=[nightly], executor=executor, resources={"io_manager": JsonValues()}
)
