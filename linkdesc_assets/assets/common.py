"""What the assets share: the settings, the language partitions, and reporting to Dagster."""

import sys
import time
from collections.abc import Callable, Iterable
from typing import Any

import dagster as dg

from linkdesc_assets.assets import checks
from linkdesc_assets.assets.metadata import metadata_of
from linkdesc_assets.errors import LinkdescError
from linkdesc_assets.settings import load_settings
from linkdesc_assets.store.artifacts import Artifact

LANGUAGES = dg.StaticPartitionsDefinition(load_settings().languages)


def asset(
    name: str, group: str, deps: Iterable[str | dg.AssetDep] = (), *, by_language: bool = False
) -> Callable[..., Any]:
    """`dagster.asset` with the asset's checks. One run can cover any range of languages."""
    return dg.asset(
        name=name,
        group_name=group,
        deps=list(deps),
        partitions_def=LANGUAGES if by_language else None,
        backfill_policy=dg.BackfillPolicy.single_run(),
        check_specs=checks.specs(name),
    )


def materialize(
    context: dg.AssetExecutionContext, stage: Callable[..., Artifact], keys: Iterable[str] = ()
) -> dg.MaterializeResult:
    """Run a stage once, or for each language or experiment in `keys`, and report what it made."""
    name, settings, started = context.asset_key.to_user_string(), load_settings(), time.perf_counter()
    artifacts: dict[str, Artifact] = {}
    for key in keys or [""]:
        try:
            artifacts[key] = stage(settings, key) if key else stage(settings)
        except (LinkdescError, OSError) as error:
            raise dg.Failure(f"{name}{f'[{key}]' if key else ''}: {error}", allow_retries=False) from error
    metadata: dict[str, Any] = {}
    for key, artifact in artifacts.items():
        own = metadata_of(name, artifact)
        if context.assets_def.partitions_def:
            context.add_asset_metadata(own, partition_key=key)
        else:
            metadata |= {f"{key}/{field}" if len(artifacts) > 1 else field: value for field, value in own.items()}
    # An artifact is one unit of work, unless it counts its own.
    units = [
        (a.computed * a.info.get("computed", 1), a.info.get("computed", 1) + a.info.get("cached", 0))
        for a in artifacts.values()
    ]
    computed, total = map(sum, zip(*units, strict=True))
    seconds = round(time.perf_counter() - started, 2)
    print(f"{name}: {computed:,} computed, {total - computed:,} cached, {seconds:.1f} s", file=sys.stderr)
    metadata |= {"seconds": seconds, "computed": computed, "cached": total - computed}
    return dg.MaterializeResult(metadata=metadata, check_results=checks.results(name, artifacts))
