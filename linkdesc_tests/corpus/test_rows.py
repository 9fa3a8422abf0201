from collections import Counter

import datasets
import pyarrow.parquet as pq

from linkdesc_assets.stages import text
from linkdesc_assets.stages.layout import need

SPLITS = ("train", "valid", "test")


def rows(project, asset, key="", pattern="*.parquet"):
    return [
        row for file in need(project.settings, asset, key).files(pattern) for row in pq.read_table(file).to_pylist()
    ]


def items(project, language):
    return {row["title"]: row["item"] for row in rows(project, "title_map", language)}


def test_every_link_is_in_one_row_with_its_item(built):
    concepts, known = {row["item"] for row in rows(built, "concepts")}, items(built, "es")
    expected = Counter(
        (row["title"], row["text"][link["start"] : link["end"]], known.get(link["target"]))
        for row in rows(built, "articles", "es", "paragraphs-*")
        for link in row["links"]
    )
    spans = [(row, span) for split in SPLITS for row in rows(built, f"{split}_dataset", "es") for span in row["spans"]]
    assert (
        Counter((row["page"], row["text"][span["start"] : span["end"]], span["item"]) for row, span in spans)
        == expected
    )
    assert all(span["concept"] == (span["item"] in concepts) for _, span in spans)


def test_a_page_and_its_translations_share_a_split(built):
    splits = {}
    for language in ("en", "es", "fr"):
        known = items(built, language)
        for split in SPLITS:
            for row in rows(built, f"{split}_dataset", language):
                splits.setdefault(known[row["page"]], set()).add(split)
    assert {frozenset(own) for own in splits.values()} == {frozenset([split]) for split in SPLITS}


def test_the_teacher_reads_training_pages_only(built):
    training = {row["page"] for row in rows(built, "train_dataset", "en")}
    prose = "\n".join(row["text"] for row in rows(built, "articles", "en", "paragraphs-*") if row["title"] in training)
    mentions = rows(built, "teacher_features")
    assert len(mentions) > 200
    assert [row["text"] for row in mentions if row["text"] not in prose] == []


def test_a_dataset_opens_with_hugging_face(built, tmp_path):
    files = list(map(str, need(built.settings, "test_dataset", "fr").files()))
    assert datasets.Dataset.from_parquet(files, cache_dir=str(tmp_path)).to_list() == rows(built, "test_dataset", "fr")


def test_the_least_and_most_links_are_kept_to(project):
    project.edit("[teacher]", "[datasets]\nmin_links = 2\nmax_links = 2\n[teacher]")
    info = text.dataset(project.settings, "en", "train").build().info
    assert {len(row["spans"]) for row in rows(project, "train_dataset", "en")} == {2}
    assert info["dropped"]["too few links"] > 0
