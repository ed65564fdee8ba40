"""A bounded queue before the model. Requests that arrive while it is busy are scored together.

A call to a model costs much the same for one text as for dozens. Nothing waits for a batch to fill, so a lone
request is not slowed.
"""

import asyncio
from collections import deque
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import islice

from qiqc.core.records import Json

type Row = tuple[str, ...]  # a text for each of the model's text columns


class QueueFull(Exception):
    """The rows were not queued, and may be sent again later."""


@dataclass(frozen=True)
class _Job[Option]:
    rows: list[Row]
    option: Option
    answers: asyncio.Future[list[Json]]


class Batcher[Option]:
    """Runs `work` on one batch at a time, in a thread of its own. Everything else happens in the event loop.

    Args:
        work: Gives one answer for each row. Only requests with the same option share a batch.
        batch_rows: Requests are gathered up to this many rows. A larger one goes alone.
        queue_rows: How many rows may be waiting or at work. An idle batcher takes a request of any size.
    """

    def __init__(self, work: Callable[[list[Row], Option], list[Json]], batch_rows: int, queue_rows: int) -> None:
        self._work = work
        self._batch_rows = batch_rows
        self._queue_rows = queue_rows
        self._waiting: deque[_Job[Option]] = deque()
        self._rows_in_hand = 0
        self._thread = ThreadPoolExecutor(1)
        self._worker: asyncio.Task[None] | None = None

    async def answer(self, rows: list[Row], option: Option) -> list[Json]:
        """What `work` gives, or raises, for these `rows` and this `option`."""
        if self._rows_in_hand and self._rows_in_hand + len(rows) > self._queue_rows:
            raise QueueFull
        job = _Job(rows, option, asyncio.get_running_loop().create_future())
        self._waiting.append(job)
        self._rows_in_hand += len(rows)
        if self._worker is None or self._worker.done():
            self._worker = asyncio.create_task(self._empty_the_queue())
        return await job.answers

    async def _empty_the_queue(self) -> None:
        while self._waiting:
            batch = self._next_batch()
            outcomes = await asyncio.get_running_loop().run_in_executor(self._thread, self._outcomes, batch)
            for job, outcome in zip(batch, outcomes, strict=True):
                self._rows_in_hand -= len(job.rows)
                if job.answers.cancelled():
                    continue
                if isinstance(outcome, Exception):
                    job.answers.set_exception(outcome)
                else:
                    job.answers.set_result(outcome)

    def _next_batch(self) -> list[_Job[Option]]:
        first = self._waiting.popleft()
        batch = [first]
        room = self._batch_rows - len(first.rows)
        while self._waiting and self._waiting[0].option == first.option and len(self._waiting[0].rows) <= room:
            batch.append(self._waiting.popleft())
            room -= len(batch[-1].rows)
        return batch

    def _outcomes(self, batch: list[_Job[Option]]) -> list[list[Json] | Exception]:
        try:
            answers = iter(self._work([row for job in batch for row in job.rows], batch[0].option))
        except Exception as error:
            if len(batch) == 1:
                return [error]
            # One request's fault must neither fail the others nor be told to them.
            return [self._outcomes([job])[0] for job in batch]
        return [list(islice(answers, len(job.rows))) for job in batch]
