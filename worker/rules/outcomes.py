"""What a call to the service or to a receiver came to. Calls return these and never raise."""

from dataclasses import dataclass

from askrelay.models import Attempt, Reason


@dataclass(frozen=True)
class Created:
    question_id: str
    expires_at: float | None


@dataclass(frozen=True)
class Refused:
    """The service will never take this ask."""

    reason: Reason


@dataclass(frozen=True)
class Throttled:
    """The service wants no calls from this agent id for now: a 429, 401 or 403."""

    message: str
    retry_after: float | None = None


@dataclass(frozen=True)
class Unavailable:
    """The call failed and certainly changed nothing. If not `reached`, it was never sent."""

    message: str
    retry_after: float | None = None
    reached: bool = True


@dataclass(frozen=True)
class Uncertain:
    """The POST was sent, and may or may not have made a question."""

    message: str


@dataclass(frozen=True)
class Seen:
    """A question as read. `responses` is as the service sent it, invalid ones included."""

    responses: list[object]
    closed: bool = False
    expired: bool = False


@dataclass(frozen=True)
class Missing:
    """The service says that it has no such question."""


@dataclass(frozen=True)
class Sent:
    attempt: Attempt
    retry_after: float | None = None


SubmitOutcome = Created | Refused | Throttled | Unavailable | Uncertain
ReadOutcome = Seen | Missing | Throttled | Unavailable
