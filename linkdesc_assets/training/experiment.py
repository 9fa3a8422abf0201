"""One experiment, from datasets and descriptions to a model's folder."""

import shutil
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import pyarrow.compute as pc
import pyarrow.parquet as pq
import torch

from linkdesc_assets.corpus.examples import items_of, mentions_of
from linkdesc_assets.descriptions.distributions import Distributions, Targets, has_senses
from linkdesc_assets.descriptions.senses.wordnet import wordnet_folder
from linkdesc_assets.inference.describer import Describer
from linkdesc_assets.inference.reading import chunks
from linkdesc_assets.inference.wording import without_generic
from linkdesc_assets.model.hardware import dtype_of, pick_device, pick_precision
from linkdesc_assets.model.pretrained import Pretrained
from linkdesc_assets.model.sense_heads import SenseHeads, framed
from linkdesc_assets.model.student import Student
from linkdesc_assets.runtime.progress import progress
from linkdesc_assets.settings.sections import TrainingSettings
from linkdesc_assets.store.artifacts import Artifact
from linkdesc_assets.text.spans import Mention
from linkdesc_assets.training.calibrate import calibrate
from linkdesc_assets.training.collapse import collapse_check
from linkdesc_assets.training.index import build_articles
from linkdesc_assets.training.inputs import Inputs
from linkdesc_assets.training.objective import DescriptionObjective
from linkdesc_assets.training.records import CalibratedInfo, StoppedInfo, TrainingInfo, training_info
from linkdesc_assets.training.second_head import SecondHead
from linkdesc_assets.training.tracking import Tracker
from linkdesc_assets.training.trainer.learner import Learner
from linkdesc_assets.training.trainer.loop import Diverged
from linkdesc_assets.training.trainer.ranks import Rank
from linkdesc_assets.training.trainer.run import MIN_BATCH_PER_RANK, train_and_save

EXAMPLES, EXAMPLE_WORDS = 8, 5  # that a model's record shows


@dataclass(frozen=True)
class Experiment:
    inputs: Inputs
    backbone: Pretrained
    settings: TrainingSettings

    def learner(self, rank: Rank) -> Learner:
        """Return an untrained student, ready for its first step."""
        settings = self.settings
        targets = Targets.load(self.inputs.descriptions)
        source = self.inputs.batches(self.inputs, targets, settings)
        torch.manual_seed(settings.seed)
        precision = pick_precision(settings.precision, rank.device)
        if has_senses(targets.vocabulary):
            student = self._sense_student(targets, rank.device, precision)
        else:
            # To `bce` a logit is the odds of being among a description's tokens. A softmax is the same at any scale.
            prior = targets.background * source.distributions.indices.shape[1]
            tokens = targets.vocabulary["token"].to_pylist()
            student = Student.start(self.backbone, tokens, prior, settings.pooling, settings.depth)
        second = SecondHead(self.backbone, precision) if settings.alpha else None
        return DescriptionObjective(student, second, source, settings).learner(rank, precision)

    def _sense_student(self, targets: Targets, device: torch.device, precision: str) -> Student:
        """Return a student whose senses' vectors are made of the untrained backbone's reading of their words."""
        settings, vocabulary = self.settings, targets.vocabulary
        words = list(zip(pc.utf8_lower(vocabulary["word"]).to_pylist(), vocabulary["pos"].to_pylist(), strict=True))
        rows = {word: row for row, word in enumerate(dict.fromkeys(words))}
        reader = Student.of_body(self.backbone, settings.pooling, settings.depth).place(device, precision)
        texts = progress([framed(*word) for word in rows], desc="word vectors", unit=" words")
        with torch.no_grad():
            states = torch.cat([reader(chunk).span.cpu() for chunk in chunks(texts)])
        del reader  # its weights are packed, and cannot learn
        glosses = Distributions.of(pq.read_table(self.inputs.descriptions / "glosses.parquet")).matrix(len(words))
        heads = SenseHeads.start(states, [rows[word] for word in words], glosses, targets.background)
        student = Student.of_body(self.backbone, settings.pooling, settings.depth)
        student.heads = heads.use(dtype_of(precision))
        return student

    def write_student(
        self, out: Path, checkpoint: Path, ranks: int, track: Callable[[], Tracker]
    ) -> TrainingInfo | StoppedInfo:
        """Train a student into `out`, and return its record. Of a run that diverged, only the reason is kept."""
        try:
            return train_and_save(
                self.learner, out, checkpoint, min(ranks, self.settings.batch // MIN_BATCH_PER_RANK), track
            )
        except Diverged as error:
            (out / "stopped.txt").write_text(str(error), "utf-8")
            return {"stopped": str(error)}

    def write_model(self, out: Path, trained: Artifact) -> CalibratedInfo:
        """Write the student with its articles, scorers and thresholds to `out`, and return the model's record."""
        from linkdesc_assets.training.plots import training_plot  # the ranks import this module, and draw nothing

        inputs, settings = self.inputs, self.settings
        device = pick_device()
        info = training_info(trained)
        vocabulary = Targets.load(inputs.descriptions).vocabulary
        vocabulary = without_generic(vocabulary, settings.drop_common, settings.drop_mass)
        student = Student.load(trained.path, device, precision := pick_precision(settings.precision, device))
        articles = build_articles(
            student, inputs.training, inputs.titles, inputs.descriptions, settings.vector_mentions, precision, out
        )
        rows = inputs.validation.sample(-(-settings.calibration_rows // len(inputs.titles)))
        link_model, encoded = calibrate(student, articles, vocabulary, rows)
        trained.copy_to(out)
        link_model.save(out)
        if has_senses(vocabulary):  # its licence asks to be in every copy
            shutil.copyfile(wordnet_folder() / "LICENSE", out / "WordNet-LICENSE.txt")
        (out / "training.svg").write_text(training_plot({"": info["history"]}), "utf-8")
        mentions = mentions_of(rows)
        return {
            **info,
            "articles": len(articles),
            "collapse": collapse_check(link_model, encoded, articles.indices_of(items_of(rows))),
            "examples": _examples(Describer(link_model), mentions[:: -(-len(mentions) // EXAMPLES)]),
        }


def _examples(describer: Describer, mentions: list[Mention]) -> list[dict[str, str]]:
    results = describer.describe([mention.text for mention in mentions], [[mention[1:]] for mention in mentions])
    return [
        {
            "span": found["text"],
            "words": ", ".join(word["word"] for word in found["words"][:EXAMPLE_WORDS]),
            "article": found["article"]["title"] if found["article"] else "",
            "text": result["text"],
        }
        for result in results
        for found in result["mentions"]
    ]
