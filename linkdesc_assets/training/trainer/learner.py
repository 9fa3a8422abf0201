"""One step of training, shared between ranks and cut to fit the GPU, with the same result either way."""

import math
from typing import Any, cast

import torch
from torch import Tensor, nn

from linkdesc_assets.model.encoder.base import Encoder
from linkdesc_assets.model.hardware import OomBatchSplitter, split
from linkdesc_assets.training.trainer.objective import Objective, Schedule
from linkdesc_assets.training.trainer.ranks import Rank

WARM_UP = 0.06  # the share of the steps over which the rate rises
MAX_GRADIENT_NORM = 1.0


class Learner:
    """Each rank encodes its part of a batch, and all compute the loss of the whole, since its spans compete."""

    def __init__(self, encoder: Encoder, objective: Objective, schedule: Schedule, rank: Rank, precision: str) -> None:
        self.encoder = encoder
        self.objective = objective
        self.schedule = schedule
        self.rank = rank
        self.splitter = OomBatchSplitter()
        self._validation_splitter = OomBatchSplitter()
        depth = len(encoder.layers)
        # Only the top layers learn. The backward pass then stops at the lowest of them.
        encoder.layers[min(round(schedule.frozen * depth), depth - 1) :].requires_grad_(True)
        # The encoder computes in `precision` throughout, and the optimizer updates an fp32 copy of its weights.
        # That spares the casts that autocast would make at every layer.
        self.copy = torch.cat([parameter.detach().flatten() for parameter in _learning(encoder)]).to(rank.device)
        self.gradient = self.copy.grad = torch.zeros_like(self.copy)
        self.learned = _learning(encoder.place(rank.device, precision))
        self._weights = self._views(self.copy)
        self._gradient_parts = self._views(self.gradient)
        objective.to(rank.device).requires_grad_(True)
        groups: list[dict] = [{"params": [self.copy]}, {"params": list(objective.parameters())}]
        self.optimizer = torch.optim.AdamW(groups, betas=(0.9, 0.98), weight_decay=0.01, fused=True)

    def learn(self, plan: Any, step: int) -> dict[str, Tensor]:
        """Take step number `step`, from 1, and return the loss's terms. The host never waits for the device."""
        self.objective.train()
        outcome = self._gradients(plan, step)
        torch._foreach_copy_(self._gradient_parts, [parameter.grad for parameter in self.learned])  # type: ignore[misc]
        self.rank.add_up(self.gradient)
        for parameter in self.objective.parameters() if self.rank.count > 1 else ():
            if parameter.grad is not None:  # the ranks agree on these but for rounding, which must not add up
                self.rank.add_up(parameter.grad.div_(self.rank.count))
        heads = [parameter for parameter in self.objective.parameters() if parameter.grad is not None]
        # By parts: on a CPU, the norm of the whole flat gradient is off by a hundredth.
        norm = nn.utils.get_total_norm([*self._gradient_parts, *(cast(Tensor, head.grad) for head in heads)])
        nn.utils.clip_grads_with_norm_([self.copy, *heads], MAX_GRADIENT_NORM, norm)
        steps, decay = self.schedule.steps, self.schedule.decay
        rate = self.schedule.rate * min(step / math.ceil(steps * WARM_UP), 1, (1 - (step - 1) / steps) / decay)
        for group, factor in zip(self.optimizer.param_groups, (1, self.objective.head_rate), strict=True):
            group["lr"] = rate * factor
        self.optimizer.step()
        self._apply()
        self.objective.remember(plan, outcome)
        return {name: value.detach() for name, value in outcome.terms.items()}

    def _gradients(self, plan: Any, step: int) -> Any:
        """Compute gradients and return the outcome. Short of memory, it encodes pieces again for their gradients."""
        shares = split(plan.requests, self.rank.count)
        requests = shares[self.rank.index]
        sizes = [sum(len(request.runs) for request in share) for share in shares]

        def read(pieces: int) -> Tensor:
            with torch.set_grad_enabled(pieces == 1):
                return torch.cat([self.encoder.means(piece) for piece in split(requests, pieces)])

        kept = [self.splitter.fit(read, len(requests))]
        states = kept[0].new_zeros(sum(sizes), kept[0].shape[1])
        states.split(sizes)[self.rank.index].copy_(kept[0].detach())
        self.rank.add_up(states)

        def backward(pieces: int) -> Any:
            if pieces > 1:
                kept.clear()
            for parameter in self.learned:
                parameter.grad = None
            self.objective.zero_grad()
            torch.manual_seed(self.schedule.seed + step)
            outcome = self.objective(plan, leaf := states.detach().requires_grad_())
            outcome.terms["loss"].backward()
            gradient = leaf.grad.split(sizes)[self.rank.index]  # type: ignore[union-attr]
            for piece in split(requests, pieces):
                means = kept.pop() if kept else self.encoder.means(piece)
                means.backward(gradient[: len(means)])
                gradient = gradient[len(means) :]
            return outcome

        return self.splitter.fit(backward, len(requests))

    @torch.no_grad()
    def assess(self) -> dict[str, float]:
        """Return the terms and measures on held-out data."""
        plan = self.objective.eval().held_out()
        torch.manual_seed(self.schedule.seed)

        def work(pieces: int) -> Any:
            return self.objective(plan, torch.cat([self.encoder.means(part) for part in split(plan.requests, pieces)]))

        outcome = self._validation_splitter.fit(work, len(plan.requests))
        return {name: value.item() for name, value in outcome.terms.items()} | self.objective.measures(plan, outcome)

    def weights(self) -> dict[str, Tensor]:
        """Return all the weights that learn, in fp32."""
        return {"encoder": self.copy, **self.objective.state_dict()}

    def set_weights(self, weights: dict[str, Tensor]) -> None:
        """Load what `weights` returned."""
        self.copy.copy_(weights["encoder"])
        self.objective.load_state_dict({name: value for name, value in weights.items() if name != "encoder"})
        self._apply()

    def moments(self) -> dict[str, Tensor]:
        """Return the optimizer's state, as named tensors."""
        state = self.optimizer.state_dict()["state"]
        return {f"{number}.{name}": value for number, tensors in state.items() for name, value in tensors.items()}

    def fits(self, weights: dict[str, Tensor], moments: dict[str, Tensor]) -> bool:
        """Return whether these have the names, shapes and types of its weights and moments."""
        expected = {}
        for number, parameter in enumerate([self.copy, *self.objective.parameters()]):
            if f"{number}.step" in moments:  # a parameter that never had a gradient has none
                expected[f"{number}.step"] = parameter.new_empty(())
                expected[f"{number}.exp_avg"] = expected[f"{number}.exp_avg_sq"] = parameter
        return (_layout(weights), _layout(moments)) == (_layout(self.weights()), _layout(expected))

    def set_moments(self, moments: dict[str, Tensor]) -> None:
        """Load what `moments` returned."""
        state: dict[int, dict[str, Tensor]] = {}
        for key, value in moments.items():
            number, name = key.split(".")
            state.setdefault(int(number), {})[name] = value
        self.optimizer.load_state_dict(self.optimizer.state_dict() | {"state": state})

    def _apply(self) -> None:
        torch._foreach_copy_([parameter.data for parameter in self.learned], self._weights)

    def _views(self, flat: Tensor) -> list[Tensor]:
        parts = flat.split([parameter.numel() for parameter in self.learned])
        return [part.view(parameter.shape) for part, parameter in zip(parts, self.learned, strict=True)]


def _layout(tensors: dict[str, Tensor]) -> dict[str, tuple[torch.Size, torch.dtype]]:
    return {name: (tensor.shape, tensor.dtype) for name, tensor in tensors.items()}


def _learning(encoder: Encoder) -> list[nn.Parameter]:
    return [parameter for parameter in encoder.parameters() if parameter.requires_grad]
