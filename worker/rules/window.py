"""The window: how many undecided questions an agent id has out, and which ask goes next.

Volunteers see one page of questions, unanswered ones first. Among many unanswered questions, each
leaves that page at its first vote and none reaches a verdict. So only a few have a place at a time.

The window comes after the other limits and does not change them. An ask has its turn when they
would have let it out. If there is no place for it then, it is *held*: its timeout starts to run,
as it would have at the service. So the window moves no ask's expiry, either way.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

from askrelay.models import AskFields
from worker.rules.limits import Allowance, Limits, Usage
from worker.rules.line import Ticket

DEFAULT_SIZE = 7
LONE_PLACES = 5
"""Places that only lone asks can take, beyond those that urgent asks can."""
LONGEST_PATIENCE = 3600
ENOUGH_TIME_LEFT = 300


@dataclass(frozen=True)
class Window:
    size: int
    places: Sequence[Ticket]
    """The questions that are out and still hold a place, and the submits in flight."""
    turns: float
    """How many more asks the other limits would let out now, had the window never held one."""

    def is_lone(self, ask: Ticket, now: float) -> bool:
        """Does its caller have nothing out that is as urgent as this?"""
        return all(other.caller != ask.caller for other in self._as_urgent(ask, now))

    def has_place(self, ask: Ticket, now: float) -> bool:
        """An ask does not wait for less urgent ones, nor a lone ask for any, up to a ceiling."""
        if self.is_lone(ask, now):
            return len(self.places) < 2 * self.size + LONE_PLACES
        return len(self._as_urgent(ask, now)) < self.size and len(self.places) < 2 * self.size

    def may_go(self, ask: Ticket, has_turn: bool, now: float) -> bool:
        """Only lone and urgent asks go before their turn, so a batch lasts as long as ever."""
        in_a_hurry = ask.urgency(now) < math.inf or self.is_lone(ask, now)
        return (has_turn or in_a_hurry) and self.has_place(ask, now)

    def precedence(self, ask: Ticket, now: float) -> tuple[bool, float, int]:
        """Lone asks first, then urgent ones, then those of the caller with the fewest places."""
        own = sum(other.caller == ask.caller for other in self.places)
        return not self.is_lone(ask, now), ask.urgency(now), own

    def _as_urgent(self, ask: Ticket, now: float) -> list[Ticket]:
        urgency = ask.urgency(now)
        return [other for other in self.places if other.urgency(now) <= urgency]


@dataclass(frozen=True)
class Post:
    ask: Ticket
    uses_turn: bool
    """Not if the ask was held, which used its turn, nor if it goes before its turn."""

    @property
    def jumps(self) -> bool:
        """It goes before its turn, and so must not put off the turn of any other ask."""
        return not self.uses_turn and not self.ask.held


def choose(window: Window, line: Sequence[Ticket], room: int, now: float) -> list[Post]:
    """Up to `room` asks to post now, from the head of the line, which is given in its order."""
    waiting, up_next = list(line), set(whose_turn(window, line))
    posts: list[Post] = []
    while len(posts) < room:
        ready = [ask for ask in waiting if window.may_go(ask, ask.held or ask in up_next, now)]
        if not ready:
            break
        ask = min(ready, key=lambda each: window.precedence(each, now))
        posts.append(Post(ask, uses_turn=ask in up_next))
        waiting.remove(ask)
        window = replace(window, places=[*window.places, ask])
    return posts


def whose_turn(window: Window, line: Sequence[Ticket]) -> list[Ticket]:
    """The asks that would be posted now if there were no window. Those that are not get held."""
    unheld = [ask for ask in line if not ask.held]
    return unheld[: int(min(window.turns, len(unheld)))]


def turns_left(limits: Limits, recent_turns: int, open_or_held: int) -> float:
    """The room under the other limits, counting a held ask as posted from when it was held."""
    by_submits = limits.submits.count - recent_turns if limits.submits else math.inf
    by_open = limits.max_open - open_or_held if limits.max_open else math.inf
    return max(min(by_submits, by_open), 0)


def may_hold(allowance: Allowance, usage: Usage, now: float) -> bool:
    """Would the service have taken more questions? Not known while a submit is in flight."""
    troubled = allowance.probing or allowance.submits_paused_until > now
    return not troubled and not usage.submits_in_flight


def patience(fields: AskFields) -> float:
    """How long a question keeps its place with no new response.

    Silence may mean that people skip it or that nobody is there. In the second case each place
    given up adds an unanswered question to the page, so this is long: three to a timeout.
    """
    return min(fields.timeout_seconds / 3, LONGEST_PATIENCE)


def least_time_left(fields: AskFields) -> float:
    """What a held ask must have left of its timeout to be worth the volunteers' time."""
    return min(fields.timeout_seconds / 2, ENOUGH_TIME_LEFT)
