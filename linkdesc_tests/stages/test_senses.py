"""The default targets, from the sample wiki to a published model, with the tiny transformer."""

import random

import numpy as np
import pyarrow.parquet as pq
import pytest
import torch

from linkdesc_assets import Describer
from linkdesc_assets.cli.printing import print_descriptions
from linkdesc_assets.descriptions.distributions import Targets
from linkdesc_assets.inference.added import AddedConcept
from linkdesc_assets.inference.adding import with_concepts
from linkdesc_assets.settings import parse_settings
from linkdesc_assets.stages.layout import need
from linkdesc_assets.stages.models import ExperimentArtifacts
from linkdesc_assets.training.losses import Target, any_candidate
from linkdesc_tests.conftest import SETTINGS, Project, made_once


@pytest.fixture(scope="module")
def senses(tmp_path_factory, tiny_model):
    def build(folder):
        project = Project(folder)
        project.config.write_text(SETTINGS.format(model=tiny_model).replace('targets = "teacher"\n', ""))
        project.edit("top_k", "names = 5\ntop_k")
        project.edit('frozen = 0\nprecision = "fp32"', 'frozen = 0\nprecision = "auto"')
        project.add("[descriptions]\nlemmas = 1500")
        project.make()

    return Project(made_once(tmp_path_factory, "senses", build))


@pytest.fixture(scope="module")
def model(senses):
    return Describer.load(senses.folder / "data" / "model", precision="fp32")


def described(model, text):
    [mention] = model.describe(text, words=5)["mentions"]
    return [word["word"] for word in mention["words"]], mention["kind"]


def test_the_targets_choose_the_teacher_and_the_student(tmp_path):
    def chosen(values):
        settings = parse_settings(values, tmp_path)
        training = settings.experiments["default"]
        return settings.teacher.model, settings.teacher.mentions, training.targets, training.backbone, training.steps

    xlm_r = "FacebookAI/xlm-roberta-base"
    assert chosen({}) == ("google-bert/bert-base-uncased", 3, "senses", "sentence-transformers/LaBSE", 400)
    assert chosen({"training": {"targets": "teacher"}}) == (xlm_r, 4, "teacher", xlm_r, 1600)
    assert chosen({"pairs": {"files": {"es": "pairs.tsv"}}})[0] == xlm_r
    assert chosen({"training": {"targets": "teacher"}, "teacher": {"model": "a/b"}})[0] == "a/b"


def test_the_teacher_reads_other_names_and_no_plain_words(senses):
    rows = pq.read_table(need(senses.settings, "teacher_features").path / "features.parquet").to_pylist()
    anchors = [row["text"][row["start"] : row["end"]] for row in rows if row["item"] is None]
    assert len(anchors) == 5 and all(anchor[0].isupper() for anchor in anchors)


@pytest.mark.parametrize(
    ("text", "word", "kind"),
    [
        ("They bought some [[gold]] there.", "Gold", "other"),
        ("She asked the [[composer]] about it.", "Composer", "person"),
        ("Ils vont en [[Espagne]] demain.", "Country", "place"),
    ],
)
def test_a_span_gets_its_meaning_and_its_kind(model, text, word, kind):
    words, found = described(model, text)
    assert (word in words[:3], found) == (True, kind), words


def test_words_that_are_never_linked_get_their_lemmas(model):
    plain = ["water", "small", "country", "found", "capital", "island", "music", "city"]
    assert sum(word.capitalize() in described(model, f"the [[{word}]]")[0] for word in plain) >= len(plain) / 2


def test_the_context_moves_probability_only_between_the_senses_of_a_word(model):
    from linkdesc_assets.inference.link_model import head_words
    from linkdesc_assets.text.spans import Mention

    link_model = model.link_model
    encoded = model.read([Mention("They make steel for the world.", 5, 9)])
    unnamed = link_model.links(encoded)._replace(named=np.zeros(1, bool))
    [senses] = encoded.senses
    before = head_words(link_model.student, encoded.states)[0, senses]
    after = link_model.descriptions(encoded, unnamed).probabilities[0, : len(senses)]
    words = np.unique(link_model.vocabulary["word"].to_pylist(), return_inverse=True)[1][senses]
    assert np.bincount(words, after) == pytest.approx(np.bincount(words, before), abs=1e-4)
    assert np.abs(after - before).sum() > 1e-3


def test_the_model_carries_wordnets_licence(senses):
    assert "Copyright 2006 by Princeton" in (senses.folder / "data" / "model" / "WordNet-LICENSE.txt").read_text()


def test_the_kind_is_printed(model, capsys):
    print_descriptions([model.describe("She asked the [[composer]] about it.", words=1)], as_json=False)
    assert capsys.readouterr().out.split()[:3] == ["composer", "person", "Composer"]


def test_an_added_concept_is_described_by_senses(model):
    articles = with_concepts(
        model.link_model, [AddedConcept(title="Zqxwvk", sentences=["She asked the [[composer]] about it."])]
    )
    description = articles.described(np.array([articles.titles.index("Zqxwvk")]))
    assert model.link_model.vocabulary["word"][description.indices[0, 0]].as_py() == "Composer"


def test_batches_label_words_and_phrases_with_their_heads_senses(senses, tmp_path):
    artifacts = ExperimentArtifacts(senses.settings, "default")
    inputs = artifacts.inputs(tmp_path)
    targets = Targets.load(inputs.descriptions)
    batches = inputs.batches(inputs, targets, artifacts.training)
    text, found = "She saw the largest planets of the city.", {}
    for seed in range(40):
        for (start, end), row in batches.labels(text, [(35, 39)], random.Random(seed)):
            found[text[start:end]] = targets.vocabulary["word"][batches.distributions.indices[row, 0]].as_py()
    assert found["planets"] == found["the largest planets"] == found["the largest planets of the city"] == "Planet"
    assert "city" not in found
    batch = batches[3]
    assert batch == batches[3] and sum(len(marked.spans) for marked in batch.texts) == len(batch.targets)


def test_any_candidate_may_be_right():
    logits = torch.tensor([[0.1, 0.2, 0.3, 0.4]]).log()
    weights = torch.tensor([[2 / 3, 1 / 3, 0]])
    loss = any_candidate(logits, Target(torch.tensor([[1, 3, 0]]), weights, weights * 0))
    assert loss.exp().item() == pytest.approx(1 / (0.2 + 0.4 / 2))
