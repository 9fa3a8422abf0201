"""Scores on the links of test pages."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from linkdesc_assets.corpus.examples import NO_ITEM, Row, items_of, languages_of, mentions_of, rows_of
from linkdesc_assets.corpus.samples import Corpus
from linkdesc_assets.descriptions.distributions import Targets, has_senses
from linkdesc_assets.descriptions.words import FUNCTION_WORDS
from linkdesc_assets.evaluation import measures
from linkdesc_assets.evaluation.baselines import Backbone, PromptedTeacher, anchor_priors
from linkdesc_assets.evaluation.benchmark_files.words import FIRST_WORDS
from linkdesc_assets.evaluation.figures import COMMONEST, CONSTANT, TEACHER, Figure, Origins
from linkdesc_assets.evaluation.model_words import shown_words
from linkdesc_assets.inference.articles import Articles
from linkdesc_assets.inference.describer import Describer
from linkdesc_assets.inference.documents import find_mentions, read
from linkdesc_assets.inference.link_model import EncodedSpans, LinkModel, Links, head_words
from linkdesc_assets.inference.reading import chunks
from linkdesc_assets.runtime.progress import progress
from linkdesc_assets.training.metrics import TOP, constant_scores, description_scores

SAMPLED_A_LANGUAGE = 200  # links for the baselines that run a model
WORST = 15
SEARCHED_EVERY = 4  # one row in so many is read again with no marks
_TITLE_WORD = re.compile(r"[^\W\d_]{3,}")


class LinkTest:
    """It holds the test links, and what is known of them before any model reads them."""

    scores_backbone = True  # whether the untrained backbone is among its baselines

    def __init__(self, rows: Sequence[Row], training: Corpus, targets: Targets) -> None:
        self.rows = rows
        self.targets = targets
        self.mentions = mentions_of(rows)
        self.items = items_of(rows)
        self.right = targets.indices_of(self.items)
        self.to_concept = self.right >= 0
        self.origins = Origins.of([(row.language, row.page) for row in rows for _ in row.spans])
        self.priors = anchor_priors(training, [mention.anchor for mention in self.mentions], languages_of(rows))
        titles = dict(zip(*training.query("SELECT item, title FROM concepts").to_pydict().values(), strict=True))
        self.title_words = [_words_of(titles[item]) for item in self.items[self.to_concept].tolist()]

        languages = self.origins.languages
        by_language = (np.flatnonzero(self.to_concept & (languages == language)) for language in np.unique(languages))
        self.sampled = np.concatenate([links[:SAMPLED_A_LANGUAGE] for links in by_language])
        gallery = training.mentions(measures.GALLERY_MENTIONS)
        gallery = gallery.filter(np.isin(gallery["item"].to_numpy(), self.items[self.sampled]))
        span_indices = gallery["span_index"].to_pylist()
        self.gallery_items = gallery["item"].to_numpy()
        self.gallery = [row.marked.mentions()[index] for row, index in zip(rows_of(gallery), span_indices, strict=True)]

    @property
    def in_teacher_vocabulary(self) -> bool:
        """Return whether the targets are the teacher's tokens, and so compare with its answers and with pairs'."""
        return not has_senses(self.targets.vocabulary)

    def score(self, name: str, describer: Describer) -> tuple[list[Figure], list[dict[str, Any]]]:
        """Return a model's figures, and its surest mistakes. It is given no language hint."""
        model = describer.link_model
        encoded = read(model, progress([row.marked for row in self.rows], desc=f"test links, {name}", unit=" rows"))
        links = model.links(encoded)
        # The first candidate is the commonest alias or title, by anchor or by stems, or else the nearest vector.
        first_is_right = encoded.candidates[:, 0] == self.items
        vectors = np.vstack([encoded.vectors[self.sampled], describer.read(self.gallery).vectors])
        figures = [
            *self._descriptions(name, model, encoded.take(self.to_concept)),
            *self._linked(name, links.items, links.named),
            *self._accuracies(f"{name}, no ranking", first_is_right),
            *self._found(name, model),
            *self.origins.take(self.sampled).figures(measures.NEAREST, name, self.nearest(vectors)),
        ]
        return figures, self.worst(links, model.articles)

    def baselines(self, teacher: PromptedTeacher) -> Iterator[Figure]:
        """Yield the figures of the anchor's commonest article, one constant answer and the prompted teacher."""
        descriptions = self.targets.descriptions
        concepts = self.right[self.to_concept]
        commonest = self.targets.indices_of(self.priors.concept)
        yield from self._linked(COMMONEST, self.priors.article, self.priors.article != NO_ITEM)
        yield from self._commonest_description(commonest[self.to_concept])
        yield from self._described(CONSTANT, *constant_scores(descriptions, concepts, len(self.targets.vocabulary)))
        frequent = Counter(word for words in self.title_words for word in sorted(words)).most_common(FIRST_WORDS)
        yield from self.title_figures(CONSTANT, [{word for word, _ in frequent}] * len(concepts))
        if not self.in_teacher_vocabulary:
            return

        answers = teacher.distributions([self.mentions[row] for row in self.sampled])
        answers = answers[:, self.targets.vocabulary["id"].to_numpy()]
        overlap, _, _ = description_scores(lambda rows: answers[rows].toarray(), descriptions, self.right[self.sampled])
        yield from self.origins.take(self.sampled).figures(measures.OVERLAP, TEACHER, overlap)

    def backbone(self, backbone: Backbone) -> Iterator[Figure]:
        """Return the figures of the untrained backbone's nearest vector, at its best layer."""
        layers = backbone.vectors([*(self.mentions[row] for row in self.sampled), *self.gallery])
        best = max(map(self.nearest, layers), key=np.sum)
        return self.origins.take(self.sampled).figures(measures.NEAREST, backbone.name, best)

    def nearest(self, vectors: np.ndarray) -> np.ndarray:
        """Return whether each sampled link is nearest to its article. The gallery's vectors follow the links'."""
        queries, gallery = np.split(vectors, [len(self.sampled)])
        items, firsts = np.unique(self.gallery_items, return_index=True)
        centres = np.add.reduceat(gallery, firsts)
        return items[(queries @ centres.T / np.linalg.norm(centres, axis=1)).argmax(1)] == self.items[self.sampled]

    def title_figures(self, system: str, answers: Sequence[set[str]]) -> Iterator[Figure]:
        """Return how often the words for each link to a concept hold a word of its title."""
        pairs = zip(self.title_words, answers, strict=True)
        hits = np.array([not title.isdisjoint(_words_of(" ".join(words))) for title, words in pairs])
        return self.origins.take(self.to_concept).figures(measures.TITLE_WORD, system, hits)

    def worst(self, links: Links, articles: Articles) -> list[dict[str, Any]]:
        """Return the links to a concept for which the model was surest of another."""
        wrong = np.flatnonzero(self.to_concept & (links.items != self.items) & (links.items > 0))
        return [
            {
                "language": self.origins.languages[row].item(),
                "mention": self.mentions[row]._asdict(),
                "named": articles.titles_of(links.items[[row]])[0],
                "score": round(links.probabilities[row].item(), 4),
                "linked": articles.titles[self.right[row]],
            }
            for row in wrong[np.argsort(-links.probabilities[wrong])[:WORST]]
        ]

    def _descriptions(self, name: str, model: LinkModel, encoded: EncodedSpans) -> Iterator[Figure]:
        yield from self.title_figures(name, shown_words(model, encoded, FIRST_WORDS))
        for system, predict in (
            (name, lambda rows: model.distributions(encoded.take(rows))),
            (f"{name}, head alone", lambda rows: head_words(model.student, encoded.states[rows])),
        ):
            overlap, kl, _ = description_scores(predict, self.targets.descriptions, self.right[self.to_concept])
            yield from self._described(system, overlap, kl)

    def _commonest_description(self, commonest: np.ndarray) -> Iterator[Figure]:
        """Return the overlap of each anchor's commonest article. An anchor with none gets the constant answer."""
        tops = self.targets.descriptions.indices[:, :TOP]
        wanted = tops[self.right[self.to_concept]]
        constant = np.argsort(-np.bincount(wanted.ravel(), minlength=TOP), kind="stable")[: tops.shape[1]]
        given = np.where(commonest[:, None] < 0, constant, tops[commonest])
        overlap = (given[:, :, None] == wanted[:, None]).any(2).sum(1) / TOP
        return self.origins.take(self.to_concept).figures(measures.OVERLAP, COMMONEST, overlap)

    def _found(self, name: str, model: LinkModel) -> Iterator[Figure]:
        rows = self.rows[::SEARCHED_EVERY]
        named: list[dict[tuple[int, int], int]] = []  # for each row, the item of each mention that names one
        for texts in chunks(row.text for row in rows):
            found, encoded = find_mentions(model, texts)
            links = model.links(encoded) if encoded else None
            items = iter(np.where(links.named, links.items, 0).tolist() if links else [])
            named += [{span: item for span in text.spans if (item := next(items))} for text in found]
        linked = [
            {span: item for span, item in zip(row.spans, row.items, strict=True) if item != NO_ITEM} for row in rows
        ]
        for measure, wanted, given in (
            (measures.FOUND_PRECISION, named, linked),
            (measures.FOUND_RECALL, linked, named),
        ):
            hits = [
                other.get(span) == item for own, other in zip(wanted, given, strict=True) for span, item in own.items()
            ]
            origins = Origins.of([(row.language, row.page) for row, own in zip(rows, wanted, strict=True) for _ in own])
            yield from origins.figures(measure, name, np.array(hits, bool))

    def _described(self, system: str, overlap: np.ndarray, kl: np.ndarray) -> Iterator[Figure]:
        origins = self.origins.take(self.to_concept)
        yield from origins.figures(measures.OVERLAP, system, overlap)
        yield from origins.figures(measures.KL, system, kl)

    def _linked(self, system: str, best: np.ndarray, named: np.ndarray) -> Iterator[Figure]:
        right, has_item = best == self.items, self.items != NO_ITEM
        yield from self._accuracies(system, right)
        yield from self.origins.figures(measures.PRECISION, system, right, named & has_item)
        yield from self.origins.figures(measures.RECALL, system, right & named, has_item)

    def _accuracies(self, system: str, right: np.ndarray) -> Iterator[Figure]:
        for measure, counted in (
            (measures.ACCURACY, True),
            (measures.UNSEEN, self.priors.senses == 0),
            (measures.AMBIGUOUS, self.priors.senses > 1),
        ):
            yield from self.origins.figures(measure, system, right, self.to_concept & counted)


def _words_of(text: str) -> set[str]:
    return set(_TITLE_WORD.findall(text.lower())) - FUNCTION_WORDS
