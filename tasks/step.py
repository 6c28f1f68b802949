"""What submit, poll, deliver and notify share: how they start, and what they return.

Each runs in a slot (`worker.calls`), which keeps its leases renewed while its calls are out.
"""

import sys
import time
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from celery import Task
from pydantic import TypeAdapter

from worker.asks.changes import Change
from worker.calls import NoSlot
from worker.celery import app
from worker.errors import DatabaseDown
from worker.history import listing
from worker.ops import lines

Outcomes = dict[str, str]
"""A task's result: for each ask, what became of it."""

LINGER = 0.06
"""Seconds for which a reply may wait, so that replies that come together share a transaction."""

_IDS = TypeAdapter(list[str], config={"hide_input_in_errors": True})


class StepTask(Task):  # type: ignore[type-arg]
    Request = "worker.broker.consumer:StepRequest"
    resultrepr_maxsize = sys.maxsize

    def __call__(self, ask_ids: list[str]) -> Any:
        _IDS.validate_python(ask_ids)
        try:
            return self.run(ask_ids) if ask_ids else {}
        except (NoSlot, DatabaseDown) as reason:
            return dict.fromkeys(ask_ids, f"left to the sweeper: {reason}")


def outcomes(ask_ids: list[str], changes: Sequence[Change]) -> Outcomes:
    """A line for each ask that was named, and for any other that shares a question with one."""
    now, found = time.time(), dict.fromkeys(ask_ids, "no such ask can be read")
    changed = {change.ask.id: lines.changed(change, now) for change in changes}
    if others := found.keys() - changed.keys():
        with suppress(DatabaseDown):
            for ask, wait in listing.with_reasons(app.relay.db, others, app.relay.limits):
                found[ask.id] = lines.unchanged(ask, wait, now)
    return found | changed
