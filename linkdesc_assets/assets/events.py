"""Materialization events with a version for each partition.

In a run over several partitions, Dagster itself records them all as materialized, with one data version. So steps
make their own events, with the tags from which Dagster works out what is stale.
"""

import dagster as dg
from dagster._core.definitions import data_version as tags
from dagster._core.definitions.source_asset import SYSTEM_METADATA_KEY_SOURCE_ASSET_OBSERVATION

from linkdesc_assets.assets.outcomes import Outcome
from linkdesc_assets.assets.project import Project


def materialization(
    instance: dg.DagsterInstance, project: Project, name: str, outcome: Outcome
) -> dg.AssetMaterialization:
    """Return the event of an outcome that rests on the latest versions of its asset's inputs."""
    versions = data_version_tags(outcome.data_version) | code_version_tag(outcome.code_version)
    for parent in map(dg.AssetKey, project.nodes[name].inputs):
        record = latest(instance, parent)
        version = record and tags.extract_data_version_from_entry(record.event_log_entry)
        versions[tags.get_input_data_version_tag(parent)] = (version or tags.DEFAULT_DATA_VERSION).value
        versions[tags.get_input_event_pointer_tag(parent)] = (
            str(record.storage_id) if record else tags.NULL_EVENT_POINTER
        )
    return dg.AssetMaterialization(name, partition=outcome.partition, metadata=outcome.metadata, tags=versions)


def data_version_tags(version: str) -> dict[str, str]:
    """Return the tags that give an event its data version."""
    return {tags.DATA_VERSION_TAG: version, tags.DATA_VERSION_IS_USER_PROVIDED_TAG: "true"}


def code_version_tag(version: str) -> dict[str, str]:
    """Return the tag that gives an event its code version."""
    return {tags.CODE_VERSION_TAG: version}


def latest(instance: dg.DagsterInstance, asset: dg.AssetKey, partition: str | None = None) -> dg.EventLogRecord | None:
    """Return the last materialization of an asset, or of one of its partitions."""
    wanted = dg.AssetRecordsFilter(asset, asset_partitions=[partition] if partition else None)
    return next(iter(instance.fetch_materializations(wanted, limit=1).records), None)


def is_news(instance: dg.DagsterInstance, event: dg.AssetMaterialization) -> bool:
    """Return whether the event's own versions differ from those that Dagster has for its partition."""
    record = latest(instance, event.asset_key, event.partition)
    known = (record and record.asset_materialization and record.asset_materialization.tags) or {}
    return any(known.get(tag) != (event.tags or {})[tag] for tag in (tags.DATA_VERSION_TAG, tags.CODE_VERSION_TAG))


def output_with_no_event() -> dg.Output:
    """Return an asset's output, which lets the steps after it run, with Dagster's own events switched off."""
    return dg.Output(None, metadata={SYSTEM_METADATA_KEY_SOURCE_ASSET_OBSERVATION: True})
