"""Sending the tasks for asks' next steps. A message holds only ids, so losing one loses nothing."""

import logging
import queue
import threading
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import Any

from celery import Celery, current_task
from kombu import Connection

from worker.asks.ask import Step
from worker.broker.transports import STEP_PRIORITY
from worker.broker.usable import cause_of

log = logging.getLogger(__name__)

IDS_PER_TASK = 50
TIMER_SLACK = 0.005
"""Celery's timer can fire a moment early, and its task would then find nothing due."""


def in_tasks(ask_ids: Sequence[str]) -> list[list[str]]:
    return [list(ask_ids[at : at + IDS_PER_TASK]) for at in range(0, len(ask_ids), IDS_PER_TASK)]


class Sender:
    """Publishes from a thread of its own, so that a frozen broker holds up no request or task."""

    def __init__(self, app: Celery) -> None:
        self.failing = False
        """The broker did not take the last message."""
        self._app = app
        self._connection: Connection | None = None
        self._unsent: queue.SimpleQueue[dict[str, Any]] = queue.SimpleQueue()
        threading.Thread(target=self._run, name="sender", daemon=True).start()

    def send(self, step: Step, ask_ids: Sequence[str], countdown: float = 0) -> None:
        """Send `askrelay.<step>` for these asks, as a child of the task that is running."""
        options: dict[str, Any] = {}
        if countdown:
            options["eta"] = datetime.now(UTC) + timedelta(seconds=countdown + TIMER_SLACK)
        if current_task:
            options["parent_id"] = current_task.request.id
            options["root_id"] = current_task.request.root_id
        for ids in in_tasks(ask_ids):
            self._unsent.put({"name": f"askrelay.{step}", "args": [ids], **options})

    def probe(self) -> None:
        """Send a task with nothing to do, to learn whether messages get through."""
        self._unsent.put({"name": "askrelay.poll", "args": [[]]})

    def _run(self) -> None:
        while True:
            message = self._unsent.get()
            try:
                self._connection = self._connection or self._app.connection_for_write()
                self._app.send_task(
                    **message,
                    connection=self._connection,
                    priority=STEP_PRIORITY,
                    ignore_result=True,
                    retry=False,
                )
            except Exception as error:
                self._give_up(error)
            else:
                self.failing = False

    def _give_up(self, error: Exception) -> None:
        if not self.failing:
            cause = cause_of(error)
            log.warning("the broker took no message (%s); the sweeper will find the work", cause)
        self.failing = True
        # Each message that is waiting would time out in its turn, and more would pile up.
        while not self._unsent.empty():
            self._unsent.get()
        connection, self._connection = self._connection, None
        if connection:
            with suppress(Exception):
                connection.collect()
