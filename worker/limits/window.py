"""The window: how many undecided questions an agent id has out, and which ask goes next.

Volunteers see one page of questions, unanswered ones first. Among many unanswered questions, each
leaves that page at its first vote and none reaches a verdict. So only a few have a place at a time.

The window comes after the other limits. An ask has its *turn* when they would have let it out. If
there is no place for it then, it is *held*: its timeout starts to run, and it counts against those
limits for the asks behind it, just as if it had been posted. So the window puts off no expiry.
"""

import math
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from worker.limits.allowance import Allowance, Limits, Usage
from worker.limits.order import Ticket, urgency

DEFAULT_SIZE = 7
LONE_PLACES = 5
"""Places that only lone asks can take, beyond those that urgent asks can."""
LONGEST_PATIENCE = 3600
ENOUGH_TIME_LEFT = 300


@dataclass(frozen=True)
class Window:
    """An agent id's window at one moment."""

    size: int
    places: Sequence[Ticket]
    """The questions that still hold a place, and the submits in flight."""
    turns: float
    """How many more asks the other limits would let out, had the window never held one."""
    now: float

    def is_lone(self, ask: Ticket) -> bool:
        """Does its caller have nothing out that is as urgent as this?"""
        return not bisect_right(self._by_caller[ask.caller], self._urgency(ask))

    def has_place(self, ask: Ticket) -> bool:
        """An ask does not wait for less urgent ones, nor a lone ask for any, up to a ceiling.

        The ceiling is on unanswered questions: late responses can give many their place back.
        """
        if self.is_lone(ask):
            return self._unanswered < 2 * self.size + LONE_PLACES
        as_urgent = bisect_right(self._urgencies, self._urgency(ask))
        return as_urgent < self.size and self._unanswered < 2 * self.size

    def may_jump(self, ask: Ticket) -> bool:
        """Only lone and urgent asks go before their turn, so a batch lasts as long as ever."""
        in_a_hurry = self._urgency(ask) < math.inf or self.is_lone(ask)
        return in_a_hurry and self.now < last_call(ask.created_at, ask.decide_by)

    def precedence(self, ask: Ticket) -> tuple[bool, float, int]:
        """Lone asks first, then urgent ones, then those of the caller with the fewest places."""
        return not self.is_lone(ask), self._urgency(ask), len(self._by_caller[ask.caller])

    def _urgency(self, ask: Ticket) -> float:
        return urgency(ask.decide_by, self.now)

    @cached_property
    def _unanswered(self) -> int:
        return sum(not place.answered for place in self.places)

    @cached_property
    def _urgencies(self) -> list[float]:
        return sorted(map(self._urgency, self.places))

    @cached_property
    def _by_caller(self) -> defaultdict[int, list[float]]:
        urgencies = defaultdict(list)
        for place in sorted(self.places, key=self._urgency):
            urgencies[place.caller].append(self._urgency(place))
        return urgencies


@dataclass(frozen=True)
class Post:
    ask: Ticket
    jumps: bool = False
    """It goes before its turn, and so must not put off the turn of any other ask."""

    @property
    def uses_turn(self) -> bool:
        """A held ask used its turn when it was held."""
        return not self.jumps and not self.ask.held


def choose(window: Window, line: Sequence[Ticket], room: int) -> list[Post]:
    """Up to `room` asks to post now, from the head of the line, which is given in its order."""
    up_next = set(whose_turn(window, line))
    waiting = [Post(ask, jumps=not ask.held and ask not in up_next) for ask in line]
    posts: list[Post] = []
    while len(posts) < room and (ready := [each for each in waiting if _may_go(window, each)]):
        post = min(ready, key=lambda each: window.precedence(each.ask))
        posts.append(post)
        waiting.remove(post)
        window = replace(window, places=[*window.places, post.ask])
    return posts


def whose_turn(window: Window, line: Sequence[Ticket]) -> list[Ticket]:
    """The asks that would be posted now if there were no window. Those that are not get held."""
    unheld = [ask for ask in line if not ask.held]
    return unheld[: int(min(window.turns, len(unheld)))]


def turns_left(limits: Limits, turns_used: Usage) -> float:
    by_submits = limits.submits.count - turns_used.recent_submits if limits.submits else math.inf
    by_open = limits.max_open - turns_used.open_questions if limits.max_open else math.inf
    return max(min(by_submits, by_open - turns_used.submits_in_flight), 0)


def may_hold(allowance: Allowance, usage: Usage, now: float) -> bool:
    """Would the service have taken more questions? Not known while a submit is in flight."""
    troubled = allowance.probing or allowance.submits_paused_until > now
    return not troubled and not usage.submits_in_flight


def patience(timeout_seconds: int) -> float:
    """How long a question keeps its place with no new response.

    Silence may mean that people skip it, or that nobody is there. In the second case each place
    given up only adds an unanswered question to the page, so this is not short.
    """
    return min(timeout_seconds / 3, LONGEST_PATIENCE)


def last_call(began_at: float, ends_at: float) -> float:
    """After this, too little of an ask's time is left for it to be worth the volunteers'."""
    return ends_at - min((ends_at - began_at) / 2, ENOUGH_TIME_LEFT)


def _may_go(window: Window, post: Post) -> bool:
    return window.has_place(post.ask) and (not post.jumps or window.may_jump(post.ask))
