"""A committed change, and the next steps that it calls for."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Protocol, Self

from askrelay.models import EventType
from worker.asks.ask import AskState
from worker.asks.lifecycle import event_between
from worker.asks.question import QuestionState
from worker.asks.timing import LONGEST_COUNTDOWN

Countdowns = list[tuple[float, list[str]]]
"""Seconds from now, each with the ids of the asks that fall due together then."""


@dataclass(frozen=True)
class Change:
    before: AskState
    ask: AskState
    event: EventType | None = None
    outcome: object = None
    """What the call came to, if it was a call that brought the change about."""

    @classmethod
    def of(cls, before: AskState, ask: AskState, outcome: object) -> Self:
        event = event_between(before, ask)
        return cls(
            before, replace(ask, sequence=ask.sequence + 1) if event else ask, event, outcome
        )

    @property
    def turns_to_the_owner(self) -> bool:
        return self.ask.state == "with_owner" != self.before.state

    @property
    def opens_to_the_team(self) -> bool:
        ask = self.ask
        just_opened = self.before.state == "queued" and ask.state == "open"
        return just_opened and not ask.question.polled and not ask.reused_from

    @property
    def frees_capacity(self) -> bool:
        """Its question has stopped counting against a limit, or has left the window."""
        was, now = self.before.question, self.ask.question
        moved_on = was.polled and was.state in ("posting", "open") and now.state != was.state
        return moved_on or bool(was.slot_until and not now.slot_until)


class Tried(Protocol):
    """A webhook or a message, after a try."""

    @property
    def ask_id(self) -> str: ...

    @property
    def due_at(self) -> float | None: ...


def countdowns(changes: Iterable[Change], state: QuestionState, now: float) -> Countdowns:
    """For the questions in this state that have a new due time. Each is named by one ask."""
    named: dict[int, tuple[str, float | None]] = {}
    for each in sorted(changes, key=lambda each: each.ask.settled):
        was, question = each.before.question, each.ask.question
        is_new = was.leased_until or was.due_at != question.due_at
        if is_new and question.state == state and not question.leased_until:
            named.setdefault(question.number, (each.ask.id, question.due_at))
    return _grouped(named.values(), now)


def retries(changes: Iterable[Tried], now: float) -> Countdowns:
    return _grouped(((each.ask_id, each.due_at) for each in changes), now)


def _grouped(due: Iterable[tuple[str, float | None]], now: float) -> Countdowns:
    groups = defaultdict(list)
    for ask_id, due_at in due:
        if due_at is not None and due_at - now <= LONGEST_COUNTDOWN:
            groups[max(due_at - now, 0)].append(ask_id)
    return list(groups.items())
