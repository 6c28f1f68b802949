"""Simulated people who find questions as the service's volunteers do: on one page of a feed."""

import random
from collections.abc import Reversible

from worker.sandbox.crowd import Crowd
from worker.sandbox.question import SimulatedQuestion
from worker.sandbox.quota import HOUR

PAGE = 20
MOST_ANSWERS = 8


class Feed:
    """People come by at random, once each. `crowd` says what they answer, but not when."""

    def __init__(self, crowd: Crowd, people_per_hour: float) -> None:
        self._crowd = crowd
        self._rate = people_per_hour / HOUR
        self._rng = random.Random(crowd.seed)
        self._next_visit: float | None = None

    def catch_up(self, oldest_first: Reversible[SimulatedQuestion], now: float) -> None:
        """Make every visit that is due by `now`."""
        while (at := self._next_visit) and at <= now and (cards := page(oldest_first, at)):
            for question in self._pick(cards):
                self._answer(question, at)
            self._next_visit = at + self._rng.expovariate(self._rate)
        # Visits to an empty feed are skipped, so that an idle sandbox has nothing to catch up on.
        if not at or at <= now:
            self._next_visit = now + self._rng.expovariate(self._rate)

    def _pick(self, cards: list[SimulatedQuestion]) -> list[SimulatedQuestion]:
        """Half of the people answer from the top of the page, and half pick at random."""
        count = min(self._rng.randint(1, MOST_ANSWERS), len(cards))
        return cards[:count] if self._rng.random() < 0.5 else self._rng.sample(cards, count)

    def _answer(self, question: SimulatedQuestion, at: float) -> None:
        response = self._crowd(question.asked)[len(question.responses)].response
        # The service's app never sends one.
        del response["confidence"]
        question.add(response, at)


def page(oldest_first: Reversible[SimulatedQuestion], now: float) -> list[SimulatedQuestion]:
    """Unanswered questions, newest first, and then partly answered ones if there is room."""
    accepting = [each for each in reversed(oldest_first) if each.catch_up(now).accepting]
    return sorted(accepting, key=lambda question: question.status == "PARTIAL")[:PAGE]
