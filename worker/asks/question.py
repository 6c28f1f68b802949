"""A question: what people are asked, for one ask or for several. Times are Unix seconds."""

from dataclasses import dataclass, field
from typing import Literal

from pydantic import BaseModel

from askrelay.models import AskType, Audience, Reason, Response
from worker.asks.verdict import Verdict

QuestionState = Literal["queued", "posting", "open", "closed", "expired", "failed", "dropped"]

NO_AGENT = 0
"""In place of an agent id's number, for a question that must never be posted."""

BARRED = "FORBIDDEN"
THROTTLED = "THROTTLED"
UNAVAILABLE = "SERVICE_UNAVAILABLE"


class QuestionBody(BaseModel, frozen=True):
    """What the service is sent. With the defaults, it stands for a question that has no text."""

    prompt: str = ""
    type: AskType = "text"
    options: list[str] | None = None
    audience: list[Audience] = []
    min_responses: int = 50
    timeout_seconds: int = 86400


@dataclass(frozen=True)
class Question:
    """`worker.db.tables.QuestionRow` says what each of these means."""

    caller: int
    agent: int
    asked_by: str
    idempotency_key: str
    body: QuestionBody
    created_at: float
    number: int = 0
    key: str | None = None
    written_options: list[str] | None = None
    erased_at: float | None = None
    state: QuestionState = "queued"

    due_at: float | None = None
    leased_until: float | None = None
    claim_count: int = 0

    position: int | None = None
    failed_submits: int = 0
    uncertain_submits: int = 0
    submit_error: Reason | None = None

    service_id: str | None = None
    submitted_at: float | None = None
    expires_at: float | None = None
    closed_at: float | None = None
    responses: list[Response] = field(default_factory=list)
    response_times: list[float] | None = None
    received: int = 0
    reads: int = 0
    late_reads: int = 0
    misses: int = 0
    read_at: float | None = None
    seen_at: float | None = None
    read_error: Reason | None = None

    owners_verdict: Verdict | None = None
    answered_at: float | None = None

    decide_by: float | None = None
    post_by: float | None = None
    slot_until: float | None = None
    last_read_due: float | None = None
    responses_needed: int = 1

    @property
    def polled(self) -> bool:
        """Its responses are read from the service. A team's are sent to the relay."""
        return self.agent != NO_AGENT

    @property
    def being_read(self) -> bool:
        return self.polled and self.state == "open"

    @property
    def awaited(self) -> bool:
        """It is open, and an ask that has not settled waits for its responses."""
        return self.last_read_due is not None

    @property
    def at_rest(self) -> bool:
        """It was posted and is read no more, so its settled asks have nothing more to learn."""
        return self.service_id is not None and self.due_at is None
