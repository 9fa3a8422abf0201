"""The students, their scores, and the one that commands load."""

import dagster as dg

from linkdesc_assets.assets.common import asset, materialize
from linkdesc_assets.settings import load_settings
from linkdesc_assets.stages import models, publishing


@asset("trained_model", "model", ["train_dataset", "valid_dataset", "article_descriptions", "title_map", "concepts"])
def trained_model(context: dg.AssetExecutionContext) -> dg.MaterializeResult:
    """One student for each experiment in the settings, with the articles that it can name and its thresholds."""
    return materialize(context, models.trained_model, load_settings().experiments)


@asset("evaluation_report", "model", ["trained_model", "test_dataset"])
def evaluation_report(context: dg.AssetExecutionContext) -> dg.MaterializeResult:
    """Scores on test pages beside the baselines, as JSON and as one self-contained HTML page."""
    return materialize(context, models.evaluation_report)


@asset("published_model", "model", ["evaluation_report"])
def published_model(context: dg.AssetExecutionContext) -> dg.MaterializeResult:
    """The model that commands load, with the concepts that users added. Only one that passed its checks gets here."""
    return materialize(context, publishing.published_model)
