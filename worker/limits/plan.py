"""Which of an agent id's questions are posted next, and why the others wait.

A question that only the window keeps back is *held*: its asks' timeouts start to run as if it had
been posted. Questions start no faster than the submit limit, whether posted or held, so a batch
takes about as long as that limit alone would make it, even if nobody answers.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

from askrelay.models import Wait
from askrelay.outlook import TOO_LATE
from worker.asks.ask import clock, utc, utc_or_none
from worker.asks.question import Question
from worker.limits.limiter import LimiterState, Limits, Usage, submit_capacity
from worker.limits.window import Entry, Window, urgency

MOST_HOLDS = 500
"""How many questions are held at a time when there is no submit limit."""


@dataclass(frozen=True)
class QueueState:
    """One agent id at one moment."""

    allowance: LimiterState
    usage: Usage
    places: Sequence[Entry] = ()
    line: Sequence[Entry] = ()
    """The first few of the questions that are due to be posted."""


@dataclass(frozen=True)
class Plan:
    posts: Sequence[Entry]
    """The questions to post now, in order."""
    holds: int
    """How many of the others to hold now, in the order of the line."""
    urgent_holds: Sequence[int]
    """Held too, beyond that pace, or each would be posted in its last seconds as places free."""
    outage: bool
    """The service is not taking calls, so the time of held questions should stand still."""
    limit: Wait | None
    """The limit or pause that keeps the whole line waiting, if one does."""
    window: Window

    def wait_of(self, question: Question) -> Wait:
        """Why a question has not been posted yet."""
        now, due_at = self.window.now, question.due_at or 0
        if question.state == "posting":
            return Wait(code="SUBMITTING", message="it is being sent to the service")
        if question.started_at and (question.post_by or now) <= now:
            return Wait(code="MAX_UNDECIDED", message=TOO_LATE)
        paused = self.limit and self.limit.code == "PAUSED"
        if question.submit_error and due_at > now and not paused:
            message = f"next try at {clock(due_at)}: {question.submit_error.message}"
            return Wait(code="RETRY", message=message, until=utc(due_at))
        if self.limit:
            return self.limit
        if not self.window.has_place(Entry.of(question)):
            return self._wait_for_a_place()
        return Wait(code="TURN", message="waiting for a worker to take it")

    @property
    def blocked_by(self) -> Wait | None:
        """What the line as a whole waits for, if anything but a worker."""
        is_full = 0 < self.window.size <= len(self.window.places)
        return self.limit or (self._wait_for_a_place() if is_full else None)

    def _wait_for_a_place(self) -> Wait:
        size, until = self.window.size, utc_or_none(self.window.frees_at)
        message = f"at most {size} ordinary undecided questions may be out (ASKRELAY_MAX_UNDECIDED)"
        return Wait(code="MAX_UNDECIDED", message=message, until=until)


def plan(snapshot: QueueState, limits: Limits, now: float) -> Plan:
    allowance, usage = snapshot.allowance, snapshot.usage
    room, limit = submit_capacity(allowance, usage, limits, now)
    window = Window(limits.max_undecided, snapshot.places, now)
    line = sorted(snapshot.line, key=lambda it: (urgency(it.decide_by, now), it.turn, it.number))

    if allowance.circuit_open:
        # Probes go round the backlog, so that an outage does not use up any one question's tries.
        posts = sorted(line, key=lambda it: (it.uncertain_submits, it.failed_submits))[:room]
    else:
        posts = _with_a_place(line, window, room) if window.size else line[:room]

    paused = allowance.submits_paused_until > now
    outage = paused or allowance.circuit_open or _reads_fail(snapshot.places)
    # While a submit is out, or about to be, it is not yet known that the service would take more.
    only_the_window = room and line and not (posts or usage.submits_in_flight or outage)
    starts_left = limits.submits.count - usage.recent_starts if limits.submits else MOST_HOLDS
    if not only_the_window:
        return Plan(posts, 0, [], outage, limit, window)
    urgent = [t.number for t in line if not t.started_at and urgency(t.decide_by, now) < math.inf]
    return Plan(posts, min(max(starts_left, 0), MOST_HOLDS), urgent, outage, limit, window)


def _with_a_place(line: Sequence[Entry], window: Window, room: int) -> list[Entry]:
    posts: list[Entry] = []
    # The window only fills up, so a question that has no place now will have none later.
    while len(posts) < room and (line := [it for it in line if window.has_place(it)]):
        posts.append(min(line, key=window.precedence))
        line.remove(posts[-1])
        window = replace(window, places=[*window.places, posts[-1]])
    return posts


def _reads_fail(places: Sequence[Entry]) -> bool:
    """With the window full nothing is posted, so a failed read is the only sign of an outage."""
    return any(it.read_at and all(it.read_at > (p.seen_at or 0) for p in places) for it in places)
