"""Scores on the links of test pages."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from linkdesc_assets.corpus.examples import Row, items_of, languages_of, mentions_of, rows_of
from linkdesc_assets.corpus.samples import Corpus
from linkdesc_assets.descriptions.distributions import Targets
from linkdesc_assets.evaluation.baselines import COMMONEST, CONSTANT, TEACHER, Backbone, PromptedTeacher, anchor_priors
from linkdesc_assets.evaluation.figures import Figure, Origins
from linkdesc_assets.inference.describer import Describer
from linkdesc_assets.inference.link_model import Links, head_words
from linkdesc_assets.training.encoded_rows import read_rows
from linkdesc_assets.training.metrics import constant_scores, description_scores

OVERLAP, KL = "top-10 overlap", "KL"
ACCURACY = "linking accuracy"
UNSEEN, AMBIGUOUS = f"{ACCURACY}, anchors never seen", f"{ACCURACY}, anchors with several articles"
PRECISION, RECALL = "precision of named articles", "recall of named articles"
FOUND_PRECISION, FOUND_RECALL = "precision of found mentions", "recall of found mentions"
NEAREST = "nearest vector alone"

SAMPLED_A_LANGUAGE = 200  # links for the baselines that need a model of their own
GALLERY_MENTIONS = 2
WORST = 15


class LinkTest:
    """The test links, and what is known of them before any model reads them."""

    in_teacher_vocabulary = True  # so its models can also be scored on sentence pairs

    def __init__(self, rows: Sequence[Row], training: Corpus, targets: Targets) -> None:
        self.rows, self.targets = rows, targets
        self.mentions, self.items = mentions_of(rows), items_of(rows)
        self.right = targets.indices_of(self.items)
        self.to_concept = self.right >= 0
        self.origins = Origins.of([(row.language, row.page) for row in rows for _ in row.spans])
        self.priors = anchor_priors(training, [mention.anchor for mention in self.mentions], languages_of(rows))

        languages = self.origins.languages
        self.sampled = np.concatenate(
            [np.flatnonzero(self.to_concept & (languages == own))[:SAMPLED_A_LANGUAGE] for own in np.unique(languages)]
        )
        gallery = training.mentions(GALLERY_MENTIONS)
        gallery = gallery.filter(np.isin(gallery["item"].to_numpy(), self.items[self.sampled]))
        places = gallery["place"].to_pylist()
        self.gallery_items = gallery["item"].to_numpy()
        self.gallery = [row.marked.mentions()[place] for row, place in zip(rows_of(gallery), places, strict=True)]

    def score(self, name: str, describer: Describer) -> tuple[list[Figure], list[dict[str, Any]]]:
        """A model's figures, and its surest mistakes."""
        reader, known = describer.link_model, self.to_concept
        reading = read_rows(reader.student, reader.articles, self.rows, [""] * len(self.rows))  # no hint, as by default
        own = reading.links.take(known)
        figures = []
        for system, predict in (
            (name, lambda rows: reader.distributions(own.take(rows))),
            (f"{name}, head alone", lambda rows: head_words(reader.student, own.states[rows])),
        ):
            figures += self._described(
                system, *description_scores(predict, self.targets.descriptions, self.right[known])[:2]
            )
        links = reader.links(reading.links)
        figures += self._linked(name, links.indices, links.named)
        # The first candidate is the commonest alias or title, by anchor or by stems, or else the nearest vector.
        right = reading.links.candidates[:, 0] == self.right
        figures += self._accuracies(f"{name}, no ranking", right)

        found = reader.found(reading.possible, reading.others)
        hits = reader.links(reading.others).indices[found] == reading.possible_right[found]
        spans = [(number, span) for number, text in enumerate(reading.possible) for span in text.spans]
        origins = Origins.of([(self.rows[spans[row][0]].language, self.rows[spans[row][0]].page) for row in found])
        figures += origins.figures(FOUND_PRECISION, name, hits)
        correct = {spans[row] for row in found[hits]}
        recalled = np.array([(number, span) in correct for number, row in enumerate(self.rows) for span in row.spans])
        figures += self.origins.figures(FOUND_RECALL, name, recalled, known)

        vectors = np.vstack([reading.links.vectors[self.sampled], describer.read(self.gallery).vectors])
        figures += self.origins.take(self.sampled).figures(NEAREST, name, self.nearest(vectors))
        return figures, self.worst(links, reader.articles.titles)

    def baselines(self, teacher: PromptedTeacher) -> Iterator[Figure]:
        targets, size = self.targets.descriptions, len(self.targets.vocabulary)
        yield from self._described(CONSTANT, *constant_scores(targets, self.right[self.to_concept], size))
        yield from self._linked(COMMONEST, self.targets.indices_of(self.priors.concept), self.priors.named)
        answers = teacher.distributions([self.mentions[row] for row in self.sampled])[
            :, self.targets.vocabulary["id"].to_numpy()
        ]
        overlap, _, _ = description_scores(lambda rows: answers[rows].toarray(), targets, self.right[self.sampled])
        yield from self.origins.take(self.sampled).figures(OVERLAP, TEACHER, overlap)

    def backbone(self, backbone: Backbone) -> Iterator[Figure]:
        layers = backbone.vectors([*(self.mentions[row] for row in self.sampled), *self.gallery])
        return self.origins.take(self.sampled).figures(
            NEAREST, backbone.name, max(map(self.nearest, layers), key=np.sum)
        )

    def nearest(self, vectors: np.ndarray) -> np.ndarray:
        """Whether each sampled link is nearest to its own article. The gallery's vectors follow the links'."""
        queries, gallery = np.split(vectors, [len(self.sampled)])
        items, firsts = np.unique(self.gallery_items, return_index=True)
        centres = np.add.reduceat(gallery, firsts)
        return items[(queries @ centres.T / np.linalg.norm(centres, axis=1)).argmax(1)] == self.items[self.sampled]

    def _described(self, system: str, overlap: np.ndarray, kl: np.ndarray) -> list[Figure]:
        origins = self.origins.take(self.to_concept)
        return [*origins.figures(OVERLAP, system, overlap), *origins.figures(KL, system, kl)]

    def _linked(self, system: str, best: np.ndarray, named: np.ndarray) -> Iterator[Figure]:
        known = self.to_concept
        right = (best == self.right) & known
        yield from self._accuracies(system, right)
        yield from self.origins.figures(PRECISION, system, right, named)
        yield from self.origins.figures(RECALL, system, right & named, known)

    def _accuracies(self, system: str, right: np.ndarray) -> Iterator[Figure]:
        for measure, counted in (
            (ACCURACY, True),
            (UNSEEN, self.priors.senses == 0),
            (AMBIGUOUS, self.priors.senses > 1),
        ):
            yield from self.origins.figures(measure, system, right, self.to_concept & counted)

    def worst(self, links: Links, titles: Sequence[str]) -> list[dict[str, Any]]:
        wrong = np.flatnonzero(self.to_concept & (links.indices != self.right))
        return [
            {
                "language": self.origins.languages[row].item(),
                "mention": self.mentions[row]._asdict(),
                "named": titles[links.indices[row]],
                "score": round(links.probabilities[row].item(), 4),
                "linked": titles[self.right[row]],
            }
            for row in wrong[np.argsort(-links.probabilities[wrong])[:WORST]]
        ]
