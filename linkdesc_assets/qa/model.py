"""One reader: an encoder, and heads for whether a passage answers, where the answer starts, and where it then ends."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
import torch
from safetensors.torch import save_file
from tokenizers import Tokenizer
from torch import Tensor, nn
from torch.nn import functional

from linkdesc_assets.model.encoder.base import Encoder
from linkdesc_assets.model.encoder.loading import composing, encoder_of, load_encoder, save_encoder
from linkdesc_assets.model.encoder.weights import Weights
from linkdesc_assets.model.hardware import send
from linkdesc_assets.model.pretrained import Pretrained, load_for_answers
from linkdesc_assets.qa.passages import Passage

HIDDEN = 256
NEVER = -1e4  # a logit


class Grid(NamedTuple):
    """Passages × places. A passage's place 0 is its opening token, and its candidate's pieces follow."""

    rows: Tensor  # among the states
    opens: Tensor  # whether a word starts there
    closes: Tensor

    @classmethod
    def of(cls, passages: Sequence[Passage], device: torch.device) -> "Grid":
        sizes = np.array([1 + len(passage.words) for passage in passages])
        words = np.full((len(passages), sizes.max() + 1), -1)
        for row, passage in zip(words, passages, strict=True):
            row[1 : 1 + len(passage.words)] = passage.words
        rows = (np.cumsum(sizes) - sizes)[:, None] + np.minimum(np.arange(sizes.max()), sizes[:, None] - 1)
        opens, closes = ((words != np.roll(words, shift, 1)) & (words >= 0) for shift in (1, -1))
        return cls(*(send(np.ascontiguousarray(own), device) for own in (rows, opens[:, :-1], closes[:, :-1])))

    def take(self, passages: Tensor) -> "Grid":
        return Grid(*(part[passages] for part in self))


def indices_of(passage: Passage) -> list[int]:
    """The tokens whose states the heads need."""
    return [0, *range(passage.first, passage.first + len(passage.words))]


class Heads(nn.Module):
    """With no classifier for "has a short answer", a start at the opening token says that there is none."""

    def __init__(self, width: int, short_classifier: bool) -> None:
        super().__init__()
        self.answers, self.start, self.end = (nn.Linear(width, 1) for _ in range(3))
        self.has_short = nn.Linear(width, 1) if short_classifier else None
        self.trust = nn.Parameter(torch.zeros(()))  # in the best start's lead over the opening token
        self.from_start, self.from_end = nn.Linear(width, HIDDEN), nn.Linear(width, HIDDEN, bias=False)
        self.joint = nn.Linear(HIDDEN, 1, bias=False)
        for layer in filter(None, (self.answers, self.has_short, self.joint)):
            nn.init.zeros_(layer.weight)

    def forward(self, states: Tensor, grid: Grid) -> tuple[Tensor, Tensor, Tensor]:
        """For each passage, the logits that it answers, that it has a short answer, and of each start."""
        opening, logits = states.index_select(0, grid.rows[:, 0]), self.start(states)[:, 0]
        logits = logits.index_select(0, grid.rows.flatten()).view(grid.rows.shape)
        starts = logits.masked_fill(~grid.opens, NEVER)
        answers = self.answers(opening)[:, 0] + self.trust * (starts.amax(1) - logits[:, 0])
        has_short = self.has_short(opening)[:, 0] if self.has_short else starts.logsumexp(1) - logits[:, 0]
        return answers, has_short, starts

    def ends(self, states: Tensor, grid: Grid, starts: Tensor) -> Tensor:
        """Passages × starts × places: the logits of each end, given each of a passage's chosen starts."""
        own = states.index_select(0, grid.rows.flatten()).view(*grid.rows.shape, -1)
        first = self.from_start(own.gather(1, starts[:, :, None].expand(-1, -1, own.shape[2])))
        logits = self.end(own)[:, None] + self.joint(functional.gelu(self.from_end(own)[:, None] + first[:, :, None]))
        after = torch.arange(own.shape[1], device=own.device) >= starts[:, :, None]
        return logits[..., 0].masked_fill(~(after & grid.closes[:, None]), NEVER)


class Member(NamedTuple):
    """One of an ensemble's models."""

    encoder: Encoder
    heads: Heads

    @classmethod
    def start(cls, backbone: Pretrained, short_classifier: bool) -> tuple[Self, Tokenizer]:
        """Untrained. A checkpoint that was tuned on SQuAD also lends its span head."""
        body, outputs, tokenizer = load_for_answers(backbone)
        heads = Heads((encoder := encoder_of(body)).width, short_classifier)
        if outputs is not None:
            with torch.no_grad():
                heads.start.weight[0], heads.end.weight[0] = outputs.weight
                heads.trust.fill_(1)
        return cls(encoder, heads), composing(tokenizer)

    @classmethod
    def load(cls, folder: Path, device: torch.device, precision: str) -> Self:
        encoder, weights = load_encoder(folder).place(device, precision), dict(Weights(folder / "heads.safetensors"))
        heads = Heads(encoder.width, "has_short.weight" in weights)
        heads.load_state_dict(weights)
        return cls(encoder, heads.to(device).requires_grad_(False))

    def save(self, tokenizer: Tokenizer, folder: Path) -> None:
        save_encoder(self.encoder, tokenizer, folder)
        save_file(self.heads.state_dict(), folder / "heads.safetensors")

    def states(self, passages: Sequence[Passage]) -> Tensor:
        starts = np.cumsum([0, *(len(passage.ids) for passage in passages)])
        wanted = np.concatenate(
            [start + np.array(indices_of(own)) for start, own in zip(starts, passages, strict=False)]
        )
        return self.encoder.states([passage.ids.tolist() for passage in passages], wanted).float()
