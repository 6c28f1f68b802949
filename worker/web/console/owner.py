"""The page that the owner's message links to. Its token stands in for a sign-in, for one ask."""

import time
from collections.abc import Mapping

from fastapi import APIRouter, Request, Response
from pydantic import ValidationError

from askrelay import counting
from askrelay.models import AskFields
from askrelay.request import ResolveRequest, problems
from askrelay.words import cut
from worker.asks.ask import AskState
from worker.callers.keys import Caller
from worker.errors import AlreadySettled, Invalid
from worker.memory import listing
from worker.owner import outbox
from worker.owner.text import why_asked
from worker.privacy import masking
from worker.relay import Relay
from worker.web.asks import Id
from worker.web.console import forms
from worker.web.console.ask_form import AFTER_A_LABEL
from worker.web.console.paths import redirect
from worker.web.console.rendering import PageRoute, render
from worker.web.context import blocking, context

router = APIRouter(route_class=PageRoute)

LATE_SECONDS = 24 * 3600


@router.get("/owner/{token}")
async def show(request: Request, token: Id) -> Response:
    """Decides nothing: chat apps open links by themselves, for a preview."""
    return await _page(request, token)


@router.post("/owner/{token}")
async def answer(request: Request, token: Id) -> Response:
    # Another site cannot know the token, so this form needs no cookie to prove where it is from.
    relay, form = context(request).relay, await forms.fields(request)
    caller, ask = await _linked(request, token)
    try:
        await blocking(give_answer, relay, caller, ask.id, form, _link_may_correct(ask))
    except AlreadySettled:
        return await _page(request, token, 409, typed=form)
    except Invalid as error:
        return await _page(request, token, 422, typed=form, problem=str(error))
    return redirect(request, f"/owner/{token}?sent")


def give_answer(
    relay: Relay, caller: Caller, ask_id: str, form: Mapping[str, str], may_correct: bool = True
) -> None:
    """A form that is sent twice is taken once, and refused neither time."""
    given = typed_answer(listing.state(relay.db, caller, ask_id).fields, form)
    give = relay.correct if may_correct and "correct" in form else relay.resolve
    try:
        give(caller, ask_id, given)
    except AlreadySettled:
        held = listing.state(relay.db, caller, ask_id).verdict
        taken = held and held.by == "owner" and (held.answer, held.note)
        if taken != (given.answer, given.note):
            raise


def typed_answer(ask: AskFields, form: Mapping[str, str]) -> ResolveRequest:
    """An option comes as its number, since the page may show it masked."""
    options = {str(number): option for number, option in enumerate(ask.options or [])}
    given = options.get(form.get("option", "")) or form.get("answer", "")
    try:
        return ResolveRequest(answer=given, note=form.get("note") or None)
    except ValidationError as error:
        raise Invalid.of(problems(error, AFTER_A_LABEL)) from None


def _link_may_correct(ask: AskState) -> bool:
    """A link gives one answer, up to a day late. It stays in a chat, so it cannot change that."""
    lately = ask.settled_at is not None and time.time() < ask.settled_at + LATE_SECONDS
    return lately and not ask.owner_answered and ask.status != "cancelled"


async def _linked(request: Request, token: str) -> tuple[Caller, AskState]:
    db = context(request).db
    caller, ask_id = await blocking(outbox.ask_for, db, token)
    return caller, await blocking(listing.state, db, caller, ask_id)


async def _page(request: Request, token: str, status: int = 200, **form: object) -> Response:
    _, ask = await _linked(request, token)
    tally = counting.tally(ask.fields, ask.responses)
    values = {
        "ask": ask,
        # The link travels through a chat service, so the page shows no more than the message.
        "shown": _masked(ask.fields),
        "tally": tally,
        "lead": counting.standing(
            ask.fields, tally, lambda name: f"“{cut(masking.masked(name), 80)}”"
        ),
        "latest": context(request).db.view(ask).latest,
        "sent": "sent" in request.query_params and request.method == "GET",
        "why_asked": why_asked(ask),
        "may_correct": _link_may_correct(ask),
        "typed": {},
        "problem": None,
    }
    page = render(request, "owner.html", status, **values | form)
    page.headers["Referrer-Policy"] = "no-referrer"
    return page


def _masked(ask: AskFields) -> AskFields:
    shown = masking.public(
        ask.model_copy(update={"mask": True, "owner_role": "backup", "voters": "crowd"})
    )
    if ask.fallback and ask.options and shown.options:
        return shown.model_copy(update={"fallback": shown.options[ask.options.index(ask.fallback)]})
    return shown.model_copy(update={"fallback": ask.fallback and masking.masked(ask.fallback)})
