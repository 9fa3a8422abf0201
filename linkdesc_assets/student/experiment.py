"""One experiment, from datasets and descriptions to a model's folder."""

from pathlib import Path
from typing import Any

import torch

from linkdesc_assets.errors import LinkdescError
from linkdesc_assets.evaluation.collapse import collapse_check
from linkdesc_assets.evaluation.plots import training_plot
from linkdesc_assets.hardware import pick_device, pick_dtype
from linkdesc_assets.inference.describer import Describer
from linkdesc_assets.pretrained import Pretrained
from linkdesc_assets.settings import TrainingSettings
from linkdesc_assets.spans import Mention
from linkdesc_assets.store.artifacts import Artifact
from linkdesc_assets.student.batches import Batches
from linkdesc_assets.student.calibrate import calibrate
from linkdesc_assets.student.examples import Inputs, items_of, mentions_of
from linkdesc_assets.student.index import build_articles
from linkdesc_assets.student.model import Student
from linkdesc_assets.student.targets import Targets
from linkdesc_assets.student.training import train

CHECKPOINT_ROWS = 400  # validation rows that pick the checkpoint


def train_student(inputs: Inputs, backbone: Pretrained, settings: TrainingSettings) -> tuple[Student, dict[str, Any]]:
    targets = Targets.load(inputs.descriptions)
    held_out = inputs.validation.sample(-(-CHECKPOINT_ROWS // len(inputs.titles)), concepts_only=True)
    if not held_out:
        raise LinkdescError("no validation page links to a concept: read more pages, or raise datasets.holdout")
    batches = Batches(inputs.training, targets, inputs.descriptions, settings)
    torch.manual_seed(settings.seed)
    student = Student.start(backbone, targets.vocabulary["token"].to_pylist(), targets.background)
    return student, train(student, batches, held_out, settings)


def write_student(out: Path, inputs: Inputs, backbone: Pretrained, settings: TrainingSettings) -> dict[str, Any]:
    student, info = train_student(inputs, backbone, settings)
    student.save(out)
    return info


def write_model(out: Path, trained: Artifact, inputs: Inputs, settings: TrainingSettings) -> dict[str, Any]:
    """A whole model from a trained student: with the articles that it can name, its scorers and its thresholds."""
    device, info = pick_device(), trained.info
    student = Student.load(trained.path, device, pick_dtype(settings.precision, device))
    articles = build_articles(
        student, inputs.training, inputs.titles, inputs.concepts, inputs.descriptions, settings.vector_mentions
    )
    rows = inputs.validation.sample(-(-settings.calibration_rows // len(inputs.titles)))
    reader, reading = calibrate(student, articles, Targets.load(inputs.descriptions).vocabulary, rows)
    reader.save(out)
    (out / "training.svg").write_text(training_plot({"": info["history"]}), "utf-8")
    mentions = mentions_of(rows)
    return info | {
        "articles": len(articles.items),
        "collapse": collapse_check(reader, reading, articles.places(items_of(rows))),
        "examples": _examples(Describer(reader), mentions[:: -(-len(mentions) // 8)]),
    }


def _examples(describer: Describer, mentions: list[Mention]) -> list[dict[str, str]]:
    results = describer.describe([mention.text for mention in mentions], [[mention[1:]] for mention in mentions])
    return [
        {
            "span": found["text"],
            "words": ", ".join(word["word"] for word in found["words"][:5]),
            "article": found["article"]["title"] if found["article"] else "",
            "text": result["text"],
        }
        for result in results
        for found in result["mentions"]
    ]
