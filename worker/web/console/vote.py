"""The member's page. It runs no script, and a GET changes nothing but the browser's cookie."""

import time
from functools import partial
from urllib.parse import quote

from fastapi import APIRouter, Request, Response

from worker.asks.team import takes_vote, vote_of
from worker.errors import Invalid, VotingOver
from worker.team import ballots, members
from worker.team.members import Member
from worker.web.asks import Id
from worker.web.console import sessions
from worker.web.console.forms import Form
from worker.web.console.owner import typed_answer
from worker.web.console.paths import redirect
from worker.web.console.rendering import render
from worker.web.context import blocking, context

router = APIRouter()

SIGNED_IN_SECONDS = 365 * 24 * 3600


@router.get("/join/{token}")
async def join(request: Request, token: Id) -> Response:
    """The link can be opened any number of times, so a chat's preview does not use it up."""
    member = await blocking(members.holder, context(request).db, token)
    if not member or member.removed:
        return _shut_out(request, member, by_link=True)
    response = redirect(request, "/vote")
    sessions.set_cookie(request, response, "member", token, SIGNED_IN_SECONDS)
    return response


@router.get("/vote")
@router.get("/vote/{ask_id}")
async def show(request: Request) -> Response:
    member = await _signed_in(request)
    if not member or member.removed:
        return _shut_out(request, member)
    return await _page(request, member, request.path_params.get("ask_id"))


@router.post("/vote/{ask_id}")
async def vote(request: Request, ask_id: Id, form: Form) -> Response:
    ctx, member = context(request), await _signed_in(request)
    if not member or member.removed:
        return _shut_out(request, member)
    ask = await blocking(ballots.one, ctx.db, ask_id)
    try:
        given = typed_answer(ask.fields, form)
        await blocking(ctx.relay.vote, member, ask.id, given)
    except Invalid as error:
        return await _page(request, member, ask_id, 422, typed=form, problem=str(error))
    except VotingOver:
        # A double tap sends the deciding vote twice.
        held = vote_of(await blocking(ballots.one, ctx.db, ask_id), member.name)
        if not held or (held.answer, held.note) != (given.answer, given.note):
            problem = "what you just sent came too late, and was not counted"
            return await _page(request, member, ask_id, 409, typed=form, problem=problem)
    counted_for = await blocking(ballots.one, ctx.db, ask_id)
    return redirect(request, f"/vote?voted={quote(counted_for.id)}")


async def _signed_in(request: Request) -> Member | None:
    return await blocking(members.holder, context(request).db, sessions.cookie(request, "member"))


def _shut_out(request: Request, removed: Member | None, by_link: bool = False) -> Response:
    return render(request, "vote/shut_out.html", 403, removed=removed, by_link=by_link)


async def _page(
    request: Request, member: Member, ask_id: str | None, status: int = 200, **form: object
) -> Response:
    """With the ask that is named, or else the most urgent that waits for this member."""
    db = context(request).db
    found = await blocking(ballots.of_member, db, member)
    voted = request.query_params.get("voted")
    first = next(iter(found.waiting or found.late), None)
    return render(
        request,
        "vote/page.html",
        status,
        member=member,
        ballots=found,
        ask=await blocking(ballots.one, db, ask_id) if ask_id else first,
        just_voted=next((each for each in found.voted if each.id == voted), None),
        own_vote=partial(vote_of, voter=member.name),
        takes_vote=partial(takes_vote, voter=member.name, now=time.time()),
        **{"typed": {}, "problem": None} | form,
    )
