"""Whole documents: all articles, short forms, names with no article, and the callers' choices."""

import json
import shutil

import numpy as np
import pyarrow.parquet as pq
import pytest

from linkdesc_assets import Describer, LinkdescError
from linkdesc_assets.inference import article_index
from linkdesc_assets.inference.comparing import NOT_A_NAME, UNLINKED, Meanings
from linkdesc_assets.inference.coreference import Name, follows, full_names, may_refer
from linkdesc_assets.stages.layout import need
from linkdesc_assets.text.spans import parse_marks

PERSON, UNKNOWN_PERSON = Name("person", 0.9, True, False), Name("person", 0, False, False)
PLACE, FIRM = Name("place", 0.9, True, False), Name("organization", 0.9, True, False)


def test_an_article_that_is_no_concept_is_named_in_each_language(built, describer):
    articles = describer.link_model.articles
    for language in ("en", "es"):
        titles = pq.read_table(need(built.settings, "title_map", language).path / "titles.parquet").to_pylist()
        rows = [row for row in titles if row["item"] not in articles.items and not row["disambiguation"]]
        results = describer.describe([f"[[{row['title'].partition(' (')[0]}]]" for row in rows], candidates=3)
        assert rows and all(
            (row["english_title"] or row["article"], f"Q{row['item']}")
            in [(article["title"], article["qid"]) for article in result["mentions"][0]["candidates"]]
            for row, result in zip(rows, results, strict=True)
        )


@pytest.mark.parametrize(
    ("text", "short", "full", "antecedent"),
    [
        ("[[Barack Obama]] spoke. [[Obama]] left.", UNKNOWN_PERSON, PERSON, "Barack Obama"),
        (
            "[[Bill Clinton]] met [[Tom Clinton]], a plumber. [[Mr. Clinton's]] van",
            PERSON,
            UNKNOWN_PERSON,
            "Tom Clinton",
        ),
        ("The [[World Health Organization]] ([[WHO]]) met.", FIRM, UNKNOWN_PERSON, "World Health Organization"),
        ("[[Apple Inc.]] grew, and [[Apple]] said so.", UNKNOWN_PERSON, FIRM, "Apple Inc."),
        ("[[Boston Analytics]] left [[Boston]].", PLACE, FIRM._replace(is_added=True), None),
        ("[[George Washington]] never saw [[Washington]].", PLACE, PERSON, None),
        ("The [[University of Texas]] is in [[Texas]].", PLACE._replace(is_linked=False), FIRM, None),
    ],
)
def test_a_short_form_follows_its_full_name(text, short, full, antecedent):
    mentions = parse_marks(text).mentions()
    (row, relation), *_ = full_names(mentions)[len(mentions) - 1]
    followed = follows(short, full, relation, mentions[-1].start - mentions[row].end)
    assert (mentions[row].anchor if followed else None) == antecedent


def test_only_a_text_with_a_longer_unmarked_name_is_searched():
    texts = [
        "Barack Obama spoke. [[Obama]] left.",
        "The Food and Drug Administration is the [[FDA]].",
        "In [[New York]] I saw Tom Lee.",
    ]
    assert [may_refer(parse_marks(text)) for text in texts] == [True, True, False]


def test_a_surname_does_not_get_the_article_of_another_name(describer):
    assert describer.link("They met [[Paris]] there.")[0]["title"] == "Paris"
    full, short = describer.describe("They met [[Zqxwvk Paris]] there, and they met [[Paris]] again.")["mentions"]
    assert (short["article"], short["words"]) == (full["article"], full["words"])


def test_a_name_is_found_with_its_words_though_it_has_no_article(describer):
    found = {one["text"]: one for one in describer.describe("In 1999 they went with Zqxwvk to Paris.")["mentions"]}
    assert list(found) == ["Zqxwvk", "Paris"]
    assert (found["Zqxwvk"]["article"], len(found["Zqxwvk"]["words"])) == (None, 10)


def test_a_long_text_is_searched_to_its_end(describer):
    found = describer.describe("They went to Paris in the spring. " * 300)["mentions"]
    assert [one["start"] for one in found if one["text"] == "Paris"] == list(range(13, 34 * 300, 34))


def test_brackets_can_stay_text(built, describer):
    text = "See [[1]] ]] and go to Paris."
    [printed] = built.json("describe", "--no-marks", "--candidates", 2, "--min-score", 1, text)
    assert (printed["text"], printed["mentions"][-1]["article"]) == (text, None)
    assert (
        printed["mentions"][-1]["candidates"][0]["title"] == describer.link(text, marks=False)[-1]["title"] == "Paris"
    )


def test_a_lower_score_names_more_and_candidates_come_best_first(describer):
    text = "They live in [[Zqxwvk]]."
    [mention] = describer.describe(text, min_score=0, candidates=3)["mentions"]
    scores = [article["score"] for article in mention["candidates"]]
    assert describer.link(text) == [None] and mention["article"] == mention["candidates"][0]
    assert len(scores) == 3 and scores == sorted(scores, reverse=True)
    for wrong in ({"min_score": 2}, {"min_score": "1"}, {"candidates": -1}, {"marks": "no"}):
        with pytest.raises(LinkdescError, match=next(iter(wrong))):
            describer.describe(text, **wrong)


def test_two_different_named_things_are_not_the_same():
    vectors = np.array([[1, 0], [0.6, 0.8]])

    def is_same(anchors, names):
        meanings = Meanings.of(vectors, anchors)._replace(names=np.array(names), threshold=0.4)
        return meanings.pairs(np.array([0]), np.array([1]))[0] >= 0.4

    assert not is_same(["Santander", "BBVA"], [5, 6]) and not is_same(["Santander", "BBVA"], [5, UNLINKED])
    assert is_same(["Germany", "Allemagne"], [5, 5]) and is_same(["Santander", "Сантандер"], [UNLINKED] * 2)
    assert is_same(["Santander", "bank"], [5, NOT_A_NAME])


def test_embed_gives_unit_vectors_that_are_equal_for_equal_spans(describer):
    vectors = describer.embed(["In [[Paris]].", ("In Paris.", 3, 8), "Some [[gold]]."])
    assert vectors @ vectors[0] == pytest.approx([1, 1, 0], abs=0.5) and vectors[0] @ vectors[1] == pytest.approx(1)
    assert describer.embed("In [[Paris]].") == pytest.approx(vectors[0], abs=1e-5)
    assert describer.embed([]).shape == (0, vectors.shape[1])


def test_a_mapped_index_survives_a_publication_and_tells_of_an_overwrite(built, tmp_path, monkeypatch):
    monkeypatch.setattr(article_index, "LEAST_MAPPED", 0)
    first, second = (shutil.copytree(built.folder / "data" / "model", tmp_path / name) for name in "ab")
    replaced, overwritten = Describer.load(first), Describer.load(second)
    assert not replaced.link_model.articles.index.aliases.keys.flags.owndata
    shutil.rmtree(first)
    assert replaced.link("In [[Paris]].")[0]["title"] == "Paris"
    (second / "index" / "alias_keys.npy").write_bytes(b"")
    with pytest.raises(LinkdescError, match="overwritten while the model was in use"):
        overwritten.link("In [[Paris]].")


def test_evaluate_scores_documents_beside_the_anchor_table(built, tmp_path):
    record = {
        "text": "They went to Paris and to Zqxwvk.",
        "index": [[13, 18], [26, 32]],
        "wikipedia_titles": ["Paris", "Zqxwvk"],
    }
    (tmp_path / "news.jsonl").write_text(json.dumps(record))
    found = {(row["measure"], row["system"]): row["value"] for row in built.json("evaluate", "zelda", tmp_path)}
    assert (
        found["zelda accuracy, spans given", "model"]
        == found["zelda accuracy, spans given", "commonest article"]
        == 0.5
    )
    assert (found["zelda share of links to known articles", "model"], found["zelda mentions found", "model"]) == (
        0.5,
        1,
    )
