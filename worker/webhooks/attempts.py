"""Webhooks: how many a worker has out at once, and what follows an attempt."""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from http import HTTPStatus
from typing import Protocol, TypeVar

from askrelay.models import Attempt, DeliveryStatus
from worker.asks.outcomes import Sent
from worker.asks.timing import JITTER, MAX_RETRY_AFTER

# A task holds a thread until its slowest call ends. These keep one hung receiver, or one caller
# with many, from holding the threads that everybody's webhooks need.
CALLS_PER_RECEIVER = 32
TASKS_PER_RECEIVER = 4
TASKS_PER_CALLER = 12
"""Past either number of tasks, a caller starts calls only to receivers that it has none out to."""
MOST_TASKS_PER_CALLER = 30
MOST_CALLS_PER_CALLER = 512


@dataclass(frozen=True)
class DeliveryChange:
    ask_id: str
    attempt: Attempt
    status: DeliveryStatus
    due_at: float | None


class Addressed(Protocol):
    @property
    def receiver(self) -> str: ...

    @property
    def caller(self) -> int: ...


Due = TypeVar("Due", bound=Addressed)


class Capacity:
    """What one more task may take on, given the calls that each of the others has out.

    A route is a caller with one of its receivers. Two callers' receivers may share a host.
    """

    def __init__(self, tasks: Collection[Collection[Addressed]]) -> None:
        self._on_route = Counter((call.caller, call.receiver) for calls in tasks for call in calls)
        self._of_caller = Counter(call.caller for calls in tasks for call in calls)
        by_receiver = Counter(name for calls in tasks for name in {c.receiver for c in calls})
        by_caller = Counter(number for calls in tasks for number in {c.caller for c in calls})
        self.full_routes = {
            (caller, receiver)
            for (caller, receiver), calls in self._on_route.items()
            if calls >= CALLS_PER_RECEIVER
            or by_receiver[receiver] >= TASKS_PER_RECEIVER
            or by_caller[caller] >= TASKS_PER_CALLER
        }
        self.full_callers = {
            caller
            for caller, calls in self._of_caller.items()
            if calls >= MOST_CALLS_PER_CALLER or by_caller[caller] >= MOST_TASKS_PER_CALLER
        }

    @property
    def turns_away(self) -> bool:
        return bool(self.full_routes or self.full_callers)

    def fit(self, due: Iterable[Due]) -> list[Due]:
        """Those of the due deliveries that there is room for, taken in order."""
        on_route, of_caller, taken = self._on_route.copy(), self._of_caller.copy(), []
        for each in due:
            caller, route = each.caller, (each.caller, each.receiver)
            if route in self.full_routes or caller in self.full_callers:
                continue
            if on_route[route] < CALLS_PER_RECEIVER and of_caller[caller] < MOST_CALLS_PER_CALLER:
                on_route[route] += 1
                of_caller[caller] += 1
                taken.append(each)
        return taken


def after_attempt(
    sent: Sent, tries: int, schedule: Sequence[float], now: float, chance: float
) -> tuple[DeliveryStatus, float | None]:
    """The delivery's status after its `tries`-th attempt, and when the next one is due.

    `chance`, in [0, 1), picks the jitter. `Retry-After` can lengthen a wait but not shorten it.
    """
    status_code = sent.attempt.status_code or 0
    if 200 <= status_code < 300:
        return "delivered", None
    if status_code == HTTPStatus.GONE or tries > len(schedule):
        return "failed", None
    wait = max(schedule[tries - 1], min(sent.retry_after or 0, MAX_RETRY_AFTER))
    return "pending", now + wait * (1 + JITTER * chance)
