"""Asset checks. Each covers all of an asset's partitions, so a run of one language cannot hide another's fault."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass

import dagster as dg

from linkdesc_assets.assets.project import Project
from linkdesc_assets.assets.tables import TABLES, schema_faults
from linkdesc_assets.stages.layout import label, path_of
from linkdesc_assets.stages.models import faults_of
from linkdesc_assets.stages.recipes import failed_sources, stage_of
from linkdesc_assets.stages.status import BUILT, asset_states
from linkdesc_assets.store.artifacts import Artifact, find

SOURCES_READ, UP_TO_DATE = "sources_read", "up_to_date"
LEAST_RESOLVED = 0.3  # a whole Wikipedia resolves most links; under this, the sitelinks are for another wiki


@dataclass(frozen=True)
class Check:
    name: str
    assets: Collection[str]
    description: str
    faults: Callable[[Project, str], Iterator[str]]
    blocking: bool = False
    severity: dg.AssetCheckSeverity = dg.AssetCheckSeverity.ERROR


def _of_each(faults: Callable[[Project, str, Artifact], list[str]]) -> Callable[[Project, str], Iterator[str]]:
    """Return a check of an asset, from a check of one of its artifacts."""

    def check(project: Project, asset: str) -> Iterator[str]:
        for key in stage_of(asset).keys(project.settings):
            if artifact := find(path_of(project.settings, asset, key)):
                yield from (f"{key or asset}: {fault}" for fault in faults(project, asset, artifact))

    return check


def _unread(project: Project, asset: str) -> Iterator[str]:
    for source, cause in failed_sources(project.settings).items():
        failed = source.partition("[")[0]
        if asset in ("published_model", failed) or failed in project.nodes[asset].inputs:
            yield f"{source}: {cause}"


def _unresolved(project: Project, asset: str, titles: Artifact) -> list[str]:
    share = titles.info["share_of_links_resolved"]
    return [f"only {share:.0%} of the links lead to a Wikidata item"] if share < LEAST_RESOLVED else []


def _out_of_date(project: Project, asset: str) -> Iterator[str]:
    for row in asset_states(project.settings, project.nodes, until=asset):
        if row["state"] != BUILT and not row["failed"]:
            yield f"{label(row['asset'], row['key'])} is {row['state']}"


_READ = "Every source could be read. Where one could not, its last good snapshot stands in."
CHECKS = [
    Check(SOURCES_READ, ["dumps", "sitelinks", "articles"], _READ, _unread),
    Check(SOURCES_READ, ["published_model"], _READ, _unread, blocking=True),  # it fails the run, and holds up nothing
    Check(
        "schema",
        TABLES.keys(),
        "Every file has the right columns and types, and every row has valid values.",
        _of_each(lambda project, asset, artifact: schema_faults(project.settings, asset, artifact)),
        blocking=True,
    ),
    Check(
        "links_resolve",
        ["title_map"],
        f"At least {LEAST_RESOLVED:.0%} of each language's links lead to a Wikidata item.",
        _of_each(_unresolved),
        severity=dg.AssetCheckSeverity.WARN,
    ),
    Check(
        "not_collapsed",
        ["trained_model"],
        "On validation links, each model beats one constant answer and gives different spans different answers.",
        _of_each(lambda project, asset, model: [f"it {fault}" for fault in faults_of(model)]),
    ),
    Check(
        UP_TO_DATE,
        ["published_model"],
        "Nothing that the model rests on is out of date. Dagster itself sees no change in a file, nor far upstream.",
        _out_of_date,
        severity=dg.AssetCheckSeverity.WARN,
    ),
]


def checks_on(asset: str) -> list[dg.AssetCheckSpec]:
    """Return the specs of an asset's checks."""
    return [
        dg.AssetCheckSpec(check.name, asset=asset, blocking=check.blocking, description=check.description)
        for check in CHECKS
        if asset in check.assets
    ]


def output_name(asset: str, check: str) -> str:
    """Return the name of the graph's output that stands for a check."""
    return dg.AssetCheckSpec(check, asset=asset).get_python_identifier()


def evaluate(project: Project, asset: str, names: Collection[str] | None = None) -> list[dg.AssetCheckResult]:
    """Return the results of an asset's checks, or of those that are named."""
    results = []
    for check in CHECKS:
        if asset in check.assets and (names is None or check.name in names):
            faults = "; ".join(check.faults(project, asset))
            results.append(
                dg.AssetCheckResult(
                    asset_key=asset,
                    check_name=check.name,
                    passed=not faults,
                    severity=check.severity,
                    description=faults or check.description,
                )
            )
    return results
