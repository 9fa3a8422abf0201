"""What a build will compute, on which device, and roughly how long its models take. It imports no torch."""

import json
import time
from collections.abc import Collection, Mapping
from importlib.metadata import version
from pathlib import Path

import numpy as np

from linkdesc_assets.model.pretrained import local_folder
from linkdesc_assets.runtime.cores import cores
from linkdesc_assets.settings import SAMPLE_MIRROR, Settings
from linkdesc_assets.stages.layout import path_of
from linkdesc_assets.stages.recipes import stage_of
from linkdesc_assets.stages.status import BUILT, Node, asset_states
from linkdesc_assets.stages.teaching import unlinked_samples
from linkdesc_assets.store.artifacts import find

BASE_SIZE = {"hidden_size": 768, "num_hidden_layers": 12}  # of a model that is yet to be downloaded
PROMPT_TOKENS, ROW_TOKENS, TRAINING_ROW_TOKENS, WORD_TOKENS = 55, 45, 65, 6
SAMPLE_CONCEPTS, SAMPLE_ROWS = 70, 100  # that the embedded wiki has, the latter for each language
CPU_GAIN = 1.6  # of bf16 or int8 over numpy's fp32
GPU_OPERATIONS = 5e13  # a second
PROBED_SIZE = 1024


def forecast(settings: Settings, nodes: Mapping[str, Node], wanted: Collection[str]) -> str:
    """Return a few lines on the `wanted` assets that are not up to date."""
    rows = asset_states(settings, nodes, [name for name in nodes if name in wanted][-1])
    pending = [(row["asset"], row["key"]) for row in rows if row["asset"] in wanted and row["state"] != BUILT]
    if not pending:
        return "All is up to date, unless a source has changed."
    names = list(dict.fromkeys(name for name, _ in pending))
    text = f"To compute, at most: {', '.join(names)}."
    if not any(stage_of(name).precision for name in names):
        return text
    if settings.execution.executor == "celery":
        return f"{text}\nThe models run on the GPU workers."
    has_gpu = Path("/dev/nvidiactl").exists() and "+cpu" not in version("torch")
    on_gpu = settings.execution.device == "cuda" or (settings.execution.device == "auto" and has_gpu)
    device = "the GPU" if on_gpu else f"the CPU, with {cores()} core{'s' * (cores() > 1)}"
    rate = GPU_OPERATIONS * settings.execution.gpus if on_gpu else CPU_GAIN * _operations_a_second()
    minutes = sum(_operations(settings, *step) for step in pending) / rate / 60
    duration = (
        f"{minutes / 60:.0f} hours" if minutes > 120 else f"{minutes:.0f} minutes" if minutes > 1.5 else "a minute"
    )
    reader = ", and the reader more" if "qa_model" in names else ""
    return f"{text}\nThe models run on {device}. With nothing cached, they take about {duration} here{reader}."


def _operations(settings: Settings, asset: str, key: str) -> float:
    """Return the operations of an asset's encoders, were nothing of it in a cache."""
    is_sample = settings.mirror == SAMPLE_MIRROR
    built = find(path_of(settings, "concepts"), even_damaged=True)
    concepts = built.info["rows"] if built else SAMPLE_CONCEPTS if is_sample else settings.concepts.count
    languages = len(settings.languages)
    if asset == "teacher_features":
        mentions = concepts * settings.teacher.mentions + sum(unlinked_samples(settings).values())
        return mentions * len(settings.teacher.prompts) * PROMPT_TOKENS * _per_token(settings.teacher.model)
    if asset == "trained_model":
        training = settings.experiments[key]
        learning = training.steps * training.batch * TRAINING_ROW_TOKENS * (3 - 2 * training.frozen)
        rows = concepts * training.vector_mentions + (
            SAMPLE_ROWS * languages if is_sample else training.calibration_rows
        )
        words = settings.descriptions.lemmas if training in settings.learning_from("sense_descriptions") else 0
        tokens = learning + words * WORD_TOKENS + rows * ROW_TOKENS
        return tokens * training.depth * _per_token(training.backbone)
    if asset == "evaluation_report":
        tokens = 2 * languages * (SAMPLE_ROWS if is_sample else settings.evaluation.rows) * ROW_TOKENS  # with baselines
        return tokens * sum(each.depth * _per_token(each.backbone) for each in settings.experiments.values())
    return 0


def _per_token(model: str) -> float:
    config = (local_folder(model) or Path(model)) / "config.json"
    sizes = BASE_SIZE | (json.loads(config.read_bytes()) if config.is_file() else {})
    return 24 * sizes["hidden_size"] ** 2 * sizes["num_hidden_layers"]


def _operations_a_second() -> float:
    matrix = np.ones((PROBED_SIZE, PROBED_SIZE), np.float32)
    seconds = []
    for _ in range(3):
        started = time.perf_counter()
        matrix @ matrix
        seconds.append(time.perf_counter() - started)
    return 2 * PROBED_SIZE**3 / min(seconds)
