"""The best candidate and span of a page, by one or more models whose logits are summed."""

import math
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
import torch
from torch import Tensor

from linkdesc_assets.model.encoder.loading import load_tokenizer
from linkdesc_assets.model.hardware import OomBatchSplitter, pick_device, pick_precision, split
from linkdesc_assets.qa.model import MASKED_LOGIT, Grid, Member
from linkdesc_assets.qa.pages import Page, Span
from linkdesc_assets.qa.passages import Passage, Passages
from linkdesc_assets.qa.scoring import Guess
from linkdesc_assets.runtime.chunking import chunked

PASSAGES_AT_ONCE = {"cpu": 128, "cuda": 1024}
STARTS = 4  # of a passage, for which ends are tried
QUESTION_OVERHEAD = 4  # passages that each question adds to a chunk, so that a chunk of empty pages is bounded too
Query = tuple[str, Page, Sequence[Span]]  # a question, its page, and the page's candidates


class ScoredPassage(NamedTuple):
    """Holds a passage with the output of the models that have read it so far."""

    passage: Passage
    logit: float  # that it answers, summed over those models
    states: list[Tensor]  # from each of them


class Ensemble:
    """As a cascade, the first model reads every passage, and the others only its `shortlist` best. 0 is no cascade."""

    def __init__(self, members: Sequence[Member], passages: Passages, shortlist: int) -> None:
        self.members = members
        self.passages = passages
        self.shortlist = shortlist
        self.device = members[0].encoder.device
        self.splitter = OomBatchSplitter()
        for member in members:
            member.encoder.read_pairs(passages.between[-1])
        self.at_once = PASSAGES_AT_ONCE[self.device.type]

    @classmethod
    def load(
        cls, folders: Sequence[Path], tokens: int, shortlist: int, device: str | None = None, precision: str = "auto"
    ) -> Self:
        """Return the ensemble of the models in these folders, for passages of at most so many `tokens`."""
        torch_device = pick_device(device)
        precision = pick_precision(precision, torch_device)
        members = [Member.load(folder, torch_device, precision) for folder in folders]
        return cls(members, Passages(load_tokenizer(folders[0]), min(tokens, members[0].encoder.limit)), shortlist)

    def guesses(self, questions: Iterable[Query]) -> Iterator[Guess]:
        """Yield a guess for each question as the questions arrive, in flat memory."""
        pages = (self.passages.of(*query) for query in questions)
        for chunk in chunked(pages, self.at_once, lambda page: len(page) + QUESTION_OVERHEAD):
            yield from self._guesses(chunk)

    @torch.inference_mode()
    def _guesses(self, pages: list[list[Passage]]) -> list[Guess]:
        unread = [[ScoredPassage(passage, 0, []) for passage in page] for page in pages]
        if self.shortlist and len(self.members) > 1:
            best = self._best(self._best(unread, self.members[:1], self.shortlist), self.members[1:], 1)
        else:
            best = self._best(unread, self.members, 1)
        found = self._spans(list(chain.from_iterable(best)))
        return [next(found) if page else Guess() for page in best]

    def _best(
        self, pages: list[list[ScoredPassage]], members: Sequence[Member], count: int
    ) -> list[list[ScoredPassage]]:
        """Return each page's best passages, once these models have read them too. The others' states are not kept."""
        best: list[list[ScoredPassage]] = [[] for _ in pages]
        waiting = [(index, scored) for index, page in enumerate(pages) for scored in page]
        for part in split(waiting, math.ceil(len(waiting) / (2 * self.at_once))):
            passages = [scored.passage for _, scored in part]
            logits, states = zip(*(self._read(member, passages) for member in members), strict=True)
            for (index, scored), logit, *new_states in zip(part, np.sum(logits, 0).tolist(), *states, strict=True):
                best[index].append(ScoredPassage(scored.passage, scored.logit + logit, scored.states + new_states))
            for index in {index for index, _ in part}:
                kept = sorted(best[index], key=lambda scored: -scored.logit)[:count]
                best[index] = [scored._replace(states=list(map(torch.clone, scored.states))) for scored in kept]
        return best

    def _read(self, member: Member, passages: list[Passage]) -> tuple[np.ndarray, Sequence[Tensor]]:
        """Return one model's logit that each passage answers, and each passage's states."""
        states = self.splitter.fit(
            lambda pieces: torch.cat(list(map(member.states, split(passages, pieces)))), len(passages)
        )
        logits = member.heads(states, Grid.of(passages, self.device))[0].cpu().numpy()
        return logits, states.split([1 + len(passage.words) for passage in passages])

    def _spans(self, best: list[ScoredPassage]) -> Iterator[Guess]:
        """Yield each passage with its best span.

        A span's score is the joint probability that the passage answers, has a short answer, and has it there.
        """
        passages = [scored.passage for scored in best]
        grid = Grid.of(passages, self.device)
        models = [
            (member.heads, torch.cat([scored.states[index] for scored in best]))
            for index, member in enumerate(self.members)
        ]
        outputs = zip(*(heads(states, grid) for heads, states in models), strict=True)
        answers, has_short, starts = (torch.stack(logits).sum(0) / len(models) for logits in outputs)
        start_probabilities, firsts = starts.softmax(1).topk(min(STARTS, starts.shape[1]))
        ends = torch.stack([heads.ends(states, grid, firsts) for heads, states in models]).sum(0) / len(models)
        by_start, lasts = (start_probabilities[:, :, None] * ends.softmax(2) * (ends > MASKED_LOGIT / 2)).max(2)
        probabilities, chosen = by_start.max(1, keepdim=True)
        scores = torch.stack([answers.double().sigmoid(), has_short.sigmoid() * probabilities[:, 0]], 1).tolist()
        columns = torch.hstack([firsts.gather(1, chosen), lasts.gather(1, chosen)])
        pieces = columns.sub(1).tolist()  # the grid's column 0 is the opening token
        for passage, (long, short), (first, last) in zip(passages, scores, pieces, strict=True):
            yield Guess(passage.candidate, long, passage.span_of(first, last), long * short)
