"""Which of an agent id's questions are posted next, and why the others wait."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from operator import attrgetter

from askrelay.models import Wait
from worker.asks.ask import clock, utc, utc_or_none
from worker.asks.question import Question
from worker.limits.limiter import LimiterState, Limits, Usage, submit_capacity
from worker.limits.window import Entry, Window

ORDER = "urgency", "position", "number"
"""The order of the queue, as fields of `Entry`. The query and the plan both sort by it."""
PROBE_ORDER = "uncertain_submits", "failed_submits", *ORDER
"""While the circuit is open, the least tried go first, so that none uses up its tries."""


def order(state: LimiterState) -> tuple[str, ...]:
    return PROBE_ORDER if state.circuit_open else ORDER


@dataclass(frozen=True)
class Plan:
    posts: Sequence[Entry]
    """The questions to post now, in order."""
    limit: Wait | None
    """The limit or pause that keeps the whole queue waiting, if one does."""
    window: Window

    def wait_of(self, question: Question, now: float) -> Wait:
        """Why a question has not been posted yet."""
        if question.state == "posting":
            return Wait(code="SUBMITTING", message="it is being sent to the service")
        paused, due_at = self.limit and self.limit.code == "PAUSED", question.due_at or 0
        if question.submit_error and due_at > now and not paused:
            message = f"next try at {clock(due_at)}: {question.submit_error.message}"
            return Wait(code="RETRY", message=message, until=utc(due_at))
        if self.limit:
            return self.limit
        if not self.window.admits(Entry.of(question, now)):
            return self._wait_for_a_slot()
        return Wait(code="TURN", message="waiting for a worker to take it")

    @property
    def blocked_by(self) -> Wait | None:
        """What the queue as a whole waits for, if anything but a worker."""
        return self.limit or (self._wait_for_a_slot() if self.window.is_full else None)

    def _wait_for_a_slot(self) -> Wait:
        size, until = self.window.size, utc_or_none(self.window.frees_at)
        message = f"at most {size} ordinary undecided questions may be out (ASKRELAY_MAX_UNDECIDED)"
        return Wait(code="MAX_UNDECIDED", message=message, until=until)


def plan(
    queue: Iterable[Entry],
    slots: Sequence[Entry],
    state: LimiterState,
    usage: Usage,
    limits: Limits,
    now: float,
) -> Plan:
    """`queue` is the head of the questions that are due to be posted, or all of them."""
    capacity, limit = submit_capacity(state, usage, limits, now)
    window = Window(limits.max_undecided, slots)
    queue = sorted(queue, key=attrgetter(*order(state)))
    if state.circuit_open or not window.size:
        return Plan(queue[:capacity], limit, window)
    return Plan(_admitted(queue, window, capacity), limit, window)


def _admitted(queue: Sequence[Entry], window: Window, capacity: int) -> list[Entry]:
    """The first that the window admits. A lone question skips the queue."""
    posts: list[Entry] = []
    # The window only fills up, so a question that has no slot now will have none later.
    while len(posts) < capacity and (queue := list(filter(window.admits, queue))):
        posts.append(next(filter(window.is_lone, queue), queue[0]))
        queue.remove(posts[-1])
        window = Window(window.size, [*window.slots, posts[-1]])
    return posts
