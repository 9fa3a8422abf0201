"""The best candidate and span of a page, by one or more models whose logits are summed."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
import torch
from torch import Tensor

from linkdesc_assets.model.encoder.loading import load_tokenizer
from linkdesc_assets.model.hardware import OomBatchSplitter, pick_device, pick_precision, split
from linkdesc_assets.qa.model import NEVER, Grid, Member
from linkdesc_assets.qa.pages import Page, Span
from linkdesc_assets.qa.passages import Passage, Passages
from linkdesc_assets.qa.scoring import Guess
from linkdesc_assets.runtime.chunking import chunked

PASSAGES_AT_ONCE = {"cpu": 128, "cuda": 1024}
STARTS = 4  # of a passage, for which ends are tried
Asked = tuple[str, Page, Sequence[Span]]  # a question, its page, and that one's candidates


class Read(NamedTuple):
    """What some models made of a passage."""

    passage: Passage
    logit: float  # their sum, that it answers
    states: list[Tensor]


class Ensemble:
    """As a cascade, the first model reads every passage, and the others only its `shortlist` best. 0 is no cascade."""

    def __init__(self, members: Sequence[Member], passages: Passages, shortlist: int) -> None:
        self.members, self.passages, self.shortlist = members, passages, shortlist
        self.device, self.shrinking = members[0].encoder.device, OomBatchSplitter()
        for member in members:
            member.encoder.read_pairs(passages.between[-1])
        self.at_once = PASSAGES_AT_ONCE[self.device.type]

    @classmethod
    def load(
        cls, folders: Sequence[Path], tokens: int, shortlist: int, device: str | None = None, precision: str = "auto"
    ) -> Self:
        precision = pick_precision(precision, place := pick_device(device))
        members = [Member.load(folder, place, precision) for folder in folders]
        return cls(members, Passages(load_tokenizer(folders[0]), min(tokens, members[0].encoder.limit)), shortlist)

    def guesses(self, questions: Iterable[Asked]) -> Iterator[Guess]:
        """As the questions arrive, in flat memory."""
        pages = (self.passages.of(*asked) for asked in questions)
        for chunk in chunked(pages, self.at_once, lambda page: len(page) + STARTS):
            yield from self._guesses(chunk)

    @torch.inference_mode()
    def _guesses(self, pages: list[list[Passage]]) -> list[Guess]:
        reads = [[Read(passage, 0, []) for passage in page] for page in pages]
        if self.shortlist and len(self.members) > 1:
            reads = self._best(self._best(reads, self.members[:1], self.shortlist), self.members[1:], 1)
        else:
            reads = self._best(reads, self.members, 1)
        found = self._spans(list(chain.from_iterable(reads)))
        return [next(found) if page else Guess() for page in reads]

    def _best(self, pages: list[list[Read]], members: Sequence[Member], count: int) -> list[list[Read]]:
        """Each page's best passages, once these models have read them too. The others' states are not kept."""
        best, waiting = [list[Read]() for _ in pages], [(n, read) for n, page in enumerate(pages) for read in page]
        for part in split(waiting, -(-len(waiting) // (2 * self.at_once))):
            passages = [read.passage for _, read in part]
            logits, states = zip(*(self._read(member, passages) for member in members), strict=True)
            for (page, read), logit, *own in zip(part, np.sum(logits, 0).tolist(), *states, strict=True):
                best[page].append(Read(read.passage, read.logit + logit, read.states + own))
            for page in {page for page, _ in part}:
                kept = sorted(best[page], key=lambda read: -read.logit)[:count]
                best[page] = [read._replace(states=[own.clone() for own in read.states]) for read in kept]
        return best

    def _read(self, member: Member, passages: list[Passage]) -> tuple[np.ndarray, Sequence[Tensor]]:
        states = self.shrinking.fit(lambda n: torch.cat(list(map(member.states, split(passages, n)))), len(passages))
        logits = member.heads(states, Grid.of(passages, self.device))[0].cpu().numpy()
        return logits, states.split([1 + len(passage.words) for passage in passages])

    def _spans(self, reads: list[Read]) -> Iterator[Guess]:
        """A span's score is the chance of all of it: that the passage answers, in short, from there to there."""
        grid, count = Grid.of([read.passage for read in reads], self.device), len(self.members)
        models = [(own.heads, torch.cat([read.states[n] for read in reads])) for n, own in enumerate(self.members)]
        outputs = zip(*(heads(states, grid) for heads, states in models), strict=True)
        answers, has_short, starts = (torch.stack(own).sum(0) / count for own in outputs)
        chances, firsts = starts.softmax(1).topk(min(STARTS, starts.shape[1]))
        ends = torch.stack([heads.ends(states, grid, firsts) for heads, states in models]).sum(0) / count
        chances, lasts = (chances[:, :, None] * ends.softmax(2) * (ends > NEVER / 2)).max(2)
        chances, best = chances.max(1, keepdim=True)
        scores = torch.stack([answers.double().sigmoid(), has_short.sigmoid() * chances[:, 0]], 1).tolist()
        places = torch.hstack([firsts.gather(1, best), lasts.gather(1, best)]).sub(1).tolist()
        for read, (long, short), place in zip(reads, scores, places, strict=True):
            yield Guess(read.passage.candidate, long, read.passage.span_of(*place), long * short)
