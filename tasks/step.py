"""What submit, poll, deliver and notify share: how they are sent, and what they return.

Each runs in a slot (`worker.calls`), which keeps its leases renewed while its calls are out.
"""

import sys
import time
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from celery import Task
from pydantic import TypeAdapter

from worker.asks.ask import Step
from worker.asks.changes import Change
from worker.calls import NoSlot
from worker.celery import app
from worker.errors import DatabaseDown
from worker.memory import listing
from worker.ops import lines
from worker.steps.claiming import AskClaim

Outcomes = dict[str, str]
"""A task's result: for each ask that it names, what became of it."""

LINGER = 0.06
"""Seconds for which a reply may wait, so that replies that come together share a transaction."""
NOT_RECORDED = "its call could not be recorded: see the worker's log"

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


def send(step: Step, ask_ids: Sequence[str], countdown: float = 0) -> None:
    """Like `apply_async`, but it never waits for the broker, and with no ids it sends nothing."""
    app.relay.sender.send(step, ask_ids, countdown)


def outcomes(
    step: Step, ask_ids: list[str], claims: Sequence[AskClaim], changes: Sequence[Change]
) -> Outcomes:
    now = time.time()
    found = {claim.ask_id: NOT_RECORDED for claim in claims}
    found |= {change.ask.id: lines.changed(change, now) for change in changes}
    if unclaimed := set(ask_ids) - found.keys():
        with suppress(DatabaseDown):
            for ask, reason in listing.with_reasons(app.relay.db, unclaimed, app.relay.limits, now):
                found[ask.id] = lines.not_claimed(ask, step, reason, now)
    return {ask_id: found.get(ask_id, "no such ask can be read") for ask_id in ask_ids}
