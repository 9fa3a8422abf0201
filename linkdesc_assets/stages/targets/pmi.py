"""The student learns PMI descriptions, which have their concepts, the backbone's tokens and English links only."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from linkdesc_assets.corpus.examples import Row
from linkdesc_assets.corpus.samples import Corpus
from linkdesc_assets.model.pretrained_files import ModelFiles
from linkdesc_assets.stages.layout import need_current
from linkdesc_assets.stages.targets.base import TargetArtifacts, TargetKind
from linkdesc_assets.stages.teaching import pmi_descriptions, tokenizer_key

if TYPE_CHECKING:
    from linkdesc_assets.descriptions.distributions import Targets
    from linkdesc_assets.evaluation.links import LinkTest


class PmiTargets(TargetKind):
    backbone_checks = (ModelFiles.require_tokenizer_json,)

    def artifacts(self) -> TargetArtifacts:
        """Return the backbone's PMI descriptions, whose folder also holds their concepts."""
        key = tokenizer_key(self.training.backbone)
        descriptions = need_current(pmi_descriptions(self.settings, key), "pmi_descriptions", key)
        return TargetArtifacts(descriptions, descriptions, ["en"])

    def test_rows(self, corpus: Corpus) -> list[Row]:
        """Return as many rows as other kinds get in all languages. The concepts are few, so each row links to one."""
        return corpus.sample(self.settings.evaluation.rows * len(self.settings.languages), concepts_only=True)

    def link_test(self, rows: Sequence[Row], training: Corpus, targets: Targets) -> LinkTest:
        """Return the test that compares top tokens by their Jaccard index."""
        from linkdesc_assets.evaluation.other_targets import PmiTest

        return PmiTest(rows, training, targets, Path(self.training.backbone).name)
