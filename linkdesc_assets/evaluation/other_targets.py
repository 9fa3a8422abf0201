"""Scores against the targets of other methods: PMI descriptions, and the nouns of sentence pairs."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from linkdesc_assets.corpus.examples import Row
from linkdesc_assets.corpus.samples import Corpus
from linkdesc_assets.descriptions.distributions import Targets
from linkdesc_assets.descriptions.pairs.nouns import Nouns
from linkdesc_assets.evaluation.baselines import PromptedTeacher
from linkdesc_assets.evaluation.figures import COMMONEST, CONSTANT, Figure, Origins, figure
from linkdesc_assets.evaluation.links import LinkTest
from linkdesc_assets.evaluation.measures import ACCURACY, JACCARD, PAIR_KL, PAIR_OVERLAP
from linkdesc_assets.inference.describer import Describer
from linkdesc_assets.inference.link_model import SPANS_AT_ONCE, head_words
from linkdesc_assets.inference.wording import top_indices
from linkdesc_assets.text.spans import Mention
from linkdesc_assets.training.metrics import constant_scores, description_scores

TOP = 50


class PmiTest(LinkTest):
    """This test uses English links to the pages that have a PMI description."""

    in_teacher_vocabulary = False
    scores_backbone = False

    def __init__(self, rows: Sequence[Row], training: Corpus, targets: Targets, tokenizer: str) -> None:
        super().__init__(rows, training, targets)
        self.subset = f"en, {len(targets.items):,} PMI concepts in {tokenizer}'s tokens"
        self.indices = self.right[self.to_concept]
        self.wanted = targets.descriptions.indices[self.indices, :TOP]

    def score(self, name: str, describer: Describer) -> tuple[list[Figure], list[dict[str, Any]]]:
        """Return a model's figures, and its surest mistakes."""
        link_model = describer.link_model
        encoded = describer.read(self.mentions)
        linked, figures = encoded.take(self.to_concept), []
        parts = [
            linked.take(slice(first, first + SPANS_AT_ONCE)) for first in range(0, len(linked.states), SPANS_AT_ONCE)
        ]
        for system, predict in (
            (name, link_model.distributions),
            (f"{name}, head alone", lambda part: head_words(link_model.student, part.states)),
        ):
            figures += self._jaccard(system, np.vstack([top_indices(predict(part), TOP) for part in parts]))
        links = link_model.links(encoded)
        return figures + self._accuracy(name, links.indices), self.worst(links, link_model.articles)

    def baselines(self, teacher: PromptedTeacher) -> Iterator[Figure]:
        """Yield the figures of one constant answer, and of each anchor's commonest article."""
        constant = top_indices(np.bincount(self.wanted.ravel())[None], self.wanted.shape[1])
        yield from self._jaccard(CONSTANT, constant.repeat(len(self.wanted), 0))
        commonest = self.targets.indices_of(self.priors.concept)
        described = self.targets.descriptions.indices[commonest, :TOP]
        yield from self._jaccard(COMMONEST, np.where(commonest[:, None] < 0, constant, described)[self.to_concept])
        yield from self._accuracy(COMMONEST, commonest)

    def _jaccard(self, system: str, tops: np.ndarray) -> list[Figure]:
        shared = (tops[:, :, None] == self.wanted[:, None]).any(2).sum(1)
        unions = tops.shape[1] + self.wanted.shape[1] - shared
        return figure(JACCARD, self.subset, system, shared, None, self.origins.pages[self.to_concept], unions)

    def _accuracy(self, system: str, best: np.ndarray) -> list[Figure]:
        return figure(ACCURACY, self.subset, system, best == self.right, self.to_concept, self.origins.pages)


class PairTest:
    """This test uses the nouns of held-out translations, at most `most` in each language."""

    def __init__(self, nouns: Nouns, vocabulary: int, most: int) -> None:
        self.targets = nouns.distributions
        self.vocabulary = vocabulary
        held_out = nouns.table["split"].to_numpy() == "test"
        languages = nouns.table["language"].to_numpy()
        self.rows = np.concatenate(
            [np.flatnonzero(held_out & (languages == language))[:most] for language in np.unique(languages)]
        )
        tested = nouns.table.take(self.rows).to_pylist()
        self.mentions = [Mention(noun["text"], noun["start"], noun["end"]) for noun in tested]
        self.origins = Origins.of([(noun["language"], noun["english_text"]) for noun in tested])

    def score(self, name: str, describer: Describer) -> list[Figure]:
        """Return a model's figures."""
        student = describer.link_model.student
        states = describer.read(self.mentions).states
        overlap, kl, _ = description_scores(lambda rows: head_words(student, states[rows]), self.targets, self.rows)
        return self._figures(name, overlap, kl)

    def baselines(self) -> list[Figure]:
        """Return the figures of one constant answer."""
        return self._figures(CONSTANT, *constant_scores(self.targets, self.rows, self.vocabulary))

    def _figures(self, system: str, overlap: np.ndarray, kl: np.ndarray) -> list[Figure]:
        return [*self.origins.figures(PAIR_OVERLAP, system, overlap), *self.origins.figures(PAIR_KL, system, kl)]
