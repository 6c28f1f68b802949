"""A committed change, and the next steps that it calls for."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Protocol

from askrelay.models import Attempt, DeliveryStatus
from worker.asks.ask import AskState, Step
from worker.asks.timing import LONGEST_COUNTDOWN

Countdowns = list[tuple[float, list[str]]]
"""Seconds from now, each with the ids of the asks that fall due together then."""


@dataclass(frozen=True)
class Change:
    before: AskState
    ask: AskState
    event: str | None = None
    outcome: object = None
    """What the call came to, if it was a call that brought the change about."""


@dataclass(frozen=True)
class DeliveryChange:
    ask_id: str
    attempt: Attempt
    status: DeliveryStatus
    due_at: float | None


class Tried(Protocol):
    """A webhook, or a message to the owner, after a try."""

    @property
    def ask_id(self) -> str: ...

    @property
    def due_at(self) -> float | None: ...


def with_webhooks(changes: Iterable[Change]) -> list[str]:
    return [each.ask.id for each in changes if each.event and each.ask.fields.callback_url]


def countdowns(changes: Iterable[Change], step: Step, now: float) -> Countdowns:
    """When the asks that these changes have scheduled for `step` are due."""
    scheduled = (each.ask for each in changes if each.ask.due_at != each.before.due_at)
    waiting = (ask for ask in scheduled if ask.next_step == step and ask.claimed_at is None)
    return _grouped(((ask.id, ask.due_at) for ask in waiting), now)


def retries(changes: Iterable[Tried], now: float) -> Countdowns:
    return _grouped(((each.ask_id, each.due_at) for each in changes), now)


def _grouped(due: Iterable[tuple[str, float | None]], now: float) -> Countdowns:
    groups = defaultdict(list)
    for ask_id, due_at in due:
        if due_at is not None and due_at - now <= LONGEST_COUNTDOWN:
            groups[max(due_at - now, 0)].append(ask_id)
    return list(groups.items())
