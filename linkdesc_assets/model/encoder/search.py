"""The best few of very many rows for each query: the teacher's top tokens, and a span's nearest articles."""

from typing import NamedTuple

import torch
from torch import Tensor

from linkdesc_assets.model.encoder.kernels import Dense
from linkdesc_assets.model.hardware import dtype_of

SCORES_AT_ONCE = {"cpu": 1 << 24, "cuda": 1 << 28}
LEAST_QUERIES_AT_ONCE = 128


class Found(NamedTuple):
    """Holds the best rows for each query, and their scores."""

    scores: Tensor  # in fp32, highest first
    rows: Tensor
    rough: Tensor  # the scores of all rows


class Search:
    """All rows are scored in the given precision, and a few more than are asked for again in fp32."""

    def __init__(self, rows: Tensor, bias: Tensor | None, device: torch.device, precision: str) -> None:
        self.rows = rows.to(device)
        self.dtype = dtype_of(precision)
        self.bias = torch.zeros(len(rows), device=device) if bias is None else bias.to(device)
        self.at_once = max(SCORES_AT_ONCE[device.type] // len(rows), LEAST_QUERIES_AT_ONCE)  # queries
        self.dense = Dense(self.rows.to(self.dtype), self.bias.to(self.dtype))
        if precision == "int8":
            self.dense.quantize(torch.tensor([[-1.0], [1.0]]).expand(2, rows.shape[1]), keep=False)
        else:
            self.dense.pack(keep=False)

    def top(self, queries: Tensor, count: int) -> Found:
        """Return the `count` rows that have the highest scores for each query."""
        rough = self.dense(queries.to(self.dtype))
        spare = count // 8 + 6  # in case the rough scores misorder some
        rows = largest(rough, min(count + spare, len(self.rows)))
        scores, best = self.scores(queries, rows).topk(count)
        return Found(scores, rows.gather(1, best), rough)

    def scores(self, queries: Tensor, rows: Tensor) -> Tensor:
        """Return, in fp32, each query's scores for the rows that are listed for it."""
        chosen = self.rows.index_select(0, rows.flatten()).float().view(*rows.shape, -1)
        return (chosen @ queries[:, :, None])[..., 0] + self.bias[rows]


def largest(scores: Tensor, count: int) -> Tensor:
    """Return the columns of each row's highest scores. Only the groups of columns with the highest maxima sort."""
    width = scores.shape[1]
    device = scores.device
    size = int((width / count) ** 0.5)
    groups = width // size
    best = scores[:, : groups * size].unflatten(1, (size, groups)).amax(1).topk(count, sorted=False).indices
    members = (best[:, None] + groups * torch.arange(size, device=device)[:, None]).flatten(1)
    columns = torch.hstack([members, torch.arange(groups * size, width, device=device).expand(len(scores), -1)])
    return columns.gather(1, scores.gather(1, columns).topk(count, sorted=False).indices)
