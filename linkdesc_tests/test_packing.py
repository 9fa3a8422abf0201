import random

import pytest
import torch
import transformers

from linkdesc_assets.packing import encode, pack


def test_packing_uses_every_sequence_once_and_wastes_little():
    lengths = random.Random(0).choices(range(5, 90), k=2000)
    batches = list(pack(lengths, 2560))
    assert sorted(index for batch in batches for row in batch for index in row) == list(range(2000))
    slots = sum(len(batch) * max(sum(lengths[index] for index in row) for row in batch) for batch in batches)
    assert slots < 1.1 * sum(lengths)


@pytest.mark.parametrize("kind", ["xlm-roberta", "bert", "distilbert", "electra", "deberta-v2"])
@pytest.mark.parametrize("device", ["cpu", "cuda"])
def test_packed_states_are_those_of_each_sequence_alone(kind, device):
    if device == "cuda" and not torch.cuda.is_available():
        pytest.skip("no GPU")
    sizes = {"vocab_size": 50, "hidden_size": 24, "num_hidden_layers": 2, "num_attention_heads": 2}
    encoder = transformers.AutoModel.from_config(transformers.AutoConfig.for_model(kind, **sizes)).eval()
    sequences = [[0, 5, 6, 7, 2], [0, 9, 2], [0, *[8] * 100, 2], [0, 7, 2]]
    alone = [encoder(torch.tensor([sequence])).last_hidden_state[0] for sequence in sequences]
    [(states, starts)] = encode(encoder.to(device), sequences)
    assert len(starts) == 4
    for index, start in starts:
        torch.testing.assert_close(states[start : start + len(alone[index])].cpu(), alone[index], atol=1e-4, rtol=0)
