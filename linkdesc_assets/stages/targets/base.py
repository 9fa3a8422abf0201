"""The interface of a kind of target. A kind imports torch only inside `batches` and `link_test`."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pkgutil import resolve_name
from typing import TYPE_CHECKING, ClassVar, NamedTuple

import pyarrow as pa

from linkdesc_assets.corpus.examples import Row
from linkdesc_assets.corpus.samples import Corpus
from linkdesc_assets.model.pretrained_files import ModelFiles
from linkdesc_assets.settings import Settings
from linkdesc_assets.settings.components import TARGETS
from linkdesc_assets.settings.sections import TrainingSettings
from linkdesc_assets.store.artifacts import Artifact
from linkdesc_assets.training.inputs import Inputs
from linkdesc_assets.training.pool import Pool, link_tables

if TYPE_CHECKING:
    from linkdesc_assets.descriptions.distributions import Targets
    from linkdesc_assets.evaluation.links import LinkTest
    from linkdesc_assets.training.objective import Source


class TargetArtifacts(NamedTuple):
    """These are the built artifacts that a kind reads, beside the datasets."""

    descriptions: Artifact  # holds descriptions.parquet and vocabulary.parquet
    concepts: Artifact  # holds concepts.parquet
    languages: list[str]  # whose datasets it learns from
    extras: Mapping[str, Artifact] = {}  # any others: their folders are `Inputs.extras`, and a change trains again


@dataclass(frozen=True)
class TargetKind(ABC):
    """By default a student learns the descriptions of linked concepts, and is tested on links in each language."""

    settings: Settings
    training: TrainingSettings

    backbone_checks: ClassVar[Sequence[Callable[[ModelFiles], None]]] = ()

    @abstractmethod
    def artifacts(self) -> TargetArtifacts:
        """Return what it reads, or raise a LinkdescError if that is not built. `status` calls it, so it is quick."""

    def pool_tables(self, inputs: Inputs) -> dict[str, pa.Table]:
        """Return the tables that batches are drawn from. They are computed once, and stored in `inputs.pool`."""
        return link_tables(inputs, self.training)

    def batches(self, inputs: Inputs, targets: Targets, training: TrainingSettings) -> Source:
        """Return the batches, by step. Each rank calls it, and opens the pool."""
        from linkdesc_assets.training.batches import Batches

        return Batches(Pool.open(inputs.pool), targets, training)

    def test_rows(self, corpus: Corpus) -> list[Row]:
        """Return the rows that its models are tested on."""
        return corpus.sample(self.settings.evaluation.rows)

    def link_test(self, rows: Sequence[Row], training: Corpus, targets: Targets) -> LinkTest:
        """Return the test of its models. Experiments with the same descriptions share the first one's."""
        from linkdesc_assets.evaluation.links import LinkTest

        return LinkTest(rows, training, targets)


def target_kind(settings: Settings, training: TrainingSettings) -> TargetKind:
    """Return the kind of target that an experiment names."""
    return resolve_name(TARGETS[training.targets].code)(settings, training)
