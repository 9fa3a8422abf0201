"""The interface of a benchmark's subset: one file's examples, which score a model and its baselines."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

import numpy as np

from linkdesc_assets.text.spans import Mention

if TYPE_CHECKING:
    from linkdesc_assets.inference.articles import Articles
    from linkdesc_assets.inference.describer import Describer

Embed = Callable[[list[Mention]], Sequence[Any]]  # gives one or more matrices, with a unit row for each mention
TopWords = Callable[[list[Mention], int], list[list[str]]]  # gives so many words for each mention, best first


class Outcome(NamedTuple):
    """How a system did on each example. Its figure is the mean of the values that are `counted`."""

    measure: str
    values: np.ndarray  # with two columns, precision and recall, the figure is the F1 of their means
    counted: np.ndarray | None = None
    groups: np.ndarray | None = None  # examples of one group are resampled together
    part: str = ""  # names the counted examples, as in "verbs"


class Subset(ABC):
    """A subset scores a model, and each baseline whose method it overrides."""

    notes: ClassVar[dict[str, str]] = {}  # what each measure means, for the report
    judges_words: ClassVar[bool] = False  # such a benchmark leads the report, and the gate uses it on a new teacher

    @abstractmethod
    def score(self, describer: Describer) -> Iterable[Outcome]:
        """Return the model's outcomes, from the calls that users make."""

    def score_constant(self) -> Iterable[Outcome]:
        """Return the outcomes of the best constant answer, chosen on these very examples."""
        return ()

    def score_anchors(self, articles: Articles) -> Iterable[Outcome]:
        """Return the outcomes of a plain table of anchors and titles, which is counted from a model's index."""
        return ()

    def score_vectors(self, embed: Embed) -> Iterable[Outcome]:
        """Return the outcomes of a baseline that gives vectors: the untrained backbone, or the teacher."""
        return ()

    def score_words(self, top_words: TopWords) -> Iterable[Outcome]:
        """Return the outcomes of a baseline that gives words: the teacher."""
        return ()
