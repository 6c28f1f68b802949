"""The sandbox's questions, kept in memory. Only the server's event loop touches them."""

import secrets
from collections.abc import Callable

from worker.sandbox.crowd import Arrival
from worker.sandbox.feed import Feed
from worker.sandbox.protocol import Behaviour, NewQuestion, NewResponse, ServiceError, invalid
from worker.sandbox.question import SimulatedQuestion
from worker.sandbox.quota import HOUR, HourlyLimit

MAX_OPEN = 100
KEY_LIFETIME = 24 * HOUR

AnyCrowd = Callable[[NewQuestion], list[Arrival]] | Feed


class Board:
    def __init__(
        self, crowd: AnyCrowd | None, behaviour: Behaviour, clock: Callable[[], float]
    ) -> None:
        self.crowd = crowd
        self.behaviour = behaviour
        self._clock = clock
        self._questions: dict[str, SimulatedQuestion] = {}
        self._by_key: dict[tuple[str, str], SimulatedQuestion] = {}
        self._creates = HourlyLimit(60, "questions")
        self._reads = HourlyLimit(600, "reads")

    def create(self, agent_id: str, asked: NewQuestion) -> SimulatedQuestion:
        now, key = self._now(), asked.idempotency_key
        if self.behaviour == "documented":
            first = self._by_key.get((agent_id, key)) if key else None
            if first and now < first.created_at + KEY_LIFETIME:
                return first.catch_up(now)
            self._check_open(agent_id)
            self._creates.spend(agent_id, now)
        coming = self.crowd(asked) if callable(self.crowd) else []
        question_id = f"q_{secrets.token_hex(6)}"
        question = SimulatedQuestion(question_id, agent_id, asked, self.behaviour, now, coming)
        self._questions[question_id] = question
        if key:
            self._by_key[agent_id, key] = question
        return question

    def read(self, agent_id: str, question_id: str) -> SimulatedQuestion:
        if self.behaviour == "documented":
            self._reads.spend(agent_id, self._clock())
        return self.find(question_id)

    def respond(self, given: NewResponse) -> None:
        question = self.find(given.question_id)
        if not question.accepting:
            raise ServiceError(410, "QUESTION_CLOSED", "That question takes no more answers.")
        if options := question.asked.options:
            if given.selected_option not in range(len(options)):
                raise invalid("selected_option", f"must be from 0 to {len(options) - 1}")
        elif given.answer is None:
            raise invalid("answer", "is required")
        kept = {"selected_option" if options else "answer", "confidence"}
        question.add(given.model_dump(include=kept, exclude_none=True), self._clock())

    def newest_first(self) -> list[SimulatedQuestion]:
        now = self._now()
        return [question.catch_up(now) for question in reversed(self._questions.values())]

    def find(self, question_id: str) -> SimulatedQuestion:
        if question_id not in self._questions:
            message = "No such question. The sandbox forgets its questions when it stops."
            raise ServiceError(404, "QUESTION_NOT_FOUND", message)
        return self._questions[question_id].catch_up(self._now())

    def _now(self) -> float:
        """The time, once the feed's visitors have caught up with it."""
        now = self._clock()
        if isinstance(self.crowd, Feed):
            self.crowd.catch_up(self._questions.values(), now)
        return now

    def _check_open(self, agent_id: str) -> None:
        if sum(q.agent_id == agent_id and q.accepting for q in self.newest_first()) >= MAX_OPEN:
            message = f"An agent is allowed {MAX_OPEN} open questions."
            raise ServiceError(403, "AGENT_QUOTA_EXCEEDED", message)
