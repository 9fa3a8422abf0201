"""Looking at builds: what they computed, and whether two made the same."""

import json

import dagster as dg
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from safetensors.numpy import load_file

from linkdesc_assets.stages.layout import need

_OF_MODELS = ("teacher_features", "article_descriptions", "trained_model", "evaluation_report", "published_model")


def computed(work):
    return {name: own["computed"] for name, own in work.items() if own["computed"]}


def figures(folder):
    report = json.loads((folder / "report.json").read_text("utf-8"))
    return {(one["measure"], one["subset"], one["system"]): one["value"] for one in report["figures"]}


def gpu_steps(instance, run):
    """The GPU steps that a run started, each with its asset."""
    keys = [event.step_key for event in instance.all_logs(run.run_id, dg.DagsterEventType.STEP_START)]
    return {key: key.partition(".")[0] for key in keys if "_compute[" in key}


def same_tables(one, other):
    """Text tables are the same to the byte, and what models give is the same but for rounding."""
    settings = one.settings, other.settings
    for name, stage in one.stages().items():
        for key in () if name in _OF_MODELS else stage.keys(settings[0]):
            assert need(settings[0], name, key).digest == need(settings[1], name, key).digest, (name, key)
    for name, file in (("teacher_features", "features.parquet"), ("article_descriptions", "descriptions.parquet")):
        first, second = (pq.read_table(need(own, name).path / file) for own in settings)
        for column in first.column_names:
            _same(first[column].combine_chunks(), second[column].combine_chunks())
    for file in ("heads.safetensors", "articles.safetensors"):
        first, second = (load_file(need(own, "published_model").path / file) for own in settings)
        for name, values in first.items():
            assert values == pytest.approx(second[name], abs=0.02), name


def _same(first, second):
    if pa.types.is_list(first.type):
        _same(first.flatten(), second.flatten())
    elif pa.types.is_struct(first.type):
        for parts in zip(first.flatten(), second.flatten(), strict=True):
            _same(*parts)
    elif pa.types.is_floating(first.type):
        np.testing.assert_allclose(first, second, atol=1e-4)
    elif first.type == pa.int32():  # tokens, of which two with near-equal scores can change places
        assert np.equal(first, second).mean() > 0.995
    else:
        assert first == second
