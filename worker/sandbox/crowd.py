"""A simulated crowd. It does not read the question: it has a favourite answer, picked at random."""

import random
from dataclasses import dataclass
from typing import Any

from worker.sandbox.protocol import NewQuestion

TEXT_ANSWERS = [f"Simulated answer {letter}" for letter in "ABCDE"]


@dataclass(frozen=True)
class Arrival:
    after: float
    """Seconds from the question's creation."""
    response: dict[str, Any]


@dataclass(frozen=True)
class Crowd:
    seed: int = 0
    pace: float = 2.0
    """The mean number of seconds between answers to one question."""
    agreement: float = 0.8
    """The chance that a person gives the favourite answer, rather than one of the others."""

    def __call__(self, question: NewQuestion) -> list[Arrival]:
        # Seeded by the prompt, so that the order in which questions come changes nothing.
        rng = random.Random(f"{self.seed} {question.prompt!a}")
        answers = _possible_answers(question)
        favourite, *others = rng.sample(answers, len(answers))

        arrivals, after = [], 0.0
        for _ in range(question.min_responses):
            after += rng.expovariate(1) * self.pace
            agrees = rng.random() < self.agreement
            answer = favourite if agrees else rng.choice(others)
            confidence = rng.randint(3, 5) if agrees else rng.randint(1, 4)
            arrivals.append(Arrival(after, {**answer, "confidence": confidence}))
        return arrivals


def _possible_answers(question: NewQuestion) -> list[dict[str, Any]]:
    if question.options:
        return [{"selected_option": index} for index in range(len(question.options))]
    return [{"answer": text} for text in TEXT_ANSWERS]
