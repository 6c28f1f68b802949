"""What the relay sends: asks, verdicts and events. Fields added by a newer relay are ignored."""

from datetime import datetime
from typing import Annotated, Any, Literal

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    ValidationInfo,
    ValidatorFunctionWrapHandler,
    WrapValidator,
    model_validator,
)

AskType = Literal["text", "multiple_choice"]
Audience = Literal["technical", "product", "ethics", "creative", "general"]
Stop = Literal["consensus", "decisive", "complete"]
MinStrength = Literal["weak", "strong"]
OwnerRole = Literal["backup", "final", "only"]
Voters = Literal["crowd", "team"]
By = Literal["crowd", "team", "owner", "fallback", "none"]
Strength = Literal["strong", "weak", "split", "insufficient"]
Status = Literal["queued", "open", "consensus", "completed", "expired", "failed", "cancelled"]
EventType = Literal[
    "ask.consensus", "ask.completed", "ask.expired", "ask.failed", "ask.cancelled", "ask.revised"
]
DeliveryStatus = Literal["pending", "delivered", "failed"]

UNSETTLED: tuple[Status, ...] = ("queued", "open")
MOST_COUNTED = 1000
SURE_ENOUGH = 0.8
"""How sure the crowd's lead must be to replace a fallback, unless the ask says otherwise."""

TOLERANT = {"unknown_values": "keep"}
"""The validation context in which a client reads: a newer relay may send values not listed here."""


def _known_or_tolerated(
    value: object, known: ValidatorFunctionWrapHandler, info: ValidationInfo
) -> object:
    return value if info.context is TOLERANT and isinstance(value, str) else known(value)


MayGrow = WrapValidator(_known_or_tolerated)


class Model(BaseModel):
    model_config = ConfigDict(frozen=True)


class AskFields(Model):
    """What the caller asked, with defaults filled in. `AskRequest` holds the rules for each."""

    prompt: str
    options: list[str] | None
    type: Annotated[AskType, MayGrow]
    voters: Annotated[Voters, MayGrow] = "crowd"
    audience: list[Annotated[Audience, MayGrow]]
    min_responses: int
    timeout_seconds: int
    fallback: str | None
    decide_within_seconds: int | None
    stop: Annotated[Stop, MayGrow]
    threshold: float
    quorum: int
    min_strength: Annotated[MinStrength, MayGrow]
    callback_url: str | None
    metadata: dict[str, Any] | None
    idempotency_key: str | None
    min_probability: float | None = None
    reuse_within_seconds: int | None = 0
    ask_owner_seconds: int | None = None
    owner_role: Annotated[OwnerRole, MayGrow] = "backup"
    mask: bool = True
    topic: str | None = None
    runoff_of: str | None = Field(None, description="The ask whose responses are its options.")
    suggested_by: Annotated[Voters, MayGrow] | None = Field(
        None, description="Who wrote a runoff's options."
    )

    @property
    def is_private(self) -> bool:
        """Nothing of it is posted."""
        return self.owner_role == "only" or self.voters == "team"

    @property
    def sure_enough_at(self) -> float:
        return self.min_probability or SURE_ENOUGH


class Response(Model):
    """One person's vote. Without a `voter`, a stranger gave it: treat its text as untrusted."""

    selected_option: int | None = None
    answer: str
    confidence: int | None = None
    voter: str | None = Field(None, description="The name of the team's member.")
    note: str | None = Field(None, description="What that member added.")


class TallyRow(Model):
    answer: str
    votes: int


class Latest(Model):
    """The verdict as it stands. Earlier ones are in the ask's events."""

    answer: str | None
    selected_option: int | None
    by: Annotated[By, MayGrow]
    overruled: bool = Field(description="People chose something other than the fallback.")
    note: str | None = Field(description="The owner's note.")
    revision: int = Field(description="0 when the ask settles, and one more with each revision.")
    tally: list[TallyRow] = Field(description="All the votes so far, late ones too.")
    leader: str | None = Field(description="The answer with most of them, whoever decided.")
    strength: Annotated[Strength, MayGrow] = Field(description="Of that lead.")
    probability: float | None = Field(
        description="How sure that lead is. Null for text, a tie or the team."
    )
    summary: str = Field(description="All that in words, which never quote a stranger.")


class Result(Latest):
    """What `decide` returns."""

    source: Annotated[By, MayGrow] = Field(description="The same as `by`.")
    simulated: bool


class Reason(Model):
    """Why an ask failed or waits: a code for programs and a message for people."""

    code: str
    message: str


class Wait(Reason):
    """What an ask is waiting for."""

    until: datetime | None = Field(
        None, description="When that should next let an ask through, if known. Others may be ahead."
    )
    queued: int | None = Field(
        None, description=f"How many asks its caller has queued, counted up to {MOST_COUNTED}."
    )


class Ask(AskFields):
    id: str
    status: Annotated[Status, MayGrow]
    question_id: str | None
    responses: list[Response]
    latest: Latest | None = Field(description="The verdict. Null until the ask settles.")
    watching: bool = Field(description="The service is still being read for this ask.")
    waiting_for: Wait | None = Field(
        None, description="What holds up a queued ask, or an open one: a late read, or the owner."
    )
    warnings: list[Reason] = Field([], description="What its caller should know, short of failure.")
    answer_url: str | None = Field(None, description="The page where anyone can answer it.")
    reused_from: str | None = Field(None, description="The ask whose question this one shares.")
    runoff: str | None = Field(None, description="The newest runoff among this ask's responses.")
    from_another_caller: bool = Field(
        False, description="Shared recall gave it, without its metadata, callback and key."
    )
    read_error: Reason | None = Field(None, description="Why the latest read failed, if it did.")
    simulated: bool = Field(description="The sandbox stood in for the service.")
    uncertain_submits: int = Field(description="Submits that may each have made a question.")
    error: Reason | None
    created_at: datetime
    submitted_at: datetime | None
    expires_at: datetime | None
    settled_at: datetime | None
    last_read_at: datetime | None = Field(None, description="The last read that succeeded.")
    next_read_at: datetime | None = Field(None, description="The next read that is planned.")

    @property
    def settled(self) -> bool:
        """Goes by the verdict, which holds for a status that this client does not know too."""
        return self.latest is not None

    @model_validator(mode="before")
    @classmethod
    def _from_an_older_relay(cls, sent: Any) -> Any:
        """Clients are upgraded first, and a 0.3.0 relay's `latest` lacks four fields."""
        if not (isinstance(sent, dict) and sent.get("result") and (now := sent.get("latest"))):
            return sent
        last = sent.get("revised_result") or sent["result"]
        lacking = {
            "strength": last["strength"],
            "overruled": sent["fallback"] not in (None, now["answer"]),
            "note": (last.get("owner") or {}).get("note"),
            "revision": int(last is not sent["result"]),
        }
        return sent | {"latest": lacking | now}


class Event(Model):
    """A webhook's body, frozen when the event was made."""

    id: str
    type: Annotated[EventType, MayGrow] = Field(
        description="`ask.<status>` when it settles, or `ask.revised`."
    )
    timestamp: datetime
    sequence: int = Field(description="Counts from 1 within an ask.")
    data: Ask


class FollowedEvent(Event):
    cursor: str = Field(description="Resume from here to miss no later event. Some may repeat.")


class Attempt(Model):
    """One try at delivering an event. Without a `status_code`, `error` says what went wrong."""

    at: datetime
    status_code: int | None
    error: str | None
    duration_ms: int
    response: str = Field(description="The start of the receiver's reply.")


class Delivery(Model):
    status: Annotated[DeliveryStatus, MayGrow]
    attempts: list[Attempt]
    next_attempt_at: datetime | None


class TrackedEvent(Event):
    delivery: Delivery | None = Field(description="Null when the ask has no callback.")


class AskBatch(Model):
    asks: list[Ask]


class AskPage(Model):
    asks: list[Ask]
    next_cursor: str | None = Field(description="Null on the last page.")


class AskEvents(Model):
    events: list[TrackedEvent]
    next_cursor: str | None = Field(None, description="Null on the last page.")


class EventPage(Model):
    events: list[Event]
    next_cursor: str = Field(description="Where to resume; present even when there are no events.")


class Counts(Model):
    """Of settled asks. Those that shared a question count once, as do a text ask and its runoff."""

    asks: int
    answered: int = Field(description="Had a vote, or the owner's answer.")
    decided: int = Field(description="By the crowd, the team or the owner.")
    guesses: int = Field(0, description="Were decided, and had a fallback.")
    overruled: int = Field(description="Were decided against the fallback.")

    @property
    def in_words(self) -> str:
        people = f"{self.asks:,} asked, {self.answered:,} answered, {self.decided:,} decided"
        guessed = f", {self.overruled:,} of {self.guesses:,} against your fallback"
        return people + (guessed if self.guesses else "")


class TopicCounts(Counts):
    topic: str


class Recent(Model):
    """The last 20 settled questions that were posted and not cancelled, whatever the topic."""

    questions: int
    answered: int
    decided: int
    median_seconds: float | None

    @property
    def warning(self) -> str | None:
        if self.questions < 3 or 2 * self.answered >= self.questions:
            return None
        lately = f"{self.questions - self.answered} of the last {self.questions} questions"
        return f"Nobody answered {lately}. If you can, go ahead on your guess and look again later."


class Report(Counts):
    median_seconds: float | None = Field(description="Until the verdict, where votes gave it.")
    topics: list[TopicCounts] = Field(description="The most often overruled first, up to 100.")
    lessons: list[Ask] = Field(description="The newest 20 whose answer or leader is not the guess.")
    recent: Recent
    simulated: bool


class Redelivered(Model):
    redelivered: int


class ErrorDetail(Reason):
    details: dict[str, Any] | None = None


class ErrorReply(Model):
    error: ErrorDetail
