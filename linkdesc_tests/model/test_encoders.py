"""Our encoders against transformers' own."""

import numpy as np
import pytest
import torch
import transformers

from linkdesc_assets.errors import LinkdescError
from linkdesc_assets.model.encoder.base import Request
from linkdesc_assets.model.encoder.loading import encoder_of, load_encoder
from linkdesc_assets.model.hardware import pick_precision

CPU = torch.device("cpu")
SEQUENCES = [[0, 5, 6, 7, 2], [0, 9, 2], [0, *range(3, 50), *[8] * 250, 2], [0, 7, 2]]


def plain(kind):
    torch.manual_seed(0)
    sizes = {"vocab_size": 50, "hidden_size": 64, "num_hidden_layers": 3, "num_attention_heads": 2}
    config = transformers.AutoConfig.for_model(kind, initializer_range=0.05, **sizes)
    body = transformers.AutoModel.from_config(config).eval()
    for name, parameter in body.named_parameters():
        parameter.data += torch.randn_like(parameter) * 0.1 * (name.endswith("bias") or "Norm" in name)
    return body


def alone(body, layer=-1):
    return torch.cat(
        [body(torch.tensor([own]), output_hidden_states=True).hidden_states[layer][0] for own in SEQUENCES]
    )


@pytest.mark.parametrize("kind", ["xlm-roberta", "bert", "distilbert", "electra", "deberta-v2"])
@pytest.mark.parametrize("device", ["cpu", "cuda"])
def test_states_are_those_of_each_sequence_alone(kind, device):
    if device == "cuda" and not torch.cuda.is_available():
        pytest.skip("no GPU")
    last, first = alone(body := plain(kind)), alone(body, 1)
    encoder, wanted = encoder_of(body).place(torch.device(device), "fp32"), np.array([6, 1, 6])
    torch.testing.assert_close(encoder.states(SEQUENCES).cpu(), last, atol=1e-4, rtol=0)
    both = encoder.states(SEQUENCES, wanted, [1, 3]).cpu()
    torch.testing.assert_close(both, torch.hstack([first, last])[wanted], atol=1e-4, rtol=0)
    means = encoder.means([Request(SEQUENCES[0], [range(1, 4), range(2, 3)]), Request(SEQUENCES[1], [])]).cpu()
    torch.testing.assert_close(means, torch.stack([last[1:4].mean(0), last[2]]), atol=1e-4, rtol=0)


@pytest.mark.parametrize("precision", ["bf16", "int8"])
def test_fewer_bits_give_nearly_the_same_states_in_any_batch(precision):
    try:
        pick_precision(precision, CPU)
    except LinkdescError as error:
        pytest.skip(str(error))
    body = plain("xlm-roberta")
    body.embeddings.LayerNorm.weight.data[3] = 30  # as real encoders have
    expected, encoder = alone(body), encoder_of(body).place(CPU, precision)
    states = encoder.states(SEQUENCES).float()
    assert 0 < (states - expected).norm() / expected.norm() < 0.03
    assert (encoder.states(SEQUENCES[:1]) - states[:5]).norm() / states[:5].norm() < 0.01


@pytest.mark.parametrize("kind", ["bert", "electra"])
def test_the_second_text_of_a_pair_gets_its_own_segment(kind):
    body, pairs = plain(kind), [[1, 5, 2, 7, 2, 8, 2], [1, 2, 9, 2]]
    segments = [[0, 0, 0, 1, 1, 1, 1], [0, 0, 1, 1]]
    expected = [
        body(torch.tensor([a]), token_type_ids=torch.tensor([b]))[0][0] for a, b in zip(pairs, segments, strict=True)
    ]
    (encoder := encoder_of(body)).read_pairs(2)
    torch.testing.assert_close(encoder.states(pairs), torch.cat(expected), atol=1e-4, rtol=0)


def test_gradients_are_those_of_transformers():
    encoder = encoder_of(body := plain("xlm-roberta"))
    encoder.layers[1:].requires_grad_(True)
    weights = torch.randn(64)
    (encoder.place(CPU, "fp32").states(SEQUENCES, np.array([1, 9])) @ weights).sum().backward()
    (alone(body)[[1, 9]] @ weights).sum().backward()
    theirs = body.encoder.layer[1].attention.self
    expected = torch.cat([own.weight.grad for own in (theirs.query, theirs.key, theirs.value)])
    torch.testing.assert_close(encoder.layers[1].qkv.weight.grad, expected, atol=1e-4, rtol=0)


@pytest.mark.parametrize("kind", ["xlm-roberta", "distilbert"])
def test_a_saved_encoder_loads_here_and_in_transformers(kind, tmp_path):
    expected = alone(body := plain(kind))
    encoder_of(body).save(tmp_path / "encoder")
    torch.testing.assert_close(alone(transformers.AutoModel.from_pretrained(tmp_path / "encoder")), expected)
    torch.testing.assert_close(load_encoder(tmp_path).states(SEQUENCES), expected, atol=1e-4, rtol=0)
