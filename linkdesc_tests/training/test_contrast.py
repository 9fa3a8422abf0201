import math

import pytest
import torch

from linkdesc_assets.training.contrast import SHARPNESS, Memory, contrastive


def test_contrastive_loss_sets_a_partner_against_the_other_spans():
    vectors = torch.tensor([[1.0, 0.0], [0.8, 0.6], [0.6, 0.8]])
    expected = [math.log1p(math.exp(SHARPNESS * (other - 0.8))) for other in (0.6, 0.96)]
    assert contrastive(vectors, torch.tensor([7, 7, 9])).item() == pytest.approx(sum(expected) / 2, rel=1e-4)
    assert contrastive(vectors, torch.tensor([7, 8, 9])).item() == 0


def test_memory_ignores_concepts_that_it_has_not_seen():
    memory, vectors = Memory(3, 2), torch.tensor([[0.6, 0.8], [0.8, 0.6]])
    assert memory.loss(vectors, torch.tensor([0, 1])).item() == 0
    memory.update(vectors, torch.tensor([0, 1]))
    expected = math.log1p(math.exp(SHARPNESS * (0.96 - 1)))
    assert memory.loss(vectors, torch.tensor([0, 2])).item() == pytest.approx(expected, rel=1e-4)
