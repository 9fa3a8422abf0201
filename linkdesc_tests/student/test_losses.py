import math

import pytest
import torch
from torch.nn import functional

from linkdesc_assets.student import losses


def test_sparse_kl_is_the_dense_one_in_value_and_gradient():
    logits = torch.randn(2, 6, generator=torch.Generator().manual_seed(0), requires_grad=True)
    indices, target = torch.tensor([[4, 1, 0], [2, 0, 0]]), torch.tensor([[0.5, 0.3, 0.2], [1.0, 0.0, 0.0]])
    ours = losses.kl(logits, indices, target).sum()
    plain = functional.kl_div(logits.log_softmax(1), torch.zeros(2, 6).scatter_add(1, indices, target), reduction="sum")
    torch.testing.assert_close((ours, torch.autograd.grad(ours, logits)), (plain, torch.autograd.grad(plain, logits)))


def test_contrastive_loss_sets_a_partner_against_the_other_spans():
    vectors = torch.tensor([[1.0, 0.0], [0.8, 0.6], [0.6, 0.8]])
    expected = [math.log1p(math.exp(losses.SHARPNESS * (other - 0.8))) for other in (0.6, 0.96)]
    assert losses.contrastive(vectors, torch.tensor([7, 7, 9])).item() == pytest.approx(sum(expected) / 2, rel=1e-4)
    assert losses.contrastive(vectors, torch.tensor([7, 8, 9])).item() == 0


def test_memory_ignores_concepts_that_it_has_not_seen():
    memory, vectors = losses.Memory(3, 2, torch.device("cpu")), torch.tensor([[0.6, 0.8], [0.8, 0.6]])
    assert memory.loss(vectors, torch.tensor([0, 1])).item() == 0
    memory.update(vectors, torch.tensor([0, 1]))
    expected = math.log1p(math.exp(losses.SHARPNESS * (0.96 - 1)))
    assert memory.loss(vectors, torch.tensor([0, 2])).item() == pytest.approx(expected, rel=1e-4)
