"""One step's calls in one worker, from their claim to their write-back."""

import asyncio
import logging
import threading
import time
from collections.abc import Sequence
from concurrent.futures import Future, wait
from typing import Generic

from worker.engine import report
from worker.engine.batcher import Batcher
from worker.engine.steps import Job, Outcome, Work
from worker.engine.waker import Waker
from worker.errors import DatabaseDown

log = logging.getLogger(__name__)

REPORT_WITHIN = 2
WAITING_TASKS = 6
RECORD_RETRY_SECONDS = 0.5


class Lane(Generic[Job, Outcome]):
    """Calls run on an event loop and are written back as they finish, whichever task began them.

    So a call that hangs holds a slot here, but no Celery thread and none of its batch.
    """

    def __init__(self, work: Work[Job, Outcome], loop: asyncio.AbstractEventLoop, waker: Waker):
        self.name = work.name
        self.last_woken_at = 0.0
        self._work, self._loop, self._waker = work, loop, waker
        self._held: dict[Job, Future[str]] = {}
        self._calls: set[asyncio.Task[None]] = set()
        self._behind = self._closed = False
        self._claiming = threading.Lock()
        self._waiting = threading.Semaphore(WAITING_TASKS)
        self._recorder: Batcher[tuple[Job, Outcome], None] = Batcher(
            f"record-{work.name}",
            self._record,
            most=work.at_once,
            linger=lambda: work.linger if self._calls else 0,
        )

    def run(self) -> str:
        """A task's body: start what is due, and wait a little to say how it went."""
        self.last_woken_at = time.time()
        try:
            started = self.start()
        except DatabaseDown:
            return "the database is unavailable; the sweeper will come back to this"
        if started and self._waiting.acquire(blocking=False):
            wait(started.values(), REPORT_WITHIN)
            self._waiting.release()
        return report.summary(
            [
                (job.ask_id, line.result() if line.done() else "waiting for a reply")
                for job, line in started.items()
            ]
        )

    def start(self) -> dict[Job, Future[str]]:
        """Claim only as much as can start at once, and start it."""
        # With the database frozen, one thread waits on it and not the whole pool.
        if not self._claiming.acquire(timeout=REPORT_WITHIN):
            return {}
        try:
            room = 0 if self._closed else self._work.at_once - len(self._held)
            self._behind = True
            if not room:
                return {}
            claimed = self._work.claim(list(self._held), room, time.time())
            self._behind = claimed.more
            started: dict[Job, Future[str]] = {job: Future() for job in claimed.jobs}
            self._held.update(started)
        finally:
            self._claiming.release()
        if started:
            self._loop.call_soon_threadsafe(self._launch, claimed.jobs)
        return started

    def wake(self) -> bool:
        """Send a wake-up if it would find something to start."""
        has_room = not self._closed and len(self._held) < self._work.at_once
        ask_ids = self._work.peek(list(self._held), time.time()) if has_room else []
        if ask_ids:
            self._waker.now(self.name, ask_ids)
        return bool(ask_ids)

    def renew(self) -> None:
        if held := list(self._held):
            self._work.renew(held, time.time())

    def close(self) -> None:
        self._closed = True

    def drain(self, until: float) -> None:
        """After `close`: wait for the calls that are out to be recorded."""
        if self._claiming.acquire(timeout=max(until - time.time(), 0)):
            self._claiming.release()
        wait(list(self._held.values()), max(until - time.time(), 0))

    def _launch(self, jobs: Sequence[Job]) -> None:
        self._calls.update(self._loop.create_task(self._call(job)) for job in jobs)

    async def _call(self, job: Job) -> None:
        try:
            outcome = await self._work.call(job)
        except Exception:
            log.exception("%s: the %s call raised", job.ask_id, self.name)
            self._release(job, "the call raised an error")
        else:
            self._recorder.submit((job, outcome))
        finally:
            self._calls.discard(asyncio.current_task())

    def _record(self, results: list[tuple[Job, Outcome]]) -> list[None]:
        lines = self._write_back(results)
        for job, _ in results:
            self._release(job, lines.get(job.ask_id, "not recorded"))
        if self._behind:
            # Straight on to the backlog: a trip through the broker would leave the slots idle.
            self.start()
        return [None] * len(results)

    def _write_back(self, results: list[tuple[Job, Outcome]]) -> dict[str, str]:
        """Outlast a database outage: a question id that is dropped means a second question."""
        warned = False
        while True:
            try:
                return self._work.record(results, time.time())
            except DatabaseDown as error:
                if not warned:
                    log.warning("%s replies wait to be recorded: %s", self.name, error)
                warned = True
                time.sleep(RECORD_RETRY_SECONDS)
            except Exception:
                if len(results) > 1:
                    return {k: v for one in results for k, v in self._write_back([one]).items()}
                log.exception("%s: its %s cannot be recorded", results[0][0].ask_id, self.name)
                return {}

    def _release(self, job: Job, line: str) -> None:
        """A job that was not recorded keeps its lease, and is taken up again when that ends."""
        self._held.pop(job).set_result(line)
