"""Asks that arrive as Celery messages, whose sender hears nothing back but the callback."""

import re
import time
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from pydantic import ValidationError

from askrelay.models import AskFields, Reason
from askrelay.request import AskRequest, Problem, problems
from worker.errors import Invalid, Refusal
from worker.relay import Relay
from worker.rules import lifecycle
from worker.rules.votes import clean
from worker.store import intake
from worker.store.callers import KEYLESS
from worker.store.intake import Order

_NOT_IN_A_PATH = re.compile(r"[/\x00-\x1f\x7f-\x9f]")


def receive(relay: Relay, task_id: str, args: Sequence[object], given: dict[str, Any]) -> str:
    """Store the message as an ask, a failed one if need be, and say what became of it."""
    ask_id = f"ask_{_NOT_IN_A_PATH.sub(_escaped, clean(task_id)[:200])}"
    try:
        order = Order([_validated(args, given)], ask_id=ask_id)
        (accepted,) = relay.enqueue(KEYLESS, order).result()
    except Refusal as refusal:
        now = time.time()
        ask = lifecycle.accepted(ask_id, _salvaged(relay, given), now)
        reason = Reason(code=refusal.code, message=str(refusal))
        relay.follow_up(
            intake.store_failed(relay.db, KEYLESS, relay.default_agent, ask, reason, now)
        )
        return f"{ask_id}: failed: {refusal.code}"
    return f"{ask_id}: queued" if accepted.new else f"a repeat of {accepted.ask.id}"


def _escaped(match: re.Match[str]) -> str:
    return f"~{ord(match[0]):02x}"


def _validated(args: Sequence[object], given: dict[str, Any]) -> AskRequest:
    if args:
        raise Invalid.of([Problem(field="args", message="must be empty: send the ask as kwargs")])
    try:
        return AskRequest.model_validate(given)
    except ValidationError as error:
        raise Invalid.of(problems(error)) from None


def _salvaged(relay: Relay, given: dict[str, Any]) -> AskFields:
    """The fields that are valid, so that the sender still gets its callback and its fallback.

    The idempotency key is left out, to keep it free for the corrected ask.
    """
    kept: dict[str, Any] = {"prompt": "(no valid prompt)"}
    for name in AskRequest.model_fields:
        with suppress(ValidationError):
            trial = kept | {name: given.get(name)}
            if not relay.callback_refusal(AskRequest.model_validate(trial)):
                kept = trial
    return AskRequest.model_validate(kept | {"idempotency_key": None})
