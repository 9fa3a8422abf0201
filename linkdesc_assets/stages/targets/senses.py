"""The student learns WordNet senses: those of linked concepts and names, and those that English words can have."""

from typing import TYPE_CHECKING

import pyarrow as pa
import pyarrow.parquet as pq

from linkdesc_assets.settings.sections import TrainingSettings
from linkdesc_assets.stages.layout import languages, need, need_current
from linkdesc_assets.stages.targets.base import TargetArtifacts, TargetKind
from linkdesc_assets.stages.teaching import sense_descriptions
from linkdesc_assets.training.inputs import Inputs
from linkdesc_assets.training.pool import Pool

if TYPE_CHECKING:
    from linkdesc_assets.descriptions.distributions import Targets
    from linkdesc_assets.training.objective import Source


class SenseTargets(TargetKind):
    def artifacts(self) -> TargetArtifacts:
        """Return the senses of today's concepts."""
        descriptions = need_current(sense_descriptions(self.settings), "sense_descriptions", "")
        return TargetArtifacts(descriptions, need(self.settings, "concepts"), languages(self.settings))

    def pool_tables(self, inputs: Inputs) -> dict[str, pa.Table]:
        """Return the links, and the names outside the concepts that the teacher described."""
        return super().pool_tables(inputs) | {"words": pq.read_table(inputs.descriptions / "mentions.parquet")}

    def batches(self, inputs: Inputs, targets: Targets, training: TrainingSettings) -> Source:
        """Return batches of links, words and examples."""
        from linkdesc_assets.training.word_batches import WordBatches

        forms, examples = (pq.read_table(inputs.descriptions / f"{name}.parquet") for name in ("forms", "examples"))
        return WordBatches(Pool.open(inputs.pool), targets, training, forms, examples)
