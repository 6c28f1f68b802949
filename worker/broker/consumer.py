"""Receiving messages. Whatever a Celery client sends, the worker goes on and the log names it."""

import logging
import re
import time
from collections.abc import Callable, Mapping
from typing import Any

from celery.worker.consumer import Consumer
from celery.worker.request import Request
from celery.worker.state import maybe_shutdown

from worker.asks.votes import clean
from worker.broker.usable import cause_of, check_usable

log = logging.getLogger(__name__)

RETRY_SECONDS = 1

_HEADERS: dict[str, type] = {
    "task": str,
    "eta": str,
    "expires": str,
    "retries": int,
    "parent_id": str,
    "root_id": str,
}
"""The headers that we use, with their types. Celery trusts the sender with these and many more."""
_NOT_IN_A_PATH = re.compile(r"[/\x00-\x1f\x7f-\x9f]")


def ask_id_for(task_id: str) -> str:
    """The id of the ask that an `askrelay.ask` message makes. It must fit in a URL's path."""
    return "ask_" + _NOT_IN_A_PATH.sub(lambda found: f"~{ord(found[0]):02x}", clean(task_id)[:200])


def log_dropped(headers: Mapping[str, object], why: str) -> None:
    """Celery's own log line would show the whole message, prompt and all."""
    task, task_id = (str(headers.get(name))[:200] for name in ("task", "id"))
    log.error("a message was dropped: %s[%s]: %s", task, task_id, why)


class GuardedConsumer(Consumer):
    strategies: dict[str, Any]
    connection_errors: tuple[type[Exception], ...]
    channel_errors: tuple[type[Exception], ...]

    def ensure_connected(self, conn: Any) -> Any:
        """Wait for a usable broker, and give each reason once. Celery would log every attempt."""
        said = set()
        while True:
            try:
                check_usable(conn)
                return conn.ensure_connection(max_retries=0)
            except Exception as error:
                if (cause := cause_of(error)) not in said:
                    log.error("Redis at %s cannot be used: %s; waiting for it", conn.host, cause)
                said.add(cause)
            time.sleep(RETRY_SECONDS)
            maybe_shutdown()

    def on_connection_error_before_connected(self, exc: Exception) -> None:
        log.warning("the connection to the broker failed as it was being set up: %s", cause_of(exc))
        time.sleep(RETRY_SECONDS)

    def update_strategies(self) -> None:
        """Leave out Celery's own tasks, such as `celery.starmap`, which can run ours inline."""
        super().update_strategies()
        for name in [name for name in self.strategies if not name.startswith("askrelay.")]:
            del self.strategies[name]

    def create_task_handler(self, *args: Any, **kwargs: Any) -> Callable[[Any], None]:
        handle = super().create_task_handler(*args, **kwargs)

        def guarded(message: Any) -> None:
            try:
                handle(message)
            except (*self.connection_errors, *self.channel_errors):
                raise
            except Exception as error:
                _drop(message, f"Celery cannot handle it ({type(error).__name__})")

        return guarded

    def on_unknown_task(self, body: Any, message: Any, exc: Any) -> None:
        _drop(message, 'there is no such task: send "askrelay.ask"')

    def on_unknown_message(self, body: Any, message: Any) -> None:
        _drop(message, "it is not a task")

    def on_invalid_task(self, body: Any, message: Any, exc: Any) -> None:
        _drop(message, f"it is not a valid task in JSON ({type(exc).__name__})")

    def on_decode_error(self, message: Any, exc: Any) -> None:
        _drop(message, "its body cannot be decoded")


def _drop(message: Any, why: str) -> None:
    # In Celery's first protocol there are no headers, and the task's id is the correlation id.
    log_dropped({"id": message.properties.get("correlation_id"), **message.headers}, why)
    if not message.acknowledged:
        message.ack()


class CheckedRequest(Request):
    """Keeps only the headers that we use, and makes text of whatever was given as the id."""

    def __init__(self, message: Any, *, headers: dict[str, Any], **options: Any) -> None:
        kept = {k: headers[k] for k, kind in _HEADERS.items() if isinstance(headers.get(k), kind)}
        # JSON has turned a tuple into a list. This gives back what the sender's `str(id)` is.
        given = headers["id"]
        kept["id"] = str(tuple(given) if isinstance(given, list) else given)
        super().__init__(message, headers=kept, **options)

    def show_as(self, args: object) -> None:
        """Set the arguments that Flower and the logs show, whole and whatever the sender chose."""
        self._argsrepr, self._kwargsrepr = repr(args), "{}"
        self.request_dict.update(argsrepr=self._argsrepr, kwargsrepr=self._kwargsrepr)

    def info(self, safe: bool = False) -> Any:
        return super().info(safe=True)


class StepRequest(CheckedRequest):
    """Acknowledged on arrival, since the database holds the work.

    A countdown that is held unacknowledged would be sent again at every visibility timeout.
    """

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.show_as(self.args)
        self.acknowledge()


class RedactedRequest(CheckedRequest):
    """For `askrelay.ask`: shows the ask's id in place of its prompt."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.show_as([ask_id_for(self.id)])

    def reject(self, requeue: bool = False) -> None:
        # Celery drops a message whose retry it could not publish, and this is the only copy.
        super().reject(requeue=self.time_start is not None)
