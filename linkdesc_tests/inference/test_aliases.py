import numpy as np
import pyarrow as pa

from linkdesc_assets.inference.aliases import OTHER, Aliases, alias_table
from linkdesc_assets.inference.finding import choose, possible_mentions
from linkdesc_assets.text.spans import Marked

ROWS = [
    ("Москва", "ru", 1, 3),
    ("bajo", "es", 2, 5),
    ("Bajo", "pt", 3, 9),
    ("río", "es", OTHER, 4),
    ("北京", "zh", 4, 1),
]
ROWS += [("New York", "en", 5, 2), ("York", "en", 6, 2)]
ALIASES = Aliases(
    alias_table(pa.table([*zip(*ROWS, strict=True), [0] * len(ROWS)], ["anchor", "language", "item", "count", "title"]))
)


def test_an_anchor_is_looked_up_in_its_language_in_any_and_by_its_stems():
    senses = ALIASES.look_up(["BAJO", "Москве", "ri\u0301o", "nada"], ["es", "ru", "", "es"])
    assert senses.items[:, :, :2].tolist() == [
        [[2, -1], [3, 2], [3, 2]],
        [[-1, -1], [-1, -1], [1, -1]],
        [[-1, -1], [OTHER, -1], [OTHER, -1]],
        [[-1, -1]] * 3,
    ]
    assert senses.counts[0, 1, :3].tolist() == [9, 5, 0]


def test_possible_mentions_are_runs_of_words_that_named_an_article():
    found = possible_mentions(["El río de New York, abajo", "他住在北京。", ""], ALIASES)
    assert [[mention.anchor for mention in text.mentions()] for text in found] == [["New York", "York"], ["北京"], []]


def test_of_overlapping_mentions_the_best_is_kept():
    texts = [Marked("New York, bajo", [(0, 8), (4, 8), (10, 14)]), Marked("York", [(0, 4)])]
    assert choose(texts, np.array([0.6, 0.5, 0.1, 0.4]), 0.3).tolist() == [0, 3]
