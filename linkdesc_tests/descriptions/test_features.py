"""The teacher, its cache and the aggregation, against the plain masked language model."""

import shutil

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import torch

from linkdesc_assets.descriptions.aggregate import TEACHER_FILES, write_descriptions
from linkdesc_assets.descriptions.features import Features
from linkdesc_assets.errors import LinkdescError
from linkdesc_assets.model.pretrained import Pretrained, load_masked_lm, locate
from linkdesc_assets.settings.sections import DescriptionSettings, TeacherSettings
from linkdesc_assets.store.schemas import MENTIONS

PROMPTS = ["{before}{span} (or<mask>, or any other<mask>){after}", "{text} {span} is a<mask>."]
ROWS = [(1, "The river is in the city.", 4, 9), (1, "A river.", 2, 7), (2, "Paris is a city.", 0, 5)]


@pytest.fixture
def features(tmp_path, tiny_model):
    def features(rows=ROWS, model=None, **changes):
        pq.write_table(pa.table(list(map(list, zip(*rows, strict=True))), schema=MENTIONS), tmp_path / "mentions")
        settings = TeacherSettings(**{"prompts": PROMPTS, "top_k": 20, "precision": "fp32"} | changes)
        model = model or locate(str(tiny_model))
        info = Features(tmp_path / "cache", model, settings, 1).write(
            tmp_path / "mentions", tmp_path / "features.parquet"
        )
        return info["computed"], pq.read_table(tmp_path / "features.parquet").to_pylist()

    return features


def plain_logits(tiny_model, row):
    network, tokenizer = load_masked_lm(locate(str(tiny_model)))
    text, start, end = row["text"], row["start"], row["end"]
    for prompt in PROMPTS:
        ids = tokenizer(prompt.format(text=text, before=text[:start], span=text[start:end], after=text[end:]))[
            "input_ids"
        ]
        yield from network(torch.tensor([ids])).logits[0, torch.tensor(ids) == tokenizer.mask_token_id].detach()


def test_features_are_the_plain_models_top_tokens(features, tiny_model):
    for row in features()[1]:
        for answer, logits in zip(row["answers"], plain_logits(tiny_model, row), strict=True):
            top = logits.softmax(0).topk(20)
            assert answer["tokens"] == top.indices.tolist()
            assert np.exp(np.array(answer["logits"]) - answer["log_normalizer"]) == pytest.approx(top.values, abs=1e-4)
            rest = np.exp(answer["rest_logit"] - answer["log_normalizer"]) * (len(logits) - 20)
            assert rest == pytest.approx(1 - top.values.sum().item(), abs=1e-4)


def test_descriptions_are_the_mean_and_deviation_over_mentions(features, tiny_model, tmp_path):
    rows = features()[1]
    for name in TEACHER_FILES:
        shutil.copy(tiny_model / name, tmp_path)
    (out := tmp_path / "out").mkdir()
    write_descriptions(tmp_path, out, DescriptionSettings())

    def dense(row):
        masks = torch.stack(list(plain_logits(tiny_model, row))).softmax(1)
        return (masks * (masks >= masks.topk(20).values[:, -1:])).mean(0).numpy()

    expected = np.stack([dense(row) for row in rows if row["item"] == 1])
    [river, _] = pq.read_table(out / "descriptions.parquet").to_pylist()
    ids = pq.read_table(out / "vocabulary.parquet")["id"].to_numpy()[river["indices"]]
    assert (river["count"], ids[0]) == (2, expected.mean(0).argmax())
    assert river["mean"] == pytest.approx(expected.mean(0)[ids], abs=1e-4)
    assert river["std"] == pytest.approx(expected.std(0)[ids], abs=1e-4)


def test_only_new_mentions_are_read(features):
    computed, first = features()
    assert (computed, features()) == (3, (0, first))
    assert features([*ROWS, (2, "Paris is a city.", 11, 15)])[0] == 1


def test_whatever_changes_the_answer_misses_the_cache(features, tiny_model):
    features()
    assert features(prompts=["{span} and<mask>"])[0] == 3
    assert features(top_k=21)[0] == 3
    assert features(precision="bf16")[0] == 3
    assert features(model=Pretrained(tiny_model, "another revision"))[0] == 3
    assert features(prompts=PROMPTS[:1])[0] == 0


@pytest.mark.parametrize("precision", ["bf16", "fp32"])
def test_auto_takes_answers_of_either_precision(features, precision):
    _, first = features(precision=precision)
    assert features(precision="auto") == (0, first)


def test_running_out_of_memory_shrinks_the_batch(features, scarce_memory):
    _, first = features()
    refused = scarce_memory(texts=2)
    computed, rows = features(top_k=21)
    assert (computed, refused) == (3, [6, 3])
    assert [[answer["tokens"][:20] for answer in row["answers"]] for row in rows] == [
        [answer["tokens"] for answer in row["answers"]] for row in first
    ]
    scarce_memory(texts=0)
    with pytest.raises(LinkdescError, match="too small for even one text"):
        features(top_k=22)


def test_a_damaged_shard_is_read_again(features, tmp_path):
    _, first = features()
    [shard] = (tmp_path / "cache").rglob("*.parquet")
    shard.write_bytes(shard.read_bytes().replace(b"PAR1", b"PAR0", 1))
    assert features() == (3, first)


def test_a_literal_mask_and_an_overlong_mention_give_one_answer_a_mask(features):
    _, rows = features([(1, "A <mask> {x} river.", 13, 18), (2, "zq " * 400, 300, 900)])
    assert [len(row["answers"]) for row in rows] == [3, 3]
