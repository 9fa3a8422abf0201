"""The `sense_descriptions` artifact: the senses, and those of each concept and of other linked names."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import groupby
from pathlib import Path
from typing import Any, TypedDict

import numpy as np
import pyarrow.parquet as pq
from tokenizers import Tokenizer

from linkdesc_assets.descriptions.aggregate import Answer, answers_of, write_rows
from linkdesc_assets.descriptions.senses import tables
from linkdesc_assets.descriptions.senses.classes import Classifier
from linkdesc_assets.descriptions.senses.lexicon import Lexicon
from linkdesc_assets.descriptions.senses.wordnet import WordNet
from linkdesc_assets.descriptions.words import starts_word
from linkdesc_assets.model.pretrained import Pretrained
from linkdesc_assets.settings.sections import DescriptionSettings
from linkdesc_assets.store.schemas import DESCRIPTIONS, MENTION_DESCRIPTIONS
from linkdesc_assets.store.sql import database
from linkdesc_assets.wiki.splits import define_split

COUNTED_PARAGRAPHS = 200_000  # whose words are counted
OPENING = 500  # characters of a page, in which its definition is sought
COMMON_SHARE = 0.4  # of a concept's mentions in lower case, from which it is no name
OTHER_ANCHOR = 0.3  # the weight of a mention by another word than the title: "French" says little of France


class SenseCounts(TypedDict):
    rows: int
    mentions: int
    words: int
    vocabulary: int
    defined_by_their_pages: int


def write_senses(
    features: Path,
    paragraphs: Sequence[Path],
    titles: Path,
    concepts: Path,
    out: Path,
    *,
    settings: DescriptionSettings,
    holdout: float,
    workers: int,
) -> SenseCounts:
    """Write the tables, from the teacher's features and the English training pages, and return their sizes."""
    with database(out, workers, paragraphs=paragraphs, titles=[titles], concepts=[concepts]) as db:
        define_split(db, holdout)
        db.execute("""
            CREATE VIEW training AS SELECT item, title, paragraph, text
            FROM paragraphs LEFT JOIN titles USING (title) WHERE split_of(item, title) = 'train'
        """)
        counted = f"SELECT text FROM training ORDER BY stable_hash(title || paragraph), text LIMIT {COUNTED_PARAGRAPHS}"
        forms = rf"SELECT unnest(regexp_extract_all(text, '\pL+')) AS form FROM ({counted})"
        form_counts = dict(db.sql(f"SELECT form, count(*) FROM ({forms}) GROUP BY 1 ORDER BY 1").fetchall())
        first_paragraphs = "FROM training SEMI JOIN concepts USING (item) WHERE paragraph = 0"
        openings = dict(db.sql(f"SELECT item, min(text[:{OPENING}]) {first_paragraphs} GROUP BY 1").fetchall())
        title_of = dict(db.sql("SELECT item, title FROM concepts").fetchall())

    lexicon = Lexicon(WordNet(), form_counts, settings.lemmas)
    pq.write_table(tables.vocabulary_table(lexicon), out / "vocabulary.parquet", compression="zstd")
    pq.write_table(tables.gloss_table(lexicon), out / "glosses.parquet", compression="zstd")
    pq.write_table(tables.example_table(lexicon), out / "examples.parquet", compression="zstd")
    pq.write_table(tables.form_table(lexicon, form_counts), out / "forms.parquet", compression="zstd")

    linked = _LinkedThings(Classifier(lexicon), features, settings.temperature)
    stated = {item: linked.classifier.stated_classes(text) for item, text in openings.items()}
    return {
        "rows": write_rows(out / "descriptions.parquet", DESCRIPTIONS, linked.concepts(title_of, stated)),
        "mentions": write_rows(out / "mentions.parquet", MENTION_DESCRIPTIONS, linked.names()),
        "words": len(lexicon.by_word),
        "vocabulary": len(lexicon.senses),
        "defined_by_their_pages": sum(map(bool, stated.values())),
    }


class _LinkedThings:
    """This describes what the teacher read. The last mask of each prompt is the one that asks for the class."""

    def __init__(self, classifier: Classifier, features: Path, temperature: float) -> None:
        self.classifier = classifier
        self.features = features
        self.temperature = temperature
        tokenizer = Tokenizer.from_file(str(features / "tokenizer.json"))

        def class_of(token: int) -> str | None:
            text = tokenizer.decode([token]).strip()
            is_word = len(text) > 2 and text.islower() and starts_word(tokenizer, token, text)
            return classifier.class_of(text) if is_word else None

        self.size = Pretrained(features, "").vocabulary_size
        self.words, self.word_of = np.unique([class_of(token) or "" for token in range(self.size)], return_inverse=True)

    def concepts(self, title_of: Mapping[int, str], stated: Mapping[int, list[str]]) -> Iterator[dict[str, Any]]:
        """Yield each concept's row of DESCRIPTIONS. One of which nothing is known is a thing."""
        for item, group in groupby(self._answers(), lambda answer: answer.mention["item"]):
            if item is None:
                continue
            answers, title = list(group), title_of[item]
            anchors = list(map(_anchor, answers))
            name = title.partition(" (")[0].lower()
            weights = [1 if anchor.lower().startswith(name) else OTHER_ANCHOR for anchor in anchors]
            is_common = np.mean([anchor[0].islower() for anchor in anchors]) > COMMON_SHARE
            classes = self._classes(zip(answers, weights, strict=True))
            senses = self.classifier.describe(title, classes, bool(is_common), stated.get(item, ()))
            senses = senses or {self.classifier.lexicon.by_word["thing"][0]: 1.0}
            yield {"item": item, **_columns(senses), "std": [0.0] * len(senses), "count": len(answers)}

    def names(self) -> Iterator[dict[str, Any]]:
        """Yield a row of MENTION_DESCRIPTIONS for each name outside the concepts that has a class."""
        for answer in self._answers():
            if answer.mention["item"] is None and _anchor(answer)[0].isupper():
                senses = self.classifier.describe(_anchor(answer), self._classes([(answer, 1)]), is_common=False)
                yield from [answer.mention | _columns(senses)] * bool(senses)

    def _answers(self) -> Iterator[Answer]:
        return answers_of(self.features / "features.parquet", self.size, self.temperature, last_mask=True)

    def _classes(self, answers: Iterable[tuple[Answer, float]]) -> dict[str, float]:
        tokens, weights = zip(
            *((answer.tokens, weight * answer.probabilities) for answer, weight in answers), strict=True
        )
        words, columns = np.unique(self.word_of[np.concatenate(tokens)], return_inverse=True)
        totals = zip(self.words[words].tolist(), np.bincount(columns, np.concatenate(weights)).tolist(), strict=True)
        return {word: total for word, total in totals if word}


def _anchor(answer: Answer) -> str:
    return answer.mention["text"][answer.mention["start"] : answer.mention["end"]]


def _columns(senses: Mapping[int, float]) -> dict[str, list[Any]]:
    return {"indices": list(senses), "mean": list(senses.values())}
