"""From a stage to a Dagster asset: the language partitions, running the stage, and reporting what it made."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import dagster as dg

from linkdesc_assets.assets import checks
from linkdesc_assets.assets.executor import CPU_TAGS, run_settings_file, without_password
from linkdesc_assets.assets.metadata import metadata_of
from linkdesc_assets.errors import LinkdescError
from linkdesc_assets.runtime.cores import end_with_parent
from linkdesc_assets.settings import Settings, load_settings
from linkdesc_assets.stages.graph import SOURCES, failures, stages_of
from linkdesc_assets.stages.layout import failure_file, label, path_of
from linkdesc_assets.stages.status import cut_text
from linkdesc_assets.store.artifacts import Artifact, find
from linkdesc_assets.store.files import write_file

SETTINGS = load_settings()
STAGES = stages_of(SETTINGS)
LANGUAGES = dg.StaticPartitionsDefinition(SETTINGS.partitions)
ENGLISH = dg.SpecificPartitionsPartitionMapping(["en"])


def options_of(name: str, group: str) -> dict[str, Any]:
    """One run can cover any range of languages."""
    return {
        "name": name,
        "group_name": group,
        "partitions_def": LANGUAGES if STAGES[name].by_language else None,
        "backfill_policy": dg.BackfillPolicy.single_run(),
        "check_specs": checks.specs(name),
    }


def inputs_of(name: str) -> dict[str, Any]:
    """Each input's partition mapping."""
    return {own: ENGLISH if own in STAGES[name].english_only else None for own in STAGES[name].inputs}


def asset(name: str, group: str, description: str) -> dg.AssetsDefinition:
    deps = [dg.AssetDep(own, partition_mapping=mapping) for own, mapping in inputs_of(name).items()]

    @dg.asset(deps=deps, description=description, op_tags=CPU_TAGS, **options_of(name, group))
    def materialize(context: dg.AssetExecutionContext) -> dg.MaterializeResult:
        metadata, results = finish(context, name, 0, 0)
        return dg.MaterializeResult(metadata=metadata, check_results=results)

    return materialize


@contextmanager
def step(name: str) -> Iterator[None]:
    """A user's mistake fails the step in one line, with no retry."""
    end_with_parent()
    try:
        yield
    except (LinkdescError, OSError) as error:
        raise dg.Failure(f"{name}: {error}", allow_retries=False) from error


def settings_of(context: dg.AssetExecutionContext | dg.OpExecutionContext) -> Settings:
    if not (file := run_settings_file(SETTINGS, context.run.run_id)).exists():  # under an executor of the user's own
        return SETTINGS
    frozen = Settings.model_validate_json(file.read_bytes())
    same_mirror = frozen.mirror == without_password(SETTINGS.mirror)
    return frozen.model_copy(update={"mirror": SETTINGS.mirror}) if same_mirror else frozen


def keys_of(context: dg.AssetExecutionContext, name: str) -> list[str]:
    stage = STAGES[name]
    return [key for key in stage.keys(settings_of(context)) if not stage.by_language or key in context.partition_keys]


def finish(
    context: dg.AssetExecutionContext, name: str, spent: float, done: int
) -> tuple[dict[str, Any], list[dg.AssetCheckResult]]:
    """Build what is left of the asset, and describe and check it. Earlier steps `spent` seconds on `done` units."""
    started = time.time() - spent
    settings, keys, artifacts = settings_of(context), keys_of(context, name), {}
    for key in keys:
        with step(label(name, key)):
            if artifact := _read(context, name, key) if name in SOURCES else STAGES[name].recipe(settings, key).build():
                artifacts[key] = artifact
    metadata: dict[str, Any] = {}
    for key, artifact in artifacts.items():
        own = metadata_of(name, artifact)
        if "cut" in artifact.info:
            print(f"{label(name, key)}: {cut_text(artifact.info['cut'])}", file=sys.stderr)
        if STAGES[name].by_language:
            context.add_asset_metadata(own, partition_key=key)
        else:
            metadata |= {f"{key}/{field}" if len(artifacts) > 1 else field: value for field, value in own.items()}
    # An artifact is one unit of work, unless it counts its own rows.
    total = sum(own.info["rows"] if "computed" in own.info else 1 for own in artifacts.values())
    computed = min(done + sum(own.computed * own.info.get("computed", 1) for own in artifacts.values()), total)
    seconds = round(time.time() - started, 2)
    metadata |= {"seconds": seconds, "computed": computed, "cached": total - computed}
    print(f"{name}: {computed:,} computed, {total - computed:,} cached, {seconds:.1f} s", file=sys.stderr)
    own_sources = {label(name, key) for key in keys}
    failed = {source: why for source, why in failures(settings).items() if name not in SOURCES or source in own_sources}
    return metadata, checks.results(name, artifacts, failed)


def _read(context: dg.AssetExecutionContext, name: str, key: str) -> Artifact | None:
    """A source. When it cannot be read that is put on record, and its last good version, if any, stands in."""
    record = failure_file(settings := settings_of(context), name, key)
    try:
        artifact = STAGES[name].recipe(settings, key).build()
    except Exception as error:  # whatever went wrong with one language, the others go on
        context.log.exception(f"{label(name, key)} failed")
        reason = str(error) if isinstance(error, LinkdescError | OSError) else repr(error)
        record.parent.mkdir(exist_ok=True)
        write_file(record, lambda file: file.write_text(reason, "utf-8"))
        if (last := find(path_of(settings, name, key))) or key not in ("", "en"):
            return last
        raise
    record.unlink(missing_ok=True)
    return artifact
