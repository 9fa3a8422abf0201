"""What the teacher says of each concept."""

import dagster as dg

from linkdesc_assets.assets.common import asset, materialize
from linkdesc_assets.stages import teaching

_ENGLISH = dg.SpecificPartitionsPartitionMapping(["en"])
_ENGLISH_TEXT = [dg.AssetDep(name, partition_mapping=_ENGLISH) for name in ("articles", "title_map")]


@asset("teacher_features", "descriptions", [*_ENGLISH_TEXT, "concepts"])
def teacher_features(context: dg.AssetExecutionContext) -> dg.MaterializeResult:
    """The teacher's answers for a sample of each concept's English mentions: costly, so cached by mention."""
    return materialize(context, teaching.teacher_features)


@asset("article_descriptions", "descriptions", ["teacher_features"])
def article_descriptions(context: dg.AssetExecutionContext) -> dg.MaterializeResult:
    """Each concept's weighted English words: the mean and deviation over its mentions, with their vocabulary."""
    return materialize(context, teaching.article_descriptions)
