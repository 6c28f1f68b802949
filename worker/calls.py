"""The calls that one worker has out: how a task makes them, and how many tasks may at once."""

import asyncio
import logging
from collections.abc import Callable, Coroutine, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import ExitStack, contextmanager
from threading import Condition, Lock, Thread
from typing import Any, TypeVar

import uvloop

from worker.asks.ask import Step
from worker.db.claims import Claim

log = logging.getLogger(__name__)

SLOTS: dict[Step, int] = {"submit": 32, "poll": 32, "deliver": 64, "notify": 4}
"""How many tasks of each step may run at once, so that hung calls hold up no other step."""

Claimed = TypeVar("Claimed", bound=Claim)
Outcome = TypeVar("Outcome")


class NoSlot(Exception):
    """The task cannot start now. Its asks stay due, and the sweeper sends another."""


class Slot:
    """One running task's place in the worker. The sweeper renews the leases that it holds.

    A step's tasks take turns to claim, or waiting for the same rows they would take the connections
    that the sweeper needs. They take other turns to record, so that no reply waits behind claims.
    """

    def __init__(self, loop: asyncio.AbstractEventLoop, recording: Lock) -> None:
        self.held: Sequence[Any] = []
        self.turn_to_claim = ExitStack()
        self._loop, self._recording = loop, recording

    def as_they_come(
        self,
        claims: Sequence[Claimed],
        call: Callable[[Claimed], Coroutine[Any, Any, Outcome]],
        linger: float = 0,
    ) -> Iterator[dict[Claimed, Outcome]]:
        """Make a call for each claim, all together, and yield the replies as they come.

        A reply waits up to `linger` seconds for others to share its transaction.
        """
        out = {asyncio.run_coroutine_threadsafe(call(each), self._loop): each for each in claims}
        while out:
            self.held = list(out.values())
            self.turn_to_claim.close()
            wait(out, return_when=FIRST_COMPLETED)
            wait(out, linger)
            with self._recording:
                if replies := _replies({out.pop(it): it for it in list(out) if it.done()}):
                    yield replies


class Calls:
    """Calls run on one event loop, where each can be cut off at its deadline. A thread cannot."""

    def __init__(self) -> None:
        self._slots: dict[Step, list[Slot]] = {step: [] for step in SLOTS}
        self._claiming = {step: Lock() for step in SLOTS}
        self._recording = {step: Lock() for step in SLOTS}
        self._changed = Condition()
        self._closed = False
        self._loop = uvloop.new_event_loop()
        Thread(target=self._loop.run_forever, name="calls", daemon=True).start()

    @contextmanager
    def slot(self, step: Step) -> Iterator[Slot]:
        slot = Slot(self._loop, self._recording[step])
        with self._changed:
            if not self.has_room(step):
                raise NoSlot("the worker is stopping" if self._closed else "the worker is busy")
            self._slots[step].append(slot)
        try:
            with slot.turn_to_claim as turn:
                turn.enter_context(self._claiming[step])
                if self._closed:
                    raise NoSlot("the worker is stopping")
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


def _replies(done: dict[Claimed, Future[Outcome]]) -> dict[Claimed, Outcome]:
    """A call that raised is made again when its lease runs out."""
    replies = {}
    for claim, future in done.items():
        try:
            replies[claim] = future.result()
        except Exception:
            log.exception("%s: its call raised", claim.ask_id, extra={"ask_id": claim.ask_id})
    return replies
