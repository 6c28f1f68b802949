"""One question, and how it looks from outside at a given time."""

import random
from collections import Counter
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any

from worker.sandbox.crowd import Arrival
from worker.sandbox.protocol import Behaviour, NewQuestion


@dataclass
class SimulatedQuestion:
    id: str
    agent_id: str
    asked: NewQuestion
    behaviour: Behaviour
    created_at: float
    coming: list[Arrival]
    responses: list[dict[str, Any]] = field(default_factory=list)
    closed_at: float | None = None
    expired: bool = False

    @property
    def expires_at(self) -> float:
        return self.created_at + self.asked.timeout_seconds

    @property
    def accepting(self) -> bool:
        return self.closed_at is None and not self.expired

    @property
    def status(self) -> str:
        if not self.accepting:
            return "EXPIRED" if self.expired else "CLOSED"
        return "PARTIAL" if self.responses else "OPEN"

    def catch_up(self, now: float) -> "SimulatedQuestion":
        """Take in what has happened by `now`. The crowd needs no thread: it answers when read."""
        expires = self.behaviour == "documented"
        until = min(now, self.expires_at) if expires else now
        while self.accepting and self.coming and self.created_at + self.coming[0].after <= until:
            arrival = self.coming.pop(0)
            self.add(arrival.response, self.created_at + arrival.after)
        self.expired = expires and self.closed_at is None and now >= self.expires_at
        return self

    def add(self, response: dict[str, Any], now: float) -> None:
        count = len(self.responses)
        anywhere = random.Random(f"{count} {self.asked.prompt!a}").randint(0, count)
        self.responses.insert(anywhere if self.behaviour == "observed" else count, response)
        if len(self.responses) >= self.asked.min_responses:
            self.closed_at = now

    def receipt(self) -> dict[str, Any]:
        return {
            "question_id": self.id,
            "status": self.status,
            "poll_url": f"/agent/questions/{self.id}",
            "expires_at": _stamp(self.expires_at),
        }

    def view(self) -> dict[str, Any]:
        view = {
            "question_id": self.id,
            "status": self.status,
            "prompt": self.asked.prompt,
            "type": self.asked.type,
            "options": self.asked.options,
            "required_responses": self.asked.min_responses,
            "current_responses": len(self.responses),
            "expires_at": _stamp(self.expires_at),
            "closed_at": None if self.closed_at is None else _stamp(self.closed_at),
            "responses": self.responses,
            "summary": self._summary(),
        }
        return {name: value for name, value in view.items() if value is not None}

    def _summary(self) -> dict[str, int] | None:
        options = self.asked.options
        if self.behaviour == "observed" or not options:
            return None
        votes = Counter(options[response["selected_option"]] for response in self.responses)
        return {option: votes[option] for option in options}


def _stamp(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).isoformat()
