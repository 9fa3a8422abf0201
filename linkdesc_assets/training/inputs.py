"""All that an experiment learns from, in a form that can be sent to each rank."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from linkdesc_assets.corpus.samples import Corpus
from linkdesc_assets.settings.sections import TrainingSettings

if TYPE_CHECKING:
    from linkdesc_assets.descriptions.distributions import Targets
    from linkdesc_assets.training.objective import Source


class Inputs(NamedTuple):
    training: Corpus
    validation: Corpus
    descriptions: Path
    titles: Mapping[str, Path]  # by language
    extras: Mapping[str, Path]  # the folders that only this kind of target reads
    pool: Path
    batches: Callable[[Inputs, Targets, TrainingSettings], Source]
