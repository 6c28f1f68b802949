"""A model of the volunteers: people who come by, see one page of questions, and answer a few."""

import heapq
import math
import random
from dataclasses import dataclass, field
from itertools import count

from bench.simulation.crowd import HOUR
from worker.asks.outcomes import Seen

PAGE = 20
MOST_ANSWERS = 8
SECONDS_AN_ANSWER = 20
CLOSES_AT = 5


@dataclass(frozen=True)
class Volunteers:
    people_per_hour: float
    others_per_hour: float = 0
    """Questions that other agents post to the same feed."""
    skipped: float = 0
    """The share of questions that everybody passes over."""


@dataclass(eq=False)
class Card:
    posted_at: float
    votes: list[int]
    """Every vote that it would take to close it, drawn beforehand. Empty if it is skipped."""
    voters: set[int] = field(default_factory=set)

    @property
    def closed(self) -> bool:
        return len(self.voters) >= CLOSES_AT

    def read(self) -> Seen:
        given = self.votes[: len(self.voters)]
        return Seen([{"selected_option": vote} for vote in given], closed=self.closed)


class SimulatedFeed:
    """One seed gives the same people at the same times, whatever is posted."""

    def __init__(self, crowd: Volunteers, seed: int) -> None:
        self.crowd, self.seed = crowd, seed
        self._cards: list[Card] = []
        self._people, self._others = (random.Random(f"{seed} {who}") for who in ("in", "others"))
        self._next_person = self._gap(self._people, crowd.people_per_hour)
        self._next_other = self._gap(self._others, crowd.others_per_hour)
        self._answers: list[tuple[float, int, float]] = []
        """When, who, and how far down the page they pick."""
        self._numbers = count()

    def post(self, name: str, now: float) -> Card:
        rng = random.Random(f"{self.seed} {name}")
        favourite = rng.uniform(0.4, 0.95)
        weights = [favourite, (1 - favourite) / 2, (1 - favourite) / 2]
        votes = rng.choices(range(3), weights, k=CLOSES_AT)
        card = Card(now, [] if rng.random() < self.crowd.skipped else votes)
        self._cards.append(card)
        return card

    def run(self, until: float) -> None:
        while True:
            next_answer = self._answers[0][0] if self._answers else math.inf
            now = min(self._next_person, self._next_other, next_answer)
            if now > until:
                return
            if now == next_answer:
                self._answer(*heapq.heappop(self._answers)[1:])
            elif now == self._next_person:
                self._arrive(now)
                self._next_person += self._gap(self._people, self.crowd.people_per_hour)
            else:
                self.post(f"other at {now}", now)
                self._next_other += self._gap(self._others, self.crowd.others_per_hour)

    def page(self, person: int) -> list[Card]:
        """Unanswered questions, newest first, then partly answered ones. Nothing expires."""
        unseen = [card for card in reversed(self._cards) if person not in card.voters]
        return sorted(unseen, key=lambda card: bool(card.voters))[:PAGE]

    def _arrive(self, now: float) -> None:
        """Half of the people answer from the top of the page, and half pick at random."""
        person, from_top = next(self._numbers), self._people.random() < 0.5
        for answer in range(1, self._people.randint(1, MOST_ANSWERS) + 1):
            depth = 0 if from_top else self._people.random()
            heapq.heappush(self._answers, (now + answer * SECONDS_AN_ANSWER, person, depth))

    def _answer(self, person: int, depth: float) -> None:
        if cards := [card for card in self.page(person) if card.votes]:
            card = cards[int(depth * len(cards))]
            card.voters.add(person)
            if card.closed:
                self._cards.remove(card)

    @staticmethod
    def _gap(rng: random.Random, per_hour: float) -> float:
        return rng.expovariate(per_hour / HOUR) if per_hour else math.inf
