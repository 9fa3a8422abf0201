"""What the UI shows of artifacts, and the pages that it links to."""

import json
from contextlib import closing
from http.client import HTTPConnection
from urllib.parse import urlsplit

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from tokenizers import Tokenizer, decoders, models

from linkdesc_assets.assets.catalog import assets_of, load_project
from linkdesc_assets.assets.locations import code_location
from linkdesc_assets.assets.metadata import metadata_of
from linkdesc_assets.assets.report_pages import REPORTS_URL, serve_reports
from linkdesc_assets.settings import load_settings
from linkdesc_assets.stages.layout import path_of
from linkdesc_assets.store import schemas
from linkdesc_assets.store.artifacts import Recipe

TOKENS = ["the", "bird", "heron", "machine"]
CONCEPTS = pa.table([[7, 9], ["Crane (bird)", "*Crane* <b>"], [2, 2], [2, 2]], schema=schemas.CONCEPTS)
VOCABULARY = pa.table(
    [range(4), TOKENS, [None, "Bird", "Heron", "Machine"], [0.7, 0.1, 0.1, 0.1]], schemas.VOCABULARY.names
)
DISTRIBUTIONS = {"indices": [[0, 2, 1], [3]], "mean": [[0.5, 0.3, 0.2], [1.0]]}
DESCRIBED = [{"article": "Crane (bird)", "words": "Heron, Bird"}, {"article": "*Crane* <b>", "words": "Machine"}]


@pytest.fixture
def settings(tmp_path):
    (config := tmp_path / "linkdesc.toml").write_text('preset = "sample"')
    return load_settings(config)


def shown(settings, asset, files, **info):
    def write(out):
        for name, content in files.items():
            if isinstance(content, str):
                (out / name).write_text(content, "utf-8")
            else:
                pq.write_table(content, out / name)
        return info

    return metadata_of(settings, asset, Recipe(path_of(settings, asset), info, write).build())


def rows(metadata):
    return [record.data for record in metadata["sample"].records]


@pytest.mark.parametrize("asset", ["article_descriptions", "pmi_descriptions"])
def test_descriptions_show_titles_and_words(settings, asset):
    files = {"descriptions.parquet": pa.table({"item": [7, 9], **DISTRIBUTIONS}), "vocabulary.parquet": VOCABULARY}
    if asset == "pmi_descriptions":
        files["concepts.parquet"] = CONCEPTS
    else:
        assert [row["article"] for row in rows(shown(settings, asset, files))] == ["Q7", "Q9"]
        shown(settings, "concepts", {"concepts.parquet": CONCEPTS})
    assert rows(shown(settings, asset, files)) == DESCRIBED


def test_the_published_model_shows_its_name_with_titles_and_words(settings):
    files = {"articles.parquet": pa.table({"title": CONCEPTS["title"], **DISTRIBUTIONS})}
    files["vocabulary.parquet"] = VOCABULARY
    info = {"experiment": "plain", "snapshots": {"en": "2026-01-01"}, "added_concepts": []}
    hashes = {"identity": "9f" * 16, "model": "a0" * 16, "report": "b1" * 16, "rejected": ["c2" * 16]}
    metadata = shown(settings, "published_model", files, **info, **hashes)
    assert (list(metadata), rows(metadata)) == (["model", *info, "path", "sample"], DESCRIBED)
    assert metadata["model"] == "plain a0a0a0a0 (en 2026-01-01)"
    assert metadata["path"].value == str(path_of(settings, "published_model"))


def test_the_teachers_features_show_one_mention_of_each_concept(settings):
    def mention(item, text, logits):
        answer = {"tokens": [0, 1, 2], "logits": logits, "log_normalizer": 9, "rest_logit": 0}
        return {"item": item, "text": text, "start": 2, "end": 7, "answers": [answer]}

    mentions = [mention(7, "A crane flew.", [5, 1, 3]), mention(7, "A crane ate.", [5, 1, 3])]
    mentions.append(mention(None, "A stork flew.", [5, 3, 1]))
    tokenizer = Tokenizer(models.WordLevel({token: number for number, token in enumerate(TOKENS)}, "the"))
    tokenizer.decoder = decoders.WordPiece()
    files = {"features.parquet": pa.Table.from_pylist(mentions, schemas.FEATURES), "tokenizer.json": tokenizer.to_str()}
    files["config.json"] = json.dumps({"model_type": "bert", "vocab_size": len(TOKENS)})
    shown(settings, "concepts", {"concepts.parquet": CONCEPTS})
    assert rows(shown(settings, "teacher_features", files)) == [
        {"span": "crane", "words": "Heron, Bird", "article": "Crane (bird)", "text": "A crane flew."},
        {"span": "stork", "words": "Bird, Heron", "article": "", "text": "A stork flew."},
    ]


def test_sentence_pairs_show_their_aligned_nouns(settings):
    nouns = pa.table([["train"], ["La grúa"], [3], [7], ["The crane"], [4], [9]], schema=schemas.NOUNS)
    assert rows(shown(settings, "sentence_pairs", {"nouns.parquet": nouns})) == [
        {"span": "grúa", "English span": "crane", "text": "La grúa", "English text": "The crane"}
    ]


def get(url, **headers):
    address = urlsplit(url)
    with closing(HTTPConnection(address.netloc, timeout=10)) as connection:
        connection.request("GET", address.path, headers=headers)
        response = connection.getresponse()
        return response.status, response.read().decode()


def test_the_reports_link_opens_its_latest_page_and_no_other_file(settings, tmp_path, monkeypatch):
    def links():
        specs = (asset.get_asset_spec() for asset in assets_of(load_project(tmp_path / "linkdesc.toml")))
        return [spec.description.partition("](")[2].rstrip(")") for spec in specs if "](" in spec.description]

    assert links() == []
    with serve_reports(settings) as server:
        monkeypatch.setenv(REPORTS_URL, server)
        [link] = links()
        assert get(link)[0] == 404
        for score in (0.5, 0.75):
            files = {"report.html": f"<p>é {score}", "report.json": "{}"}
            metadata = shown(settings, "evaluation_report", files, overlap=score, KL=1.0)
            assert get(link) == (200, f"<p>é {score}")
        assert get(link, Host="example.invalid")[0] == 403
        assert {get(url)[0] for url in (f"{server}/", f"{link}/report.json", f"{link}/../../linkdesc.toml")} == {404}
    assert list(metadata) == ["overlap", "KL", "report", "path"]
    assert metadata["report"].value == str(path_of(settings, "evaluation_report") / "report.html")


def test_a_mistyped_key_is_shown_as_text(tmp_path, monkeypatch):
    (config := tmp_path / "linkdesc.toml").write_text('preset = "sample"\n"*steps*" = 1')
    monkeypatch.setenv("LINKDESC_CONFIG", str(config))
    [asset] = code_location.__wrapped__().assets
    assert f"\n\n    {config}: unknown key '*steps*'" in asset.get_asset_spec().description
