"""The student learns, for the nouns of translated sentences, what the teacher said of the English ones."""

from typing import TYPE_CHECKING

import pyarrow as pa
import pyarrow.parquet as pq

from linkdesc_assets.settings.sections import TrainingSettings
from linkdesc_assets.stages.targets.base import TargetArtifacts
from linkdesc_assets.stages.targets.teacher import TeacherTargets
from linkdesc_assets.stages.teaching import current_sentence_pairs
from linkdesc_assets.training.inputs import Inputs
from linkdesc_assets.training.pool import open_table

if TYPE_CHECKING:
    from linkdesc_assets.descriptions.distributions import Targets
    from linkdesc_assets.training.objective import Source


class PairTargets(TeacherTargets):
    def artifacts(self) -> TargetArtifacts:
        """Return the teacher's descriptions, and each language's sentence pairs."""
        return super().artifacts()._replace(extras=current_sentence_pairs(self.settings))

    def pool_tables(self, inputs: Inputs) -> dict[str, pa.Table]:
        """Return the aligned nouns, each with its description."""
        from linkdesc_assets.descriptions.pairs.nouns import described_nouns

        vocabulary = pq.read_table(inputs.descriptions / "vocabulary.parquet")
        return {"nouns": described_nouns(inputs.extras, vocabulary, self.settings.descriptions)}

    def batches(self, inputs: Inputs, targets: Targets, training: TrainingSettings) -> Source:
        """Return batches of translated sentences."""
        from linkdesc_assets.training.pair_batches import PairBatches

        return PairBatches(open_table(inputs.pool, "nouns"), training)
