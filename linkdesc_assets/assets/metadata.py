"""What the Dagster UI shows of an artifact."""

import base64
import json
from typing import Any

import dagster as dg

from linkdesc_assets.assets.report_pages import PAGE, REPORTS
from linkdesc_assets.assets.samples import sample_of
from linkdesc_assets.settings import Settings
from linkdesc_assets.stages.status import model_text
from linkdesc_assets.stages.tracked import track_answers, track_results
from linkdesc_assets.store.artifacts import Artifact

CELL_CHARACTERS = 200
_HASHES = {"concepts", "digests", "identity", "model", "rejected", "report", "revision", "run"}
_SHOWN_OTHERWISE = {"rows", "computed", "history", "examples"}


def tracking_links(settings: Settings, asset: str) -> dict[str, Any]:
    """Add a report's scores to the wandb runs of its models, and return the links to those."""
    track = {"evaluation_report": track_results, "qa_report": track_answers}.get(asset)
    return {name: link_to(run) for name, run in track(settings).items()} if track else {}


def metadata_of(settings: Settings, asset: str, artifact: Artifact) -> dict[str, Any]:
    """Return an artifact's entries in the order in which the UI lists them: its record, its paths, and a sample."""
    info = artifact.info
    metadata = {field: _value(value) for field, value in info.items() if field not in _HASHES | _SHOWN_OTHERWISE}
    if asset == "published_model":
        metadata = {"model": model_text(info)} | metadata
    if asset in REPORTS:
        metadata["report"] = dg.MetadataValue.path(artifact.path / PAGE)
    metadata["path"] = dg.MetadataValue.path(artifact.path)
    if "wandb" in info:
        metadata["wandb"] = link_to(info["wandb"])
    if "rows" in info:
        metadata["dagster/row_count"] = info["rows"]
    if (curve := artifact.path / "training.svg").exists():
        image = base64.b64encode(curve.read_bytes()).decode()
        metadata["loss curve"] = dg.MetadataValue.md(f"![Loss by step](data:image/svg+xml;base64,{image})")
    if rows := sample_of(settings, asset, artifact):
        # A table, not Markdown: Wikipedia's text stays text.
        records = [dg.TableRecord({column: _cell(value) for column, value in row.items()}) for row in rows]
        schema = dg.TableSchema([dg.TableColumn(column) for column in rows[0]])
        metadata["sample"] = dg.MetadataValue.table(records, schema)
    return metadata


def link_to(run: str) -> Any:
    """Return the link to a wandb run's page, or the path of an offline run's folder."""
    return dg.MetadataValue.url(run) if "://" in run else dg.MetadataValue.path(run)


def _value(value: Any) -> Any:
    return dg.MetadataValue.json(value) if isinstance(value, dict | list) else value


def _cell(value: Any) -> str:
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    return text if len(text) <= CELL_CHARACTERS else f"{text[:CELL_CHARACTERS]}…"
