"""Wake-up calls: Celery messages that say "look now", and hold nothing that could be lost."""

import logging
import threading
import time
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice

from celery import Celery
from kombu import Connection

from worker.rules.state import Step

log = logging.getLogger(__name__)

HORIZON = 600
"""A longer wait gets no countdown. It stays in the database until the sweeper finds it due."""
GAP = 0.1
"""Wake-ups for one task that come closer together than this share a message."""
MAX_IDS = 50
_TIMER_SLACK = 0.005


@dataclass
class _Message:
    send_at: float
    ask_ids: list[str] = field(default_factory=list)


class Waker:
    """Publishes from a thread of its own, so that a slow or dead broker holds nobody up."""

    def __init__(self, app: Celery) -> None:
        self._app = app
        self._connection: Connection | None = None
        self._pending: dict[tuple[Step, float | None], _Message] = {}
        self._last_sent: dict[Step, float] = {}
        self._changed = threading.Condition()
        self._failing = False
        threading.Thread(target=self._run, name="waker", daemon=True).start()

    def now(self, step: Step, ask_ids: Iterable[str]) -> None:
        self._add(step, None, self._last_sent.get(step, 0) + GAP, ask_ids)

    def later(self, step: Step, ask_id: str, due_at: float, countdown: float) -> None:
        """The message leaves `countdown` before it is due, with all the asks due at that time."""
        if min(countdown, due_at - time.time()) <= HORIZON:
            self._add(step, due_at, due_at - countdown, [ask_id])

    def _add(self, step: Step, due_at: float | None, send_at: float, ids: Iterable[str]) -> None:
        with self._changed:
            if (step, due_at) not in self._pending:
                self._pending[step, due_at] = _Message(send_at)
                self._changed.notify()
            named = self._pending[step, due_at].ask_ids
            named += islice((each for each in ids if each not in named), MAX_IDS - len(named))

    def _run(self) -> None:
        while True:
            try:
                for (step, due_at), message in self._take_ready().items():
                    self._publish(step, due_at, message.ask_ids)
            except Exception as error:
                self._drop_connection(error)
            else:
                self._failing = False

    def _take_ready(self) -> dict[tuple[Step, float | None], _Message]:
        with self._changed:
            while True:
                now = time.time()
                if ready := [key for key, each in self._pending.items() if each.send_at <= now]:
                    self._last_sent |= {step: now for step, due_at in ready if due_at is None}
                    return {key: self._pending.pop(key) for key in ready}
                first = min((each.send_at for each in self._pending.values()), default=None)
                self._changed.wait(first and first - now)

    def _publish(self, step: Step, due_at: float | None, ask_ids: list[str]) -> None:
        self._connection = self._connection or self._app.connection_for_write()
        self._app.send_task(
            f"askrelay.{step}",
            args=[ask_ids],
            countdown=due_at and max(due_at - time.time(), 0) + _TIMER_SLACK,
            connection=self._connection,
            ignore_result=True,
            retry=False,
        )

    def _drop_connection(self, error: Exception) -> None:
        if not self._failing:
            log.warning("the broker took no wake-up (%s); the sweeper will find the work", error)
        self._failing = True
        connection, self._connection = self._connection, None
        if connection:
            with suppress(Exception):
                connection.collect()
