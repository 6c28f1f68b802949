"""Tasks for your own Celery app, whose result is the settled ask. They only speak HTTP.

`ask` is not `askrelay.ask`, which runs in the relay's worker and ends once the ask is stored.
"""

import logging
import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from celery import Task, shared_task
from celery.backends.base import BaseKeyValueStoreBackend
from celery.exceptions import Reject
from celery.states import SUCCESS
from celery.utils.saferepr import saferepr

from askrelay import Ask, AskRelayError, Client, Conflict, InvalidRequest, TooMany, Unavailable
from askrelay.operations import SETTLES_WITHIN

SHORTEST_PAUSE, LONGEST_PAUSE = 0.5, 15
REPLY_TIMEOUT = 10
NOT_A_PROMPT = (
    "the task takes a prompt and its options, or a dict of fields. In a chain, ask.s(...) gets"
    " the previous task's result as its prompt: use ask.si(...) to ignore that result"
)

log = logging.getLogger(__name__)


class RemoteAskTask(Task):  # type: ignore[type-arg]
    max_retries = None
    acks_late = reject_on_worker_lost = True

    def apply_async(self, args: Any = None, kwargs: Any = None, *rest: Any, **options: Any) -> Any:
        """Celery copies a task's arguments into its events and logs, and so into Flower."""
        shown_args = tuple(map(_without_headers, args or ()))
        options.setdefault("argsrepr", saferepr(shown_args, maxlen=1024))
        options.setdefault("kwargsrepr", saferepr(_without_headers(kwargs or {}), maxlen=1024))
        return super().apply_async(args, kwargs, *rest, **options)


@shared_task(name="askrelay.celery.ask", base=RemoteAskTask, bind=True)
def ask(task: "Task[Any, Any]", /, *args: Any, ask_id: str | None = None, **fields: Any) -> Any:
    """`ask.s(prompt, options, **fields)` yields the settled ask as a dict."""
    return _settled(task, ask_id, lambda relay: _store(relay, args, fields, task.request.id))


@shared_task(name="askrelay.celery.runoff", base=RemoteAskTask, bind=True)
def runoff(
    task: "Task[Any, Any]", first: Any, /, *, ask_id: str | None = None, **fields: Any
) -> Any:
    """`ask.s(...) | runoff.s(**fields)` yields the settled runoff, or that ask if it needs none."""
    first_id = first.get("id") if isinstance(first, Mapping) else first
    if not isinstance(first_id, str):
        raise InvalidRequest("the task takes a settled text ask, or its id")

    def store(relay: Client) -> Ask:
        first = relay.get(first_id)
        if first.status == "cancelled" or (first.latest and first.latest.by == "owner"):
            return first
        try:
            return relay.runoff(first_id, **fields)
        except Conflict as error:
            if error.code != "NOTHING_TO_VOTE_ON":
                raise
            return first

    return _settled(task, ask_id, store)


def _settled(task: "Task[Any, Any]", ask_id: str | None, store: Callable[[Client], Ask]) -> Any:
    """Each run looks once. Until the ask settles it retries, so no worker waits."""
    # With no broker, a retry would run at once, and one level deeper each time.
    in_place = task.request.called_directly or task.request.is_eager
    seen = None
    with Client(timeout=REPLY_TIMEOUT, retry_for=0) as relay:
        try:
            seen = relay.get(ask_id) if ask_id else store(relay)
            ask_id = seen.id
            if in_place:
                return relay.wait(seen).model_dump(mode="json")
            if seen.settled:
                return _first_result(task) or seen.model_dump(mode="json")
        except AskRelayError as error:
            if in_place or not _may_pass(error, ask_id):
                raise
            log.warning("%s; trying again", error)
    try:
        kwargs = {**(task.request.kwargs or {}), "ask_id": ask_id}
        raise task.retry(kwargs=kwargs, countdown=_pause(task, seen))
    except Reject as unsent:
        # Celery drops a task whose retry it could not publish.
        raise Reject(unsent, requeue=True) from None


def _first_result(task: "Task[Any, Any]") -> Any:
    """What this task yielded before it was delivered again, if anything.

    In older Celery, a chord on Redis counts distinct results, so a revised one would count twice.
    """
    if not task.request.id or not isinstance(task.backend, BaseKeyValueStoreBackend):
        return None
    stored = task.backend.get_task_meta(task.request.id)
    return stored["result"] if stored["status"] == SUCCESS else None


def _store(relay: Client, args: Sequence[Any], fields: dict[str, Any], task_id: str | None) -> Ask:
    """A task keeps its id through retries and redeliveries, so that id makes it ask once."""
    if args and isinstance(args[0], Mapping):
        args, fields = args[1:], {**args[0], **fields}
    given = dict(zip(("prompt", "options"), args, strict=False))
    misplaced = isinstance(given.get("options"), str) or given.keys() & fields.keys()
    if len(args) > 2 or misplaced or "prompt" not in given | fields:
        raise InvalidRequest(NOT_A_PROMPT)
    given |= fields
    if task_id and given.get("idempotency_key") is None:
        given["idempotency_key"] = f"celery:{task_id}"
    return relay.ask(**given)


def _may_pass(error: AskRelayError, ask_id: str | None) -> bool:
    """Once the URL has worked, a reply that is not a relay's is a proxy's, during an outage."""
    if isinstance(error, Unavailable | TooMany):
        return True
    return ask_id is not None and type(error) is AskRelayError


def _pause(task: "Task[Any, Any]", seen: Ask | None) -> float:
    # Redis delivers a message again if its countdown outlasts the visibility timeout.
    visible_after = task.app.conf.broker_transport_options.get("visibility_timeout", 3600)
    pause = float(min(1 + task.request.retries, LONGEST_PAUSE, visible_after / 2))
    if seen and seen.decide_within_seconds:
        left = seen.created_at.timestamp() + seen.decide_within_seconds - time.time()
        if left > -SETTLES_WITHIN:
            return min(pause, max(left, 0) + SHORTEST_PAUSE)
    return pause


def _without_headers(given: object) -> object:
    if not isinstance(given, Mapping):
        return given
    return {name: value for name, value in given.items() if name != "callback_headers"}
