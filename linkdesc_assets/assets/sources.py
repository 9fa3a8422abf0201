"""The files that everything else is made from."""

import dagster as dg

from linkdesc_assets.assets.common import asset, materialize
from linkdesc_assets.stages import sources


@asset("dumps", "sources", by_language=True)
def dumps(context: dg.AssetExecutionContext) -> dg.MaterializeResult:
    """A language's page dump, verified against its checksums, and which snapshot it is."""
    return materialize(context, sources.dumps, context.partition_keys)


@asset("sitelinks", "sources")
def sitelinks(context: dg.AssetExecutionContext) -> dg.MaterializeResult:
    """The Wikidata item of every Wikipedia page. It covers all languages, so adding one does not read it again."""
    return materialize(context, sources.sitelinks)
