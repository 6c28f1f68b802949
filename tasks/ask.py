import logging
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from typing import Any
from urllib.parse import urlsplit

from celery import Task
from pydantic import ValidationError

from askrelay.models import AskFields, Reason
from askrelay.request import AskRequest, Problem, problems
from tasks.step import Outcomes
from worker.asks.timing import LONGEST_COUNTDOWN
from worker.broker.consumer import ask_id_for
from worker.callers.keys import KEYLESS
from worker.celery import app
from worker.errors import DatabaseDown, Invalid, Refusal, SetupError
from worker.ops import lines
from worker.steps.intake import NewAsks
from worker.webhooks.addresses import is_loopback

log = logging.getLogger(__name__)

RETRY_SECONDS = 2
MOST_RETRIES = 3
NOT_STORED = Reason(code="SERVER_ERROR", message="storing it raised an error: see the worker's log")
NO_CHAINS = (
    "cannot follow askrelay.ask, which ends when the ask is stored and long before its verdict:"
    " use `from askrelay.celery import ask`, a task for your own app that yields the settled ask"
)

_storing = threading.Lock()
"""These all wait for one caller's row, and a burst of them must not take every connection."""


class AskTask(Task):  # type: ignore[type-arg]
    Request = "worker.broker.consumer:RedactedRequest"

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        # With Celery's own `__call__`, a keyword named "self" fails before we can refuse it.
        return self.run(*args, **kwargs)


@app.task(name="askrelay.ask", base=AskTask, acks_late=True, max_retries=None)
def ask(*args: object, **fields: Any) -> Outcomes:
    """Store an ask sent with `send_task`. Until then this message is its only copy.

    As for every way in, `Relay.enqueue` sends the submit once the ask is committed.
    """
    ask_id = ask_id_for(str(ask.request.id))
    try:
        with _storing:
            outcome = _store(ask_id, args, fields)
    except DatabaseDown as error:
        raise ask.retry(exc=error, countdown=RETRY_SECONDS) from None
    except Exception as error:
        log.exception("%s: not stored yet", ask_id)
        countdown = min(RETRY_SECONDS * 2**ask.request.retries, LONGEST_COUNTDOWN)
        raise ask.retry(exc=error, countdown=countdown) from None
    # Celery would start these as soon as we return.
    ask.request.chain = ask.request.callbacks = None
    return {ask_id: outcome}


def _store(ask_id: str, args: Sequence[object], fields: dict[str, Any]) -> str:
    """The sender hears nothing back but the webhook, so even a refused ask is stored, as failed."""
    try:
        new = NewAsks([_validated(args, fields)], ask_id=ask_id, local=_broker_is_local())
        (accepted,) = app.relay.enqueue(KEYLESS, new)
    except Refusal as refusal:
        return _store_failed(ask_id, fields, Reason(code=refusal.code, message=str(refusal)))
    except Exception as error:
        if isinstance(error, SetupError) or ask.request.retries < MOST_RETRIES:
            raise
        return _store_failed(ask_id, fields, NOT_STORED)
    if not accepted.new:
        return _repeat(ask_id, of=accepted.ask.id)
    return lines.standing(accepted.ask, time.time())


def _store_failed(ask_id: str, fields: dict[str, Any], reason: Reason) -> str:
    if not app.relay.store_failed(ask_id, _valid_fields(fields), reason, _broker_is_local()):
        return _repeat(ask_id, of=ask_id)
    log.warning("%s: refused: %s", ask_id, reason.message, extra={"ask_id": ask_id})
    return f"refused, and stored as failed: {reason.message}"


def _broker_is_local() -> bool:
    """A message does not say where it came from, so it counts as from where its broker is."""
    return is_loopback(urlsplit(app.relay.settings.redis_url or "").hostname or "localhost")


def _repeat(ask_id: str, of: str) -> str:
    log.info("%s: a repeat of %s", ask_id, of, extra={"ask_id": of})
    return f"a repeat of {of}"


def _validated(args: Sequence[object], fields: dict[str, Any]) -> AskRequest:
    request = ask.request
    followers = {"chain": request.chain, "link": request.callbacks, "chord": request.chord}
    if given := [kind for kind, tasks in followers.items() if tasks]:
        raise Invalid.of([Problem(field=given[0], message=NO_CHAINS)])
    if args:
        raise Invalid.of([Problem(field="args", message="must be empty: send the ask as kwargs")])
    try:
        return AskRequest.model_validate(fields)
    except ValidationError as error:
        raise Invalid.of(problems(error)) from None


def _valid_fields(given: dict[str, Any]) -> AskFields:
    """As much of a refused ask as is valid, so that its sender gets its webhook and its fallback.

    The idempotency key is left out, to keep it free for the corrected ask. Nor is the owner asked.
    """
    kept: dict[str, Any] = {"prompt": "(no valid prompt)"}
    for name in AskRequest.model_fields:
        with suppress(ValidationError):
            trial = kept | {name: given.get(name)}
            if not app.relay.callback_refusal(AskRequest.model_validate(trial), _broker_is_local()):
                kept = trial
    left_out = dict.fromkeys(["idempotency_key", "ask_owner_seconds", "owner_role"])
    return AskRequest.model_validate(kept | left_out)
