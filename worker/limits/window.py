"""The window: an agent id has only a few undecided questions out at a time.

Volunteers see one page of questions, unanswered ones first. Among many unanswered questions, each
leaves that page at its first vote and none reaches a verdict.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from worker.asks.question import Question

DEFAULT_SIZE = 7
LONE_SLOTS = 5
"""Slots that only lone questions can take, beyond those that urgent ones can."""
NEAR = 3600
"""A deadline makes a question urgent in its last hour. Until then it buys nothing."""


def urgency(decide_by: float | None, now: float) -> float:
    """The deadline if it is near, else infinity: the lower, the more urgent."""
    return decide_by if decide_by is not None and decide_by <= now + NEAR else math.inf


class Entry(NamedTuple):
    """What the queue and the window need to know of a question. All but `urgency` are columns."""

    number: int
    caller: int
    urgency: float = math.inf
    position: int | None = None
    due_at: float | None = None
    failed_submits: int = 0
    uncertain_submits: int = 0
    received: int = 0
    slot_until: float | None = None

    @classmethod
    def of(cls, question: Question, now: float) -> "Entry":
        columns = {name: getattr(question, name) for name in cls._fields if name != "urgency"}
        return cls(urgency=urgency(question.decide_by, now), **columns)


@dataclass(frozen=True)
class Window:
    size: int
    """Zero if the window is off."""
    slots: Sequence[Entry] = ()
    """The questions that are being posted, or are out and undecided."""

    def admits(self, entry: Entry) -> bool:
        """A question waits only for those that are as urgent, and a lone one waits for none.

        Both stop at a ceiling. It counts unanswered questions only, since late responses can give
        many questions their slot back.
        """
        if not self.size:
            return True
        unanswered = sum(not slot.received for slot in self.slots)
        if self.is_lone(entry):
            return unanswered < 2 * self.size + LONE_SLOTS
        as_urgent = sum(slot.urgency <= entry.urgency for slot in self.slots)
        return as_urgent < self.size and unanswered < 2 * self.size

    def is_lone(self, entry: Entry) -> bool:
        """Does its caller have nothing out that is as urgent?"""
        return not any(
            it.caller == entry.caller and it.urgency <= entry.urgency for it in self.slots
        )

    @property
    def is_full(self) -> bool:
        return 0 < self.size <= len(self.slots)

    @property
    def frees_at(self) -> float | None:
        """When there will be a slot for an ordinary question, if no response comes before then."""
        lapses = sorted(slot.slot_until for slot in self.slots if slot.slot_until)
        return lapses[-self.size] if 0 < self.size <= len(lapses) else None
