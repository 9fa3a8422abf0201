"""One thread that runs the model, on all the requests that are waiting."""

import asyncio
import threading
from collections import deque
from collections.abc import Callable, Hashable, Sequence
from concurrent.futures import Future
from typing import Any, NamedTuple

from linkdesc_assets.inference.reading import CHARACTERS_AT_ONCE
from linkdesc_assets.serving.contract import MOST_WAITING, MOST_WAITING_CHARACTERS

GATHERING_SECONDS = 0.004  # that a batch waits for each further request, while it has fewer than were lately under way


class Busy(Exception):
    """The queue is full."""


class Job(NamedTuple):
    """Jobs with one `key` are done by one call of `work`, which returns a result for each of their items."""

    key: Hashable
    work: Callable[[list[Any]], Sequence[Any]]
    items: list[Any]
    characters: int
    future: Future


class Batcher:
    """Queues jobs, and does them in batches. A lone client never waits for a batch to fill."""

    def __init__(self) -> None:
        self.waiting = deque[Job]()
        self._changed = threading.Condition()
        self._is_closed = False
        self._thread = threading.Thread(target=self._serve, name="model", daemon=True)
        self._thread.start()

    async def run(
        self, key: Hashable, work: Callable[[list[Any]], Sequence[Any]], items: list[Any], characters: int
    ) -> Any:
        """Return the items' results, or raise Busy."""
        job = Job(key, work, items, characters, Future())
        with self._changed:
            queued = sum(other.characters for other in self.waiting)
            if len(self.waiting) >= MOST_WAITING or (self.waiting and queued + characters > MOST_WAITING_CHARACTERS):
                raise Busy
            self.waiting.append(job)
            self._changed.notify()
        return await asyncio.wrap_future(job.future)

    def close(self) -> None:
        """Finish the jobs that are waiting, and stop."""
        with self._changed:
            self._is_closed = True
            self._changed.notify()
        self._thread.join()

    def _serve(self) -> None:
        under_way = 1
        while batch := self._next_batch(under_way):
            if jobs := [job for job in batch if job.future.set_running_or_notify_cancel()]:
                outcomes = _outcomes(jobs)
                under_way = len(batch) + len(self.waiting)  # before any is answered, and its client comes back
                for job, outcome in zip(jobs, outcomes, strict=True):
                    job.future.set_exception(outcome) if isinstance(outcome, Exception) else job.future.set_result(
                        outcome
                    )

    def _next_batch(self, expected: int) -> list[Job]:
        with self._changed:
            self._changed.wait_for(lambda: self.waiting or self._is_closed)
            while 0 < len(self.waiting) < expected and self._changed.wait(GATHERING_SECONDS):
                pass
            batch, others, characters = list[Job](), deque[Job](), 0
            for job in self.waiting:
                fits = not batch or (job.key == batch[0].key and characters + job.characters <= CHARACTERS_AT_ONCE)
                (batch if fits else others).append(job)
                characters += job.characters * fits
            self.waiting = others
            return batch


def _outcomes(jobs: list[Job]) -> list[Any]:
    """Return each job's results, or its error. If a batch fails, each is tried alone, so that one spoils no other."""
    try:
        results = iter(jobs[0].work([item for job in jobs for item in job.items]))
        return [[next(results) for _ in job.items] for job in jobs]
    except Exception as error:
        return [error] if len(jobs) == 1 else [outcome for job in jobs for outcome in _outcomes([job])]
