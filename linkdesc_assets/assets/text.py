"""Wikipedia's prose, its links resolved to items, and the datasets cut from it."""

from functools import partial

import dagster as dg

from linkdesc_assets.assets.common import asset, materialize
from linkdesc_assets.stages import text

_DATASET_INPUTS = ["articles", "title_map", "concepts"]


@asset("articles", "text", ["dumps"], by_language=True)
def articles(context: dg.AssetExecutionContext) -> dg.MaterializeResult:
    """Prose paragraphs, link spans and redirects. It knows no model, so changing one parses nothing again."""
    return materialize(context, text.articles, context.partition_keys)


@asset("title_map", "text", ["articles", "sitelinks"], by_language=True)
def title_map(context: dg.AssetExecutionContext) -> dg.MaterializeResult:
    """Title or redirect → Wikidata item → English title."""
    return materialize(context, text.title_map, context.partition_keys)


@asset("concepts", "text", ["articles", "title_map"])
def concepts(context: dg.AssetExecutionContext) -> dg.MaterializeResult:
    """The English articles most linked across all languages: the ones that the model can name."""
    return materialize(context, text.concepts)


@asset("train_dataset", "datasets", _DATASET_INPUTS, by_language=True)
def train_dataset(context: dg.AssetExecutionContext) -> dg.MaterializeResult:
    """Sentences with their links as labelled character spans, so that any backbone can learn from them."""
    return materialize(context, partial(text.dataset, split="train"), context.partition_keys)


@asset("valid_dataset", "datasets", _DATASET_INPUTS, by_language=True)
def valid_dataset(context: dg.AssetExecutionContext) -> dg.MaterializeResult:
    """Held-out pages that pick checkpoints and thresholds. A page and its translations share a split."""
    return materialize(context, partial(text.dataset, split="valid"), context.partition_keys)


@asset("test_dataset", "datasets", _DATASET_INPUTS, by_language=True)
def test_dataset(context: dg.AssetExecutionContext) -> dg.MaterializeResult:
    """Held-out pages that only the report reads."""
    return materialize(context, partial(text.dataset, split="test"), context.partition_keys)
