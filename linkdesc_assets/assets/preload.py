"""What every step needs, imported once by the process that the steps are forked from."""

import dagster._core.storage.event_log.sqlite
import dagster._core.storage.runs.sqlite
import dagster._core.storage.schedules.sqlite  # noqa: F401

import linkdesc_assets.assets.locations  # noqa: F401
