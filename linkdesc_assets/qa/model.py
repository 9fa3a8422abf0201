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

HIDDEN = 256  # the width of the layer that scores an end given a start
MASKED_LOGIT = -1e4  # where no answer can start or end


class Grid(NamedTuple):
    """Each tensor is passages × columns. Column 0 is a passage's opening token, and its candidate's pieces follow."""

    rows: Tensor  # among the states
    opens: Tensor  # whether a word starts there
    closes: Tensor  # whether one ends there

    @classmethod
    def of(cls, passages: Sequence[Passage], device: torch.device) -> Grid:
        """Return the grid of these passages, on the device."""
        sizes = np.array([1 + len(passage.words) for passage in passages])
        words = np.full((len(passages), sizes.max() + 1), -1)
        for row, passage in zip(words, passages, strict=True):
            row[1 : 1 + len(passage.words)] = passage.words
        rows = (np.cumsum(sizes) - sizes)[:, None] + np.minimum(np.arange(sizes.max()), sizes[:, None] - 1)
        opens, closes = ((words != np.roll(words, shift, 1)) & (words >= 0) for shift in (1, -1))
        return cls(*(send(np.ascontiguousarray(part), device) for part in (rows, opens[:, :-1], closes[:, :-1])))

    def take(self, passages: Tensor) -> Grid:
        """Return the grid of the passages with these indices."""
        return Grid(*(part[passages] for part in self))


def indices_of(passage: Passage) -> list[int]:
    """Return the positions of the tokens whose states the heads need."""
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
        """Return, for each passage, the logits that it answers, that it has a short answer, and of each start."""
        opening = states.index_select(0, grid.rows[:, 0])
        logits = self.start(states)[:, 0].index_select(0, grid.rows.flatten()).view(grid.rows.shape)
        starts = logits.masked_fill(~grid.opens, MASKED_LOGIT)
        answers = self.answers(opening)[:, 0] + self.trust * (starts.amax(1) - logits[:, 0])
        has_short = self.has_short(opening)[:, 0] if self.has_short else starts.logsumexp(1) - logits[:, 0]
        return answers, has_short, starts

    def ends(self, states: Tensor, grid: Grid, starts: Tensor) -> Tensor:
        """Return the logits of each end given each of a passage's chosen starts, as passages × starts × columns."""
        cells = states.index_select(0, grid.rows.flatten()).view(*grid.rows.shape, -1)
        first = self.from_start(cells.gather(1, starts[:, :, None].expand(-1, -1, cells.shape[2])))
        alone = self.end(cells)[:, None]
        logits = alone + self.joint(functional.gelu(self.from_end(cells)[:, None] + first[:, :, None]))
        after = torch.arange(cells.shape[1], device=cells.device) >= starts[:, :, None]
        return logits[..., 0].masked_fill(~(after & grid.closes[:, None]), MASKED_LOGIT)


class Member(NamedTuple):
    """A member is one of an ensemble's models."""

    encoder: Encoder
    heads: Heads

    @classmethod
    def start(cls, backbone: Pretrained, short_classifier: bool) -> tuple[Self, Tokenizer]:
        """Return an untrained model and its tokenizer. A checkpoint tuned on SQuAD also lends its span head."""
        body, outputs, tokenizer = load_for_answers(backbone)
        encoder = encoder_of(body)
        heads = Heads(encoder.width, short_classifier)
        if outputs is not None:
            with torch.no_grad():
                heads.start.weight[0], heads.end.weight[0] = outputs.weight
                heads.trust.fill_(1)
        return cls(encoder, heads), composing(tokenizer)

    @classmethod
    def load(cls, folder: Path, device: torch.device, precision: str) -> Self:
        """Return the model in a folder, ready for inference on the device."""
        encoder = load_encoder(folder).place(device, precision)
        weights = dict(Weights(folder / "heads.safetensors"))
        heads = Heads(encoder.width, "has_short.weight" in weights)
        heads.load_state_dict(weights)
        return cls(encoder, heads.to(device).requires_grad_(False))

    def save(self, tokenizer: Tokenizer, folder: Path) -> None:
        """Write the encoder, the tokenizer and the heads into a folder."""
        save_encoder(self.encoder, tokenizer, folder)
        save_file(self.heads.state_dict(), folder / "heads.safetensors")

    def states(self, passages: Sequence[Passage]) -> Tensor:
        """Return, in fp32, the states of each passage's `indices_of`, end to end."""
        starts = np.cumsum([0, *(len(passage.ids) for passage in passages)])
        wanted = np.concatenate(
            [start + np.array(indices_of(passage)) for start, passage in zip(starts, passages, strict=False)]
        )
        return self.encoder.states([passage.ids.tolist() for passage in passages], wanted).float()
