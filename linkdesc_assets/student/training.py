"""The training loop."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from linkdesc_assets.errors import LinkdescError
from linkdesc_assets.hardware import pick_device, pick_dtype
from linkdesc_assets.progress import progress
from linkdesc_assets.settings import TrainingSettings
from linkdesc_assets.student import losses
from linkdesc_assets.student.batches import Batch, Batches
from linkdesc_assets.student.examples import Row, items_of
from linkdesc_assets.student.model import Student

WARM_UP = 0.06
HEAD_RATE = 8  # times the encoder's: the head has far more to learn


def train(student: Student, batches: Batches, validation: Sequence[Row], settings: TrainingSettings) -> dict[str, Any]:
    """Train the student in place, and leave it at the checkpoint with the lowest validation loss."""
    device = pick_device()
    dtype = pick_dtype(settings.precision, device)
    _freeze(student.to(device), settings.frozen)
    objective = Objective(student, batches, settings)
    # The encoder computes in `dtype` throughout, and the optimizer updates fp32 copies of its weights.
    # That spares the casts that autocast would make at every layer.
    learned = [parameter for parameter in student.body.parameters() if parameter.requires_grad]
    copies = [parameter.detach().clone() for parameter in learned]
    for copy in copies:
        copy.grad = torch.zeros_like(copy)
    student.body.to(dtype)
    groups: list[dict] = [
        {"params": copies},
        {"params": list(student.heads.parameters()), "lr": settings.rate * HEAD_RATE},
    ]
    optimizer = torch.optim.AdamW(groups, lr=settings.rate, betas=(0.9, 0.98), weight_decay=0.01, fused=True)
    warm_up = math.ceil(settings.steps * WARM_UP)
    schedule = torch.optim.lr_scheduler.LambdaLR(
        optimizer, lambda step: min((step + 1) / warm_up, 1, 2 * (1 - step / settings.steps))
    )
    items = items_of(validation)
    held_out = Batch(
        [row.marked for row in validation], items.tolist(), batches.concepts.places(items).tolist(), [True] * len(items)
    )
    checks = set(np.linspace(0, settings.steps, settings.validations + 1).round().astype(int)[1:].tolist())
    history: list[dict[str, float]] = []
    best, best_step, checkpoint, recent, spans = math.inf, 0, {}, [], 0
    student.body.eval()  # no dropout: a mention is seldom seen twice, and dropout is slow on a CPU
    for step in progress(range(1, settings.steps + 1), desc="training", unit=" steps"):
        batch = batches[step]
        student.heads.train()
        loss, description = objective(batch)
        loss.backward()
        torch._foreach_copy_([copy.grad for copy in copies], [parameter.grad for parameter in learned])
        nn.utils.clip_grad_norm_([*copies, *student.heads.parameters()], 1.0, foreach=True)
        optimizer.step()
        schedule.step()
        student.zero_grad()
        torch._foreach_copy_([parameter.data for parameter in learned], copies)
        recent.append(torch.stack([loss, description]).detach())
        spans += len(batch.items)
        if step not in checks:
            continue
        student.heads.eval()
        with torch.no_grad():
            scores = torch.stack(recent).mean(0).tolist() + torch.stack(objective(held_out)).tolist()
        point = dict(zip(("loss", "kl", "valid_loss", "valid_kl"), scores, strict=True))
        if not all(map(math.isfinite, scores)):
            raise LinkdescError(f"training diverged by step {step}: lower training.rate")
        history.append({"step": step} | point)
        recent = []
        if point["valid_loss"] < best:
            best, best_step = point["valid_loss"], step
            changing = {name for name, parameter in student.named_parameters() if parameter.requires_grad}
            state = student.state_dict().items()
            checkpoint = {name: value.clone() for name, value in state if name in changing or name.startswith("heads.")}
    student.load_state_dict(checkpoint, strict=False)
    student.requires_grad_(False).eval()
    return {"history": history, "best_step": best_step, "spans": spans}


class Objective:
    """A batch's loss, and the part of it that is KL to the descriptions."""

    def __init__(self, student: Student, batches: Batches, settings: TrainingSettings) -> None:
        self.student, self.distributions, self.weight = student, batches.distributions, settings.contrastive
        self.memory = losses.Memory(len(batches.concepts.items), student.heads.dense.in_features, student.device)
        self.pending: tuple[Tensor, Tensor] | None = None

    def __call__(self, batch: Batch) -> tuple[Tensor, Tensor]:
        def tensor(values: np.ndarray) -> Tensor:
            return torch.from_numpy(values).to(self.student.device)

        items, targets, genuine = map(np.array, (batch.items, batch.targets, batch.genuine))
        described, linked = np.flatnonzero(targets >= 0), np.flatnonzero(items >= 0)
        states = self.student(batch.texts).span
        logits = self.student.heads.logits(states[tensor(described)])
        indices, mean = (
            self.distributions.indices[targets[described]],
            self.distributions.probabilities[targets[described]],
        )
        description = losses.kl(logits, tensor(indices).long(), tensor(mean)).mean()
        vectors = self.student.heads.vectors(states)
        if self.pending:  # only now, since the last step's backward pass needed the memory as it was
            self.memory.update(*self.pending)
        concepts = np.flatnonzero((items >= 0) & (targets >= 0))
        remembered = concepts[genuine[concepts]]
        self.pending = (
            (vectors[tensor(remembered)].detach(), tensor(targets[remembered])) if states.requires_grad else None
        )
        pull = losses.contrastive(vectors[tensor(linked)], tensor(items[linked]))
        pull = pull + self.memory.loss(vectors[tensor(concepts)], tensor(targets[concepts]))
        return description + self.weight * pull / 2, description


def _freeze(student: Student, share: float) -> None:
    """Train the top layers only. The backward pass then stops at the lowest of them."""
    student.body.requires_grad_(False)
    depth = student.body.config.num_hidden_layers
    layers = next(
        module for module in student.body.modules() if isinstance(module, nn.ModuleList) and len(module) == depth
    )
    layers[min(round(share * depth), depth - 1) :].requires_grad_(True)
