"""Seeded questions, and the answers that each will get, whoever is reading."""

import math
import random
from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import accumulate

from askrelay.models import AskFields
from askrelay.request import AskRequest
from worker.asks.outcomes import Seen
from worker.asks.verdict import Count
from worker.asks.votes import valid_votes

HOUR = 3600
NEVER_ANSWERED = 0.2
MEDIAN_GAP = 240
GAP_SPREAD = 1.0
"""Each question has its own mean gap between answers: log-normal, with this sigma."""


@dataclass(frozen=True)
class Scenario:
    name: str
    asks_per_hour: int
    timeout_hours: int
    at_once: int = 1
    """Asks come singly, at random times, or this many together at even intervals."""


@dataclass(frozen=True)
class ScriptedQuestion:
    fields: AskFields
    asked_at: float
    answer_times: list[float]
    responses: list[object]

    def read(self, now: float) -> Seen:
        count = bisect_right(self.answer_times, now)
        return Seen(self.responses[:count], closed=count >= self.fields.min_responses)

    @property
    def decided_at(self) -> float | None:
        """When a reader who never looked away would have settled it, if before it expires."""
        for count, at in enumerate(self.answer_times, start=1):
            if at >= self.asked_at + self.fields.timeout_seconds:
                break
            votes = Count.of(self.fields, valid_votes(self.responses[:count], self.fields.options))
            to_come = self.fields.min_responses - count
            if not to_come or votes.stops_early(to_come):
                return at
        return None


def questions(scenario: Scenario, hours: float, seed: int) -> list[ScriptedQuestion]:
    rng = random.Random(seed)
    fields = AskRequest(
        prompt="Which is better?",
        options=["this", "that", "neither"],
        timeout_seconds=scenario.timeout_hours * HOUR,
    )
    return [_question(fields, at, rng) for at in _arrivals(scenario, hours * HOUR, rng)]


def _arrivals(scenario: Scenario, until: float, rng: random.Random) -> Iterator[float]:
    gap, at = HOUR * scenario.at_once / scenario.asks_per_hour, 1.0
    while at < until:
        yield from [at] * scenario.at_once
        at += gap if scenario.at_once > 1 else rng.expovariate(1 / gap)


def _question(fields: AskFields, asked_at: float, rng: random.Random) -> ScriptedQuestion:
    count = 0 if rng.random() < NEVER_ANSWERED else fields.min_responses
    gap = rng.lognormvariate(math.log(MEDIAN_GAP), GAP_SPREAD)
    waits = accumulate(rng.expovariate(1 / gap) for _ in range(count))
    favourite = rng.uniform(0.4, 0.95)
    votes = rng.choices(range(3), [favourite, (1 - favourite) / 2, (1 - favourite) / 2], k=count)
    responses: list[object] = [{"selected_option": vote} for vote in votes]
    return ScriptedQuestion(fields, asked_at, [asked_at + wait for wait in waits], responses)
