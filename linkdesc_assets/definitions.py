"""The Dagster code location."""

import dagster as dg

from linkdesc_assets.assets import descriptions, models, sources, text
from linkdesc_assets.assets.jobs import build_job, executor

defs = dg.Definitions(
    assets=dg.load_assets_from_modules([sources, text, descriptions, models]), jobs=[build_job], executor=executor
)
