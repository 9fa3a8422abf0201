"""A pretrained model is whole and of the right kind, or it is refused before any work."""

import json
import shutil
import subprocess
import sys

import pytest
import torch
import transformers
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file, save_file

from linkdesc_assets.descriptions.teacher import Teacher
from linkdesc_assets.errors import LinkdescError
from linkdesc_assets.model.pretrained import load_for_answers, load_masked_lm, locate
from linkdesc_assets.settings import parse_settings
from linkdesc_assets.store.hashing import digest_of
from linkdesc_tests.servers import COMMIT, hub_server


@pytest.fixture
def folder(tiny_model, tmp_path):
    return shutil.copytree(tiny_model, tmp_path / "model")


def check(folder, teacher, **tables):
    from linkdesc_assets.stages.preflight import check_models

    base = {"preset": "sample", "teacher": {"model": str(teacher)}, "training": {"backbone": str(teacher)}}
    check_models(parse_settings(base | tables, folder))


def remove(pattern):
    return lambda folder: [file.unlink() for file in folder.glob(pattern)]


def cut(name):
    return lambda folder: (folder / name).write_bytes((folder / name).read_bytes()[:-50])


def change(name, **values):
    return lambda folder: (folder / name).write_text(json.dumps(json.loads((folder / name).read_bytes()) | values))


def drop_weights(part):
    def drop(folder):
        weights = load_file(file := folder / "model.safetensors")
        save_file({name: value.clone() for name, value in weights.items() if part not in name}, file)

    return drop


def tokenizer_of(size):
    pieces = ["<s>", "<pad>", "</s>", "<unk>", *(f"▁w{number}" for number in range(size - 5)), "<mask>"]
    return lambda folder: transformers.XLMRobertaTokenizer([(piece, 0.0) for piece in pieces]).save_pretrained(folder)


def keep_vocabulary_file(folder):
    remove("tokenizer*")(folder)
    (folder / "vocab.txt").write_text("[PAD]\n[UNK]\n[MASK]\n")


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (remove("tokenizer*"), "no tokenizer files"),
        (remove("tokenizer.json"), "no tokenizer files"),
        (remove("*.safetensors"), "safetensors weights"),
        (cut("tokenizer.json"), "damaged tokenizer.json"),
        (cut("config.json"), "damaged config.json"),
        (cut("model.safetensors"), "cut short"),
        (tokenizer_of(300), "300 tokens, which does not fit"),
        (tokenizer_of(3000), "3,000 tokens, which does not fit"),
        (keep_vocabulary_file, "3 tokens, which does not fit"),
        (change("config.json", vocab_size=2000), "a config.json for 2,000"),
        (change("config.json", num_hidden_layers=3), "lacks weights for layer 2"),
        (drop_weights("layer.1.output.dense"), "lacks weights for layer 1"),
        (drop_weights("word_embeddings"), "lacks weights for its embeddings"),
    ],
)
def test_a_model_that_is_not_whole_is_refused_for_every_job(folder, tiny_model, damage, cause):
    damage(folder)
    for load in (load_masked_lm, load_for_answers):
        with pytest.raises(LinkdescError, match=cause):
            load(locate(str(folder)))
    backbone = {"backbone": str(folder)}
    for tables in ({"training": backbone}, {"training": backbone | {"targets": "pmi"}}, {"qa": backbone}):
        with pytest.raises(LinkdescError, match=cause):
            check(folder, tiny_model, **tables)
    with pytest.raises(LinkdescError, match=cause):
        check(folder, folder)


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (drop_weights("layer.0.output.dense.bias"), r"lacks weights for .*layer\.0\.output\.dense\.bias"),
        (change("config.json", intermediate_size=64), "do not fit its config.json"),
    ],
)
def test_loading_leaves_no_weight_of_the_body_random(folder, damage, cause):
    damage(folder)
    for load in (load_masked_lm, load_for_answers):
        with pytest.raises(LinkdescError, match=cause):
            load(locate(str(folder)))


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (drop_weights("lm_head"), "no masked-language-model head"),
        (change("tokenizer_config.json", mask_token=None), "no mask token"),
    ],
)
def test_a_model_that_cannot_fill_a_mask_is_a_backbone_and_no_teacher(folder, tiny_model, damage, cause):
    damage(folder)
    with pytest.raises(LinkdescError, match=cause):
        Teacher(locate(str(folder)), 10, torch.device("cpu"), "fp32")
    with pytest.raises(LinkdescError, match=cause):
        check(folder, folder)
    with pytest.raises(LinkdescError, match=cause):
        check(folder, tiny_model, training={"backbone": str(folder), "alpha": 0.1})
    check(folder, tiny_model, training={"backbone": str(folder)})
    assert load_masked_lm(locate(str(folder)))[0].config.hidden_size == 48


def test_a_teacher_and_pmi_need_a_tokenizer_json(tiny_model, tmp_path):
    sizes = {"hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1, "intermediate_size": 8}
    transformers.BertForMaskedLM(transformers.BertConfig(vocab_size=6, **sizes)).save_pretrained(tmp_path)
    (tmp_path / "vocab.txt").write_text("[PAD]\n[UNK]\n[CLS]\n[SEP]\n[MASK]\nriver\n")
    with pytest.raises(LinkdescError, match=r"no tokenizer\.json"):
        Teacher(locate(str(tmp_path)), 10, torch.device("cpu"), "fp32")
    with pytest.raises(LinkdescError, match=r"no tokenizer\.json"):
        check(tmp_path, tiny_model, training={"backbone": str(tmp_path), "targets": "pmi"})
    check(tmp_path, tiny_model, training={"backbone": str(tmp_path)})
    assert load_masked_lm(locate(str(tmp_path)))[1]("River")["input_ids"] == [2, 5, 3]


def test_bart_is_a_backbone_and_no_teacher(tiny_model, tiny_bart):
    check(tiny_bart, tiny_model, training={"backbone": str(tiny_bart), "targets": "pmi", "alpha": 0.1})
    with pytest.raises(LinkdescError, match="a bart model, which cannot teach"):
        check(tiny_bart, tiny_bart)


def test_a_folders_revision_is_the_hash_of_its_files(tiny_model):
    names = ["config.json", "model.safetensors", "tokenizer.json", "tokenizer_config.json"]
    assert locate(str(tiny_model)).revision == digest_of(tiny_model / name for name in names)


def test_the_check_imports_no_torch(tiny_model):
    values = {"teacher": {"model": str(tiny_model)}, "training": {"backbone": "not/downloaded"}}
    program = f"""
import pathlib, sys
from linkdesc_assets.settings import parse_settings
from linkdesc_assets.stages.preflight import check_models
check_models(parse_settings({values}, pathlib.Path()))
print("torch" in sys.modules)"""
    assert subprocess.run([sys.executable, "-c", program], capture_output=True).stdout == b"False\n"


@pytest.fixture
def hub(folder, tmp_path, monkeypatch):
    """A hub on the loopback interface with one model, in two shards. It denies the files in `withheld`."""
    network = transformers.AutoModelForMaskedLM.from_pretrained(folder)
    (folder / "model.safetensors").unlink()
    network.save_pretrained(folder, max_shard_size="400KB")
    with hub_server(folder, tmp_path / "hub", monkeypatch) as server:
        yield server


@pytest.mark.parametrize(
    "last", ["model-00002-of-00002.safetensors", "model.safetensors.index.json", "tokenizer_config.json"]
)
def test_a_download_that_was_cut_is_completed_and_then_the_hub_is_left_alone(hub, tmp_path, last):
    hub.withheld = [last]
    with pytest.raises(LinkdescError, match="cannot get the model a/b"):
        locate("a/b")
    hub.withheld = []
    for name in hub.files.keys() - {last}:  # whichever files the failure had cancelled
        hf_hub_download("a/b", name)
    model = locate("a/b")
    assert (model.revision, (model.folder / last).read_bytes()) == (COMMIT, hub.files[last])
    hub.requests.clear()
    check(tmp_path, "a/b")
    assert (locate("a/b"), hub.requests) == (model, [])
    assert load_masked_lm(model)[0].config.hidden_size == 48


def test_a_student_keeps_only_the_lowest_layers(tiny_model, tmp_path):
    import torch

    from linkdesc_assets.model.encoder.loading import load_encoder
    from linkdesc_assets.model.student import Student
    from linkdesc_assets.text.spans import Marked

    texts = [Marked("The crane flew.", [(4, 9)])]
    whole, half = (Student.of_body(locate(str(tiny_model)), depth=depth) for depth in (1, 0.5))
    assert torch.allclose(half(texts).span, whole(texts, layers=[1]).span)
    half.save(tmp_path)
    assert len(load_encoder(tmp_path).layers) == 1
