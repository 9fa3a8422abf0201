"""One step of training, shared between ranks and cut to fit the GPU, with the same result either way."""

import math

import torch
from torch import Tensor, nn

from linkdesc_assets.hardware import Shrinking, split
from linkdesc_assets.sections import TrainingSettings
from linkdesc_assets.student.batches import Batch
from linkdesc_assets.student.model import Student
from linkdesc_assets.student.objective import Objective, Outcome, Plan
from linkdesc_assets.student.ranks import Rank

WARM_UP = 0.06
HEAD_RATE, LINEAR_HEAD_RATE = 8, 32  # times the encoder's: a head has far more to learn, and a linear one no norm
BASE_RATE, BASE_SIZE = 1e-4, 768 * 12


def rate_of(settings: TrainingSettings, student: Student) -> float:
    """Unless it is set, the rate falls as the encoder's width times its depth grows: large ones collapse at 1e-4."""
    size = student.heads.width * student.body.config.num_hidden_layers
    return settings.rate or BASE_RATE * min(BASE_SIZE / size, 1)


class Learner:
    """Each rank encodes its part of a batch, and all compute the loss of the whole, since its spans compete."""

    def __init__(
        self, student: Student, objective: Objective, settings: TrainingSettings, rank: Rank, dtype: torch.dtype
    ) -> None:
        self.student, self.objective, self.settings, self.rank = student, objective, settings, rank
        self.rate, self.shrinking = rate_of(settings, student), Shrinking()
        _freeze(student, settings.frozen)
        # The encoder computes in `dtype` throughout, and the optimizer updates an fp32 copy of its weights.
        # That spares the casts that autocast would make at every layer.
        self.learned = [parameter for parameter in student.body.parameters() if parameter.requires_grad]
        self.copy = torch.cat([parameter.detach().flatten() for parameter in self.learned]).to(rank.device)
        self.gradient = self.copy.grad = torch.zeros_like(self.copy)
        student.body.to(rank.device, dtype).eval()  # no dropout: a mention is seldom seen twice, and it is slow
        objective.to(rank.device)
        groups: list[dict] = [{"params": [self.copy]}, {"params": list(objective.parameters())}]
        self.optimizer = torch.optim.AdamW(groups, betas=(0.9, 0.98), weight_decay=0.01, fused=True)

    def learn(self, batch: Batch, step: int) -> dict[str, Tensor]:
        """Take step number `step`, from 1, and return the loss's terms."""
        self.objective.train()
        outcome = self._gradients(self.objective.plan(batch, step), step)
        torch._foreach_copy_(self._views(self.gradient), [parameter.grad for parameter in self.learned])
        self.rank.add_up(self.gradient)
        for parameter in self.objective.parameters() if self.rank.count > 1 else ():
            if parameter.grad is not None:  # the ranks agree on these but for rounding, which must not add up
                self.rank.add_up(parameter.grad.div_(self.rank.count))
        nn.utils.clip_grad_norm_([self.copy, *self.objective.parameters()], 1.0, foreach=True)
        steps = self.settings.steps
        rate = self.rate * min(step / math.ceil(steps * WARM_UP), 1, 2 * (1 - (step - 1) / steps))
        factors = 1, LINEAR_HEAD_RATE if self.student.heads.linear else HEAD_RATE
        for group, factor in zip(self.optimizer.param_groups, factors, strict=True):
            group["lr"] = rate * factor
        self.optimizer.step()
        self._apply()
        self.objective.remember(batch, outcome.vectors)
        return {name: value.detach() for name, value in outcome.terms.items()}

    def _gradients(self, plan: Plan, step: int) -> Outcome:
        """Where memory is short, pieces are read once for the loss and again for their gradients."""
        shares = split(plan.requests, self.rank.count)
        own, sizes = shares[self.rank.index], [sum(len(request.runs) for request in share) for share in shares]

        def read(pieces: int) -> Tensor:
            with torch.set_grad_enabled(pieces == 1):
                return torch.cat([self.student.means(piece) for piece in split(own, pieces)])

        kept = [self.shrinking.fit(read, len(own))]
        states = kept[0].new_zeros(sum(sizes), kept[0].shape[1])
        states.split(sizes)[self.rank.index].copy_(kept[0].detach())
        self.rank.add_up(states)

        def backward(pieces: int) -> Outcome:
            if pieces > 1:
                kept.clear()
            self.student.zero_grad()
            self.objective.zero_grad()
            torch.manual_seed(self.settings.seed + step)
            outcome = self.objective(plan, leaf := states.detach().requires_grad_())
            outcome.terms["loss"].backward()
            gradient = leaf.grad.split(sizes)[self.rank.index]  # type: ignore[union-attr]
            for piece in split(own, pieces):
                means = kept.pop() if kept else self.student.means(piece)
                means.backward(gradient[: len(means)])
                gradient = gradient[len(means) :]
            return outcome

        return self.shrinking.fit(backward, len(own))

    @torch.no_grad()
    def assess(self, batch: Batch) -> tuple[Plan, Outcome]:
        plan = self.objective.eval().plan(batch, 0)
        torch.manual_seed(self.settings.seed)

        def work(pieces: int) -> Outcome:
            return self.objective(plan, torch.cat([self.student.means(part) for part in split(plan.requests, pieces)]))

        return plan, self.student.shrinking.fit(work, len(plan.requests))

    def weights(self) -> dict[str, Tensor]:
        return {"encoder": self.copy, **self.objective.state_dict()}

    def set_weights(self, weights: dict[str, Tensor]) -> None:
        self.copy.copy_(weights["encoder"])
        self.objective.load_state_dict({name: value for name, value in weights.items() if name != "encoder"})
        self._apply()

    def moments(self) -> dict[str, Tensor]:
        state = self.optimizer.state_dict()["state"]
        return {f"{number}.{name}": value for number, own in state.items() for name, value in own.items()}

    def set_moments(self, moments: dict[str, Tensor]) -> None:
        state: dict[int, dict[str, Tensor]] = {}
        for key, value in moments.items():
            number, name = key.split(".")
            state.setdefault(int(number), {})[name] = value
        self.optimizer.load_state_dict(self.optimizer.state_dict() | {"state": state})

    def _apply(self) -> None:
        torch._foreach_copy_([parameter.data for parameter in self.learned], self._views(self.copy))

    def _views(self, flat: Tensor) -> list[Tensor]:
        parts = flat.split([parameter.numel() for parameter in self.learned])
        return [part.view(parameter.shape) for part, parameter in zip(parts, self.learned, strict=True)]


def _freeze(student: Student, share: float) -> None:
    """Train the top layers only. The backward pass then stops at the lowest of them."""
    student.body.requires_grad_(False)
    layers = next(module for module in student.encoder.modules() if isinstance(module, nn.ModuleList))
    layers[min(round(share * len(layers)), len(layers) - 1) :].requires_grad_(True)
