"""Heads that score senses against fixed vectors, which the backbone made of their words and glosses.

A backbone trained on translations puts a word near its English equivalent, so such a head knows words and languages
that training never showed it.
"""

from collections.abc import Sequence
from typing import Self

import numpy as np
import torch
from scipy import sparse
from torch import Tensor, nn
from torch.nn import functional

from linkdesc_assets.model.heads import BaseHeads, floored
from linkdesc_assets.text.spans import Marked

WORD_CHANNELS, GLOSS_CHANNELS = 512, 256  # at most
WORD_WEIGHT, GLOSS_WEIGHT = 40.0, 18.0  # in the logits at first, of a cosine in each part
WHITENING = 0.25  # the power of its variance by which each principal component is divided
PRIOR_POWER = 0.5
SCALE_RATE = 10  # the scale is one number, and has to move faster than the others
_FRAMES = {"n": "the ", "v": "to ", "a": "is ", "r": "and "}  # by part of speech, what shows it before a word


def framed(word: str, pos: str) -> Marked:
    """Return the word, marked in the least text that shows its part of speech."""
    text = _FRAMES[pos] + word
    return Marked(text, [(len(_FRAMES[pos]), len(text))])


class SenseHeads(BaseHeads):
    """A sense's row of `senses` is a vector of its word, and then one of its gloss. Only the query learns."""

    senses: Tensor
    log_priors: Tensor
    topics: Tensor  # projects a standardized state into the glosses' space

    def __init__(self, width: int, senses: int, channels: int, gloss_channels: int) -> None:
        super().__init__(width)
        self.query = nn.Linear(width, channels)
        self.log_scale = nn.Parameter(torch.zeros(1))
        self.register_buffer(
            "senses", torch.empty(senses, channels), persistent=False
        )  # too large for every checkpoint
        self.register_buffer("log_priors", torch.empty(senses))
        self.register_buffer("topics", torch.empty(width, gloss_channels))

    @classmethod
    def start(cls, states: Tensor, rows: Sequence[int], glosses: sparse.csr_array, priors: np.ndarray) -> Self:
        """Return untrained heads. A sense's word has one of the `rows` of `states`, and its gloss a row of senses."""
        words = functional.normalize((states - states.mean(0)) / floored(states.std(0)))
        word_vectors, word_axes = _principal(words, WORD_CHANNELS)
        bags = functional.normalize(torch.from_numpy(glosses @ words[rows].numpy()))
        gloss_vectors, gloss_axes = _principal(bags - bags.mean(0), GLOSS_CHANNELS)
        senses = torch.hstack([word_vectors[rows], gloss_vectors])
        width = states.shape[1]
        heads = cls(width, len(senses), senses.shape[1], gloss_axes.shape[1])
        axes = torch.hstack([word_axes * WORD_WEIGHT, gloss_axes * GLOSS_WEIGHT]).T / width**0.5
        heads.query.weight.data.copy_(axes)
        heads.query.bias.data.zero_()
        heads.senses, heads.topics = senses, gloss_axes.contiguous()
        heads.log_priors = PRIOR_POWER * torch.tensor(priors).log()
        return heads

    def use(self, dtype: torch.dtype) -> Self:
        """Return the heads, with the senses' vectors in this type."""
        self.senses = self.senses.to(dtype)
        return self

    def logits(self, states: Tensor) -> Tensor:
        """Return each state's logits over the senses."""
        return functional.linear(self.queries(states).to(self.senses.dtype), self.senses).float() + self.log_priors

    def queries(self, states: Tensor) -> Tensor:
        """Return, for each state, the vector whose products with `senses` are its logits, less their priors."""
        return self.query(self.standardize(states)) * (SCALE_RATE * self.log_scale).exp()

    def gloss_queries(self, states: Tensor) -> Tensor:
        """Return a unit vector for each state: the part of its query that is matched with glosses."""
        return functional.normalize(self.query(self.standardize(states))[:, -self.topics.shape[1] :])

    def gloss_cosines(self, topics: Tensor, senses: Tensor) -> Tensor:
        """Return the cosine of each topic with the gloss of each sense in its row."""
        glosses = self.senses[:, -topics.shape[1] :][senses].float()
        return (glosses @ topics[:, :, None])[:, :, 0]


def _principal(points: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """Return unit vectors of the centred points on their first principal axes, partly whitened, and those axes."""
    variances, axes = torch.linalg.eigh(points.T @ points / len(points))
    variances = floored(variances[-count:])
    axes = axes[:, -count:] * (variances / variances.mean()) ** -WHITENING
    return functional.normalize(points @ axes), axes
