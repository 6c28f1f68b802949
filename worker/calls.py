"""The calls that one worker has out: how a task makes them, and how many tasks may at once."""

import asyncio
import logging
import time
from collections.abc import Callable, Coroutine, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import contextmanager
from threading import Condition, Lock, Thread
from typing import Any, TypeVar

import uvloop

from worker.asks.ask import Step
from worker.db.claims import Lease
from worker.errors import DatabaseDown

log = logging.getLogger(__name__)

SLOTS: dict[Step, int] = {"submit": 32, "poll": 32, "deliver": 64, "notify": 4}
"""How many tasks of each step may run at once, so that hung calls hold up no other step."""
RECORD_RETRY_SECONDS = 0.5

Claim = TypeVar("Claim", bound=Lease)
Outcome = TypeVar("Outcome")
Recorded = TypeVar("Recorded")


class NoSlot(Exception):
    """The task cannot start now. Its asks stay due, and the sweeper sends another."""


class Slot:
    """One running task's place in the worker. The sweeper renews the leases that it holds.

    A step's tasks take turns to claim, and to record. They would wait for the same rows anyway,
    and waiting in the database they would take the connections that the sweeper needs.
    """

    def __init__(self, loop: asyncio.AbstractEventLoop, claiming: Lock, recording: Lock) -> None:
        self.held: Sequence[Any] = []
        self._loop, self._claiming, self._recording = loop, claiming, recording

    def claim(self, claim: Callable[[float], list[Claim]]) -> list[Claim]:
        """`claim` is given the time."""
        with self._claiming:
            self.held = claims = claim(time.time())
        return claims

    def run(
        self,
        claims: Sequence[Claim],
        call: Callable[[Claim], Coroutine[Any, Any, Outcome]],
        record: Callable[[dict[Claim, Outcome]], list[Recorded]],
        linger: float = 0,
    ) -> list[Recorded]:
        """Make a call for each claim, all together, and record the replies as they come.

        A reply waits up to `linger` seconds for others to share its transaction. A claim that
        could not be recorded keeps its lease, and is taken up again when that runs out.
        """
        out = {asyncio.run_coroutine_threadsafe(call(each), self._loop): each for each in claims}
        recorded: list[Recorded] = []
        while out:
            wait(out, return_when=FIRST_COMPLETED)
            wait(out, linger)
            with self._recording:
                done = {out.pop(future): future for future in list(out) if future.done()}
                recorded += _write_back(record, _outcomes(done))
            self.held = list(out.values())
        return recorded


class Calls:
    """Calls run on one event loop, where each can be cut off at its deadline. A thread cannot."""

    def __init__(self) -> None:
        self._slots: dict[Step, list[Slot]] = {step: [] for step in SLOTS}
        self._turns = {step: (Lock(), Lock()) for step in SLOTS}
        self._changed = Condition()
        self._closed = False
        self._loop = uvloop.new_event_loop()
        Thread(target=self._loop.run_forever, name="calls", daemon=True).start()

    @contextmanager
    def slot(self, step: Step) -> Iterator[Slot]:
        slot = Slot(self._loop, *self._turns[step])
        with self._changed:
            if not self.has_room(step):
                raise NoSlot("the worker is stopping" if self._closed else "the worker is busy")
            self._slots[step].append(slot)
        try:
            yield slot
        finally:
            with self._changed:
                self._slots[step].remove(slot)
                self._changed.notify_all()

    def has_room(self, step: Step) -> bool:
        return not self._closed and len(self._slots[step]) < SLOTS[step]

    def held(self, step: Step) -> list[Sequence[Any]]:
        """For each running task of this step, its claims that are not yet recorded."""
        with self._changed:
            return [slot.held for slot in self._slots[step]]

    def close(self) -> None:
        """Start no more tasks. Safe to call from a signal handler."""
        self._closed = True

    def wait_until_idle(self) -> None:
        with self._changed:
            self._changed.wait_for(lambda: not any(self._slots.values()))


def _outcomes(done: dict[Claim, Future[Outcome]]) -> dict[Claim, Outcome]:
    outcomes = {}
    for claim, future in done.items():
        try:
            outcomes[claim] = future.result()
        except Exception:
            log.exception("%s: its call raised", claim.ask_id, extra={"ask_id": claim.ask_id})
    return outcomes


def _write_back(
    record: Callable[[dict[Claim, Outcome]], list[Recorded]], replies: dict[Claim, Outcome]
) -> list[Recorded]:
    """Outlast a database outage: a question id that is dropped means a second question."""
    warned = False
    while replies:
        try:
            return record(replies)
        except DatabaseDown as error:
            if not warned:
                log.warning("replies wait to be recorded: %s", error)
            warned = True
            time.sleep(RECORD_RETRY_SECONDS)
        except Exception:
            if len(replies) > 1:
                # The database does not say which row it refused.
                alone = [{claim: outcome} for claim, outcome in replies.items()]
                return [each for reply in alone for each in _write_back(record, reply)]
            (ask_id,) = (claim.ask_id for claim in replies)
            log.exception("%s: its reply cannot be recorded", ask_id, extra={"ask_id": ask_id})
            break
    return []
