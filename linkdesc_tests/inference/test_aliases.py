"""Keys, and finding known names in any script."""

import numpy as np
import pyarrow as pa
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from linkdesc_assets.inference.aliases import OTHER, Aliases, keyed, merge_aliases
from linkdesc_assets.inference.article_index import ArticleIndex
from linkdesc_assets.inference.articles import Articles
from linkdesc_assets.inference.finding import choose, find
from linkdesc_assets.inference.keys import KEY_KINDS, derived_keys, lookup_keys, stored_keys
from linkdesc_assets.inference.names import Shape, Tagger
from linkdesc_assets.inference.scorer import Scorer
from linkdesc_assets.store.schemas import ALIASES, ARTICLES
from linkdesc_assets.text.spans import Marked

NAMES = ["オーストラリア", "第二次世界大战", "서울", "دمشق", "حلب", "ירושלים", "C++", "Washington, D.C.", "Washington"]
NAMES += ["Dune: Part Two", "Côte d'Ivoire", "Austria-Hungary", "德國", "Paris", "New York", "York"]
CAT = len(NAMES) + 1


def aliases_of(rows):
    table = pa.table([*zip(*rows, strict=True), [0] * len(rows)], ["anchor", "language", "item", "count", "title"])
    return Aliases.of(merge_aliases([keyed(table)]))


def found_in(text):
    """The names and terms that a model finds, which knows NAMES and 猫 and takes a capital for the sign of a name."""
    items = np.arange(1, CAT + 1)
    aliases = aliases_of([(name, "en", item, 1) for item, name in enumerate([*NAMES, "猫"], 1)])
    index = ArticleIndex(items, items, items, items != CAT, *[np.zeros(0)] * 4, aliases)
    concepts = pa.Table.from_pylist([{"item": CAT, "title": "Cat", "links": 1}], ARTICLES)
    inside, joined = (Scorer(width * len(Shape._fields), 0).requires_grad_(False) for width in (1, 2))
    inside.linear[Shape._fields.index("capitalized_within_sentence")] = 2
    inside.bias -= 1
    joined.bias += 1
    articles = Articles(concepts, torch.zeros(1, 1), ALIASES.empty_table(), index)
    return find(text, (0, len(text)), lambda spans: np.zeros((len(spans), 0)), articles, Tagger(inside, joined))


def test_an_anchor_is_looked_up_in_its_language_in_any_and_by_its_stems():
    aliases = aliases_of([("Москва", "ru", 1, 3), ("bajo", "es", 2, 5), ("Bajo", "pt", 3, 9), ("río", "es", OTHER, 4)])
    keys = list(map(lookup_keys, ["BAJO", "Москве", "ri\u0301o", "nada"], ["es", "ru", "", "es"], strict=True))
    senses = aliases.find(np.array(keys, np.uint64), 3)
    assert senses.items[:, :3, :2].tolist() == [
        [[2, -1], [3, 2], [3, 2]],
        [[-1, -1], [-1, -1], [1, -1]],
        [[-1, -1], [OTHER, -1], [OTHER, -1]],
        [[-1, -1]] * 3,
    ]
    assert senses.counts[0, 1].tolist() == [9, 5, 0]


@pytest.mark.parametrize(
    ("title", "anchor", "following", "kind"),
    [
        ("Boeing", "the Boeing Co.", "", "trimmed"),
        ("The Home Depot", "Home Depot Inc.", "", "trimmed"),
        ("Gerald Ford", "President Gerald R. Ford", "", "trimmed"),
        ("Walt Disney World", "Disney World", "", "partial"),
        ("Munich", "Munich, Germany", "", "beginning"),
        ("Moscow, Idaho", "Moscow", ", Idaho on Friday", "placed"),
        ("Moscow, Idaho", "Moscow", "", "short"),
        ("Barack Obama", "Obama's", "", "surname"),
        ("Federal Bureau of Investigation", "F.B.I.", "", "acronym"),
    ],
)
def test_a_title_is_reached_by_its_looser_forms(title, anchor, following, kind):
    stored = {*stored_keys(title, "en"), *derived_keys(title, True)}
    assert lookup_keys(anchor, "", following)[KEY_KINDS.index(kind)] in stored


@pytest.mark.parametrize(
    ("text", "mentions"),
    [
        (
            "彼はオーストラリアに住む。 他经历了第二次世界大战。 他养了一只猫。",
            ["オーストラリア", "第二次世界大战", "猫"],
        ),
        ("그는 서울에서 산다. / زار حلب ودمشق. / הוא גר בירושלים.", ["서울", "حلب", "دمشق", "ירושלים"]),
        ("She writes C++ in Washington, D.C. and saw Dune: Part Two.", ["C++", "Washington, D.C.", "Dune: Part Two"]),
        ("Côte d’Ivoire, Austria–Hungary, دِمَشْق, 德国", ["Côte d’Ivoire", "Austria–Hungary", "دِمَشْق", "德国"]),
        ("in _Paris_ and ❤\ufe0fParis, or New\nYork", ["Paris", "Paris", "New\nYork"]),
        ("with Tom York, Acme Inc. and the U.S. in 1999", ["Tom York", "Acme Inc.", "U"]),
        ("by Ann Lee\tBo Ek", ["Ann Lee", "Bo Ek"]),
    ],
)
def test_names_are_found_in_every_script(text, mentions):
    names, terms = found_in(text)
    assert [text[start:end] for start, end in sorted(names + terms)] == mentions


@settings(max_examples=200, derandomize=True, deadline=None, database=None)
@given(
    st.lists(st.sampled_from([*NAMES, " ", " ", ".", "\n", "-", "و", "ב", "\u0301", "Xy", "😀"]), max_size=12).map(
        "".join
    )
)
def test_found_names_are_in_order_and_never_overlap(text):
    edges = [edge for span in found_in(text).names for edge in span]
    assert edges == sorted(edges) and all(text[start:end].strip() for start, end in found_in(text).names)


def test_of_overlapping_mentions_the_best_is_kept_and_a_text_with_none_takes_weak_ones():
    texts = [Marked("New York, bajo", [(0, 8), (4, 8), (10, 14)]), Marked("York", [(0, 4)])]
    scores = np.array([0.6, 0.5, 0.1, 0.2])
    assert (choose(texts, scores, [0.3]).tolist(), choose(texts, scores, [0.3, 0.05]).tolist()) == ([0], [0, 3])
