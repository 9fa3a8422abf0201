"""Each loss against a plain dense reference, in value and gradient."""

from pkgutil import resolve_name

import pytest
import torch
from torch.nn import functional

from linkdesc_assets.settings.components import LOSSES
from linkdesc_assets.training import losses

SIZE = 120
TARGET = losses.Target(
    indices=torch.tensor([[4, 1, 0], [2, 0, 0], [0, 7, 0]]),  # token 0 is both a real token and padding
    mean=torch.tensor([[0.5, 0.3, 0.2], [1.0, 0.0, 0.0], [0.9, 0.1, 0.0]]),
    deviation=torch.tensor([[0.2, 0.0, 0.05], [0.0, 0.0, 0.0], [0.3, 0.01, 0.0]]),
)
MEAN, DEVIATION = (torch.zeros(3, SIZE).scatter_add(1, TARGET.indices, values) for values in TARGET[1:])
INSIDE = MEAN > 0


def squares(logits):
    return functional.mse_loss(logits.softmax(1), MEAN, reduction="none")


def kl(logits, temperature=1):
    softened = (MEAN.log() / temperature).softmax(1)
    return functional.kl_div((logits / temperature).log_softmax(1), softened, reduction="none").sum(1) * temperature**2


def distance(logits):
    errors = (logits.softmax(1) - MEAN) / DEVIATION.clamp(min=losses.LEAST_DEVIATION)
    outside = (logits.softmax(1) * ~INSIDE).sum(1) / losses.LEAST_DEVIATION
    return ((errors.square() * INSIDE).sum(1) + outside.square()).sqrt()


def with_negatives(logits):
    drawn = torch.zeros(3, SIZE, dtype=torch.bool).scatter(1, losses.negatives(TARGET, SIZE)[0], True)
    assert (drawn.sum(1).tolist(), (drawn & INSIDE).any()) == ([100] * 3, False)
    return (squares(logits) * (INSIDE | drawn)).sum(1)


REFERENCES = {
    "kl": kl,
    "distance": distance,
    "mse": lambda logits: squares(logits).sum(1),
    "mse-focused": lambda logits: (squares(logits) * INSIDE).sum(1),
    "mse-negatives": with_negatives,
    "bce": lambda logits: functional.binary_cross_entropy_with_logits(logits, INSIDE.float(), reduction="none").sum(1),
}


def value_and_gradient(loss):
    torch.manual_seed(0)
    logits = (torch.randn(3, SIZE) * 3).requires_grad_()
    values = loss(logits)
    return values, torch.autograd.grad(values.sum(), logits)


@pytest.mark.parametrize("name", LOSSES)
def test_a_loss_is_its_dense_reference(name):
    ours = value_and_gradient(lambda logits: resolve_name(LOSSES[name].code)(logits, TARGET))
    torch.testing.assert_close(ours, value_and_gradient(REFERENCES[name]))


def test_kl_with_a_temperature_is_its_dense_reference():
    ours = value_and_gradient(lambda logits: losses.kl(logits, TARGET, 2))
    torch.testing.assert_close(ours, value_and_gradient(lambda logits: kl(logits, 2)))


def test_with_few_tokens_all_the_others_are_the_negatives():
    logits = torch.randn(3, 20)
    torch.testing.assert_close(losses.mse_negatives(logits, TARGET), losses.mse(logits, TARGET))


def test_distance_charges_for_mass_outside_the_description():
    target = losses.Target(torch.tensor([[0, 1]]), torch.tensor([[0.5, 0.5]]), torch.tensor([[0.5, 0.5]]))
    elsewhere, lopsided = (losses.distance(torch.eye(3)[[token]] * 30, target).item() for token in (2, 0))
    assert elsewhere > 10 * lopsided
