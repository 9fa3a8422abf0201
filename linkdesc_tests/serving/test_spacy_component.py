import pytest
import spacy


@pytest.fixture
def config(built):
    return {"model": str(built.folder / "data" / "model"), "words": 3}


def test_it_links_the_entities_of_the_pipeline_in_batches(config, monkeypatch):
    nlp = spacy.blank("en")
    nlp.add_pipe("entity_ruler").add_patterns([{"label": "GPE", "pattern": "Paris", "id": "fr"}])
    describer = nlp.add_pipe("linkdesc", config=config).describer
    describe, sizes = describer.describe, []
    monkeypatch.setattr(
        describer, "describe", lambda texts, *a, **k: sizes.append(len(texts)) or describe(texts, *a, **k)
    )
    docs = list(nlp.pipe(["😀 [[ They live in Paris, not Vienna.", "", "They live in Vienna."], batch_size=8))
    [paris] = docs[0].ents
    assert (paris.text, paris.label_, paris.id_, paris.kb_id_, paris._.article["title"]) == (
        "Paris",
        "GPE",
        "fr",
        "Q900000058",
        "Paris",
    )
    assert (len(paris._.words), docs[2].ents, sizes) == (3, (), [3])


def test_alone_it_finds_them_and_survives_saving(config, tmp_path):
    nlp = spacy.blank("en")
    nlp.add_pipe("linkdesc", config=config)
    nlp.to_disk(tmp_path)
    for doc in (nlp("They live in Paris."), *spacy.load(tmp_path).pipe(["They live in Paris."] * 2, n_process=2)):
        assert [(span.text, span.kb_id_, span._.article["title"]) for span in doc.ents] == [
            ("Paris", "Q900000058", "Paris")
        ]
