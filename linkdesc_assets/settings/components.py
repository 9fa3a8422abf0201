"""The losses and kinds of target that an experiment can name. Each is registered here, by one entry.

An entry gives its code as `module:name`, so that reading the settings imports none of it.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple


class LossEntry(NamedTuple):
    """A loss is a function of logits and a `training.losses.Target` that returns a number for each span."""

    code: str
    weight: float  # brings it to about the size of KL, so that the other terms count the same beside any loss
    takes_temperature: bool = False


class TargetEntry(NamedTuple):
    """A kind of target is a subclass of `stages.targets.base.TargetKind`."""

    code: str
    asset: str = "article_descriptions"  # holds its concepts' descriptions
    defaults: Mapping[str, Any] = {}  # of an experiment's keys
    teacher: Mapping[str, Any] = {}  # defaults of the teacher's keys, for a project that has such an experiment
    requires: Mapping[str, str] = {}  # settings that must not be empty, each with what to tell the user


_LOSSES = "linkdesc_assets.training.losses"
LOSSES = {
    "kl": LossEntry(f"{_LOSSES}:kl", 1, takes_temperature=True),
    "distance": LossEntry(f"{_LOSSES}:distance", 0.2),
    "mse": LossEntry(f"{_LOSSES}:mse", 50),
    "mse-focused": LossEntry(f"{_LOSSES}:mse_focused", 50),
    "mse-negatives": LossEntry(f"{_LOSSES}:mse_negatives", 50),
    "bce": LossEntry(f"{_LOSSES}:bce", 0.02),
}

_TARGETS = "linkdesc_assets.stages.targets"
XLM_R = "FacebookAI/xlm-roberta-base"
# Students that learn its tokens share its vocabulary, and aligning sentence pairs needs all languages.
MULTILINGUAL_TEACHER = {"model": XLM_R, "mentions": 4}
TARGETS = {
    "senses": TargetEntry(
        f"{_TARGETS}.senses:SenseTargets",
        asset="sense_descriptions",
        defaults={
            "backbone": "sentence-transformers/LaBSE",
            "depth": 0.66,
            "steps": 400,
            "batch": 40,
            "vector_mentions": 3,
        },
    ),
    "teacher": TargetEntry(f"{_TARGETS}.teacher:TeacherTargets", teacher=MULTILINGUAL_TEACHER),
    "pmi": TargetEntry(
        f"{_TARGETS}.pmi:PmiTargets",
        asset="pmi_descriptions",
        defaults={"backbone": "facebook/bart-base", "loss": "bce", "pooling": "tokens"},
    ),
    "pairs": TargetEntry(
        f"{_TARGETS}.pairs:PairTargets",
        teacher=MULTILINGUAL_TEACHER,
        requires={"pairs.files": "sentence pairs: name their files in [pairs.files]"},
    ),
}
