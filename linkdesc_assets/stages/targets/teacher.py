"""The student learns the teacher's descriptions of linked concepts, and of plain English words."""

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from linkdesc_assets.errors import LinkdescError
from linkdesc_assets.stages.layout import languages, need
from linkdesc_assets.stages.targets.base import TargetArtifacts, TargetKind
from linkdesc_assets.stages.teaching import descriptions_info
from linkdesc_assets.training.inputs import Inputs


class TeacherTargets(TargetKind):
    def artifacts(self) -> TargetArtifacts:
        """Return the teacher's descriptions, which must be those of today's concepts."""
        descriptions = need(self.settings, "article_descriptions")
        concepts = need(self.settings, "concepts")
        if descriptions_info(descriptions)["concepts"] != concepts.digest:
            raise LinkdescError(
                "the concepts have changed: materialize teacher_features and article_descriptions first"
            )
        return TargetArtifacts(descriptions, concepts, languages(self.settings))

    def pool_tables(self, inputs: Inputs) -> dict[str, pa.Table]:
        """Return the links, and the plain words that the teacher described."""
        words = pq.read_table(inputs.descriptions / "mentions.parquet", filters=pc.field("item").is_null())
        return super().pool_tables(inputs) | {"words": words}
