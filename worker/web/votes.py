"""A member's vote over HTTP, for a chat bot. Their token opens no other route."""

from fastapi import APIRouter, Request
from pydantic import BaseModel

from askrelay.request import ResolveRequest
from worker.errors import Unauthenticated
from worker.team import members
from worker.web import bodies
from worker.web.access import bearer_token
from worker.web.asks import Id
from worker.web.context import blocking, context

router = APIRouter(tags=["asks"])


class VoteReceipt(BaseModel):
    """It holds nothing of the caller's, and nobody else's vote."""

    id: str
    voter: str


@router.post("/v1/asks/{ask_id}/vote", openapi_extra=bodies.documented(ResolveRequest))
async def vote(request: Request, ask_id: Id) -> VoteReceipt:
    """Vote on a team's ask, or change a vote. Send `Authorization: Bearer` and a member's token."""
    ctx = context(request)
    member = await blocking(members.holder, ctx.db, bearer_token(request))
    if not member or member.removed:
        raise Unauthenticated("a vote takes the token of a member of the team, and not a key")
    given = await bodies.read(request, ResolveRequest)
    await blocking(ctx.relay.vote, member, ask_id, given)
    return VoteReceipt(id=ask_id, voter=member.name)
