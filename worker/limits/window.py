"""The window: an agent id has only a few undecided questions out at a time.

Volunteers see one page of questions, unanswered ones first. Among many unanswered questions, each
leaves that page at its first vote and none reaches a verdict.
"""

import math
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from worker.asks.question import Question

DEFAULT_SIZE = 7
LONE_SLOTS = 5
"""Places that only lone questions can take, beyond those that urgent ones can."""
NEAR = 3600
"""A deadline makes a question urgent in its last hour. Until then it buys nothing."""


class Entry(NamedTuple):
    """What the line and the window need to know of a question."""

    number: int
    caller: int
    decide_by: float | None = None
    turn: int | None = None
    due_at: float | None = None
    started_at: float | None = None
    failed_submits: int = 0
    uncertain_submits: int = 0
    received: int = 0
    place_until: float | None = None
    read_at: float | None = None
    seen_at: float | None = None

    @classmethod
    def of(cls, question: Question) -> "Entry":
        return cls(*(getattr(question, name) for name in cls._fields))


def urgency(decide_by: float | None, now: float) -> float:
    """The deadline if it is near, else infinity: the lower, the more urgent."""
    return decide_by if decide_by is not None and decide_by <= now + NEAR else math.inf


@dataclass(frozen=True)
class Window:
    size: int
    """Zero if the window is off."""
    places: Sequence[Entry]
    """The questions that are being posted, or are out and undecided."""
    now: float

    def has_place(self, ticket: Entry) -> bool:
        """A question does not wait for less urgent ones, nor a lone one for any, up to a ceiling.

        The ceiling is on unanswered questions: late responses can give many their place back.
        """
        if not self.size:
            return True
        if self._is_lone(ticket):
            return self._unanswered < 2 * self.size + LONE_SLOTS
        as_urgent = bisect_right(self._urgencies[None], urgency(ticket.decide_by, self.now))
        return as_urgent < self.size and self._unanswered < 2 * self.size

    def precedence(self, ticket: Entry) -> tuple[bool, float, int]:
        """Lone questions first, then urgent ones, then those of the caller with fewest places."""
        own = len(self._urgencies[ticket.caller])
        return not self._is_lone(ticket), urgency(ticket.decide_by, self.now), own

    @property
    def frees_at(self) -> float | None:
        """When there will be a place for an ordinary question, if no response comes before then."""
        lapses = sorted(place.place_until for place in self.places if place.place_until)
        return lapses[-self.size] if 0 < self.size <= len(lapses) else None

    def _is_lone(self, ticket: Entry) -> bool:
        """Does its caller have nothing out that is as urgent?"""
        own = self._urgencies[ticket.caller]
        return not own or own[0] > urgency(ticket.decide_by, self.now)

    @cached_property
    def _unanswered(self) -> int:
        return sum(not place.received for place in self.places)

    @cached_property
    def _urgencies(self) -> dict[int | None, list[float]]:
        """Those of each caller's places, and under None everybody's, the most urgent first."""
        found: dict[int | None, list[float]] = defaultdict(list)
        for urgent, caller in sorted(
            (urgency(p.decide_by, self.now), p.caller) for p in self.places
        ):
            found[caller].append(urgent)
            found[None].append(urgent)
        return found
