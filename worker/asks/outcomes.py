"""What a call to the service or to a receiver came to. Calls return these and never raise."""

from dataclasses import KW_ONLY, dataclass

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
class Trouble:
    """A call that has to be made again. Without an HTTP `status`, there was no reply."""

    message: str
    _: KW_ONLY
    status: int | None = None

    @property
    def summary(self) -> str:
        """Without the service's own words, which can quote a prompt. Any caller may see this."""
        return f"the service answered {self.status}" if self.status else self.message


@dataclass(frozen=True)
class Throttled(Trouble):
    """The service wants no calls from this agent id for now: a 429, 401 or 403."""

    retry_after: float | None = None


@dataclass(frozen=True)
class Barred(Throttled):
    """A 403 that names no quota and no wait. A gateway may be barring the agent id, or one ask."""


@dataclass(frozen=True)
class Failed(Trouble):
    """The call failed and certainly changed nothing. If not `reached`, it was never sent."""

    retry_after: float | None = None
    reached: bool = True


@dataclass(frozen=True)
class Uncertain(Trouble):
    """The POST was sent, and may or may not have made a question."""


@dataclass(frozen=True)
class Seen:
    """A question as read. `responses` is as the service sent it, invalid ones included."""

    responses: list[object]
    closed: bool = False
    expired: bool = False


@dataclass(frozen=True)
class NoSuchQuestion:
    """The service says that it has no such question."""


@dataclass(frozen=True)
class Sent:
    attempt: Attempt
    retry_after: float | None = None


SubmitOutcome = Created | Refused | Throttled | Failed | Uncertain
ReadOutcome = Seen | NoSuchQuestion | Throttled | Failed
