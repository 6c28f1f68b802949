"""The service's own protocol, answered from our store, so that its SDKs work unchanged."""

import time
from datetime import datetime
from typing import Annotated, Literal

from fastapi import APIRouter, Depends, Request
from pydantic import BaseModel

from askrelay.models import AskType, Response
from askrelay.request import AskRequest
from worker.asks.ask import AskState, utc, utc_or_none
from worker.callers.keys import Caller
from worker.errors import NoSuchRecord
from worker.history import listing
from worker.relay import Relay
from worker.web import access, bodies
from worker.web.asks import Id, enqueue
from worker.web.context import blocking, context

router = APIRouter(prefix="/agent/questions", tags=["the service's protocol"])

QuestionStatus = Literal["OPEN", "PARTIAL", "CLOSED", "EXPIRED"]


class QuestionNotFound(NoSuchRecord):
    code = "QUESTION_NOT_FOUND"


class Receipt(BaseModel):
    question_id: str
    status: QuestionStatus
    poll_url: str
    expires_at: datetime
    simulated: bool


class QuestionReply(Receipt):
    prompt: str
    type: AskType
    options: list[str] | None = None
    required_responses: int
    current_responses: int
    closed_at: datetime | None = None
    responses: list[Response]
    summary: dict[str, int]


async def _sdk_caller(request: Request) -> Caller:
    """The SDKs can send only `X-Agent-Id`, so a key may come in that."""
    key = None if "authorization" in request.headers else request.headers.get("x-agent-id")
    caller = await access.identify(request, key) if key else None
    return caller or await access.authenticate(request)


SdkCaller = Annotated[Caller, Depends(_sdk_caller)]


@router.post("", status_code=201, openapi_extra=bodies.documented(AskRequest, "X-Idempotency-Key"))
async def create_question(request: Request, caller: SdkCaller) -> Receipt:
    """Enqueue an ask. The `question_id` that comes back is the ask's id."""
    ask = await bodies.read(request, AskRequest, "X-Idempotency-Key")
    accepted = await enqueue(request, caller, ask)
    return _receipt(accepted.ask, context(request).relay)


@router.get("/{question_id}", response_model_exclude_none=True)
async def get_question(request: Request, caller: SdkCaller, question_id: Id) -> QuestionReply:
    """Read an ask as the service would show it. This costs none of the service's reads."""
    db = context(request).db
    try:
        ask = await blocking(listing.state, db, caller, question_id)
    except NoSuchRecord:
        raise QuestionNotFound("there is no such question") from None
    return QuestionReply(
        **vars(_receipt(ask, context(request).relay)),
        prompt=ask.fields.prompt,
        type=ask.fields.type,
        options=ask.fields.options,
        required_responses=ask.fields.min_responses,
        current_responses=len(ask.responses),
        closed_at=utc_or_none(ask.question.closed_at) if _status(ask) == "CLOSED" else None,
        responses=ask.responses,
        summary=dict(ask.count.votes),
    )


def _receipt(ask: AskState, relay: Relay) -> Receipt:
    # Its timeout starts when it is posted, so while it is queued the expiry keeps moving on.
    soonest = min((ask.settled_at or time.time()) + ask.fields.timeout_seconds, ask.deadline)
    return Receipt(
        question_id=ask.id,
        status=_status(ask),
        poll_url=f"{relay.settings.path_prefix}{router.prefix}/{ask.id}",
        expires_at=utc(ask.expires_at or soonest),
        simulated=relay.db.simulated,
    )


def _status(ask: AskState) -> QuestionStatus:
    if ask.status in ("expired", "failed", "cancelled"):
        return "EXPIRED"
    if ask.question.closed_at or (ask.settled and not ask.question.polled):
        return "CLOSED"
    if ask.owner_answered:
        # The protocol has no place for the owner's answer, and no more responses are read.
        return "EXPIRED"
    if ask.status == "consensus" and time.time() >= (ask.question.expires_at or 0):
        return "EXPIRED"
    return "PARTIAL" if ask.question.received else "OPEN"
