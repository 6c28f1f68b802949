"""The order in which an agent id's queued asks have their turn."""

import math
from dataclasses import dataclass

NEAR = 3600
"""A deadline is near, and its ask urgent, in its last hour. Until then it buys nothing."""


@dataclass(frozen=True)
class Ticket:
    """What the line and the window need to know of an ask."""

    number: int
    id: str
    caller: int
    created_at: float
    decide_by: float
    turn: int | None
    """Its place among the callers' asks, while it is queued."""
    held: bool = False
    answered: bool = False
    """Its question has a response, and so pushes no other off the volunteers' page."""

    def rank(self, now: float) -> tuple[float, int, int]:
        """Urgent asks by deadline, then the callers by turns, then the oldest."""
        return urgency(self.decide_by, now), self.turn or 0, self.number


def urgency(decide_by: float, now: float) -> float:
    """The deadline if it is near, else infinity: the lower, the more urgent."""
    return decide_by if decide_by <= now + NEAR else math.inf


def next_turn(own_last: int | None, first_unheld: int | None, last_held: int | None) -> int:
    """The turn of a caller's new ask, from its own last one and those of the whole line.

    A caller's turns count up from whichever turn is being served, so one with a single ask is
    next, however many another has queued. A held ask has been served, as far as turns go.
    """
    serving = _after(last_held) if first_unheld is None else first_unheld
    return max(serving, _after(own_last))


def _after(turn: int | None) -> int:
    return 0 if turn is None else turn + 1
