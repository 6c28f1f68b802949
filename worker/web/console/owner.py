"""The page that the owner's message links to. Its token stands in for a sign-in, for one ask."""

import time
from collections.abc import Mapping
from typing import Any

from fastapi import APIRouter, Request, Response

from askrelay import counting
from askrelay.models import AskFields
from askrelay.request import ResolveRequest
from askrelay.words import cut_apart
from worker.asks.ask import AskState
from worker.asks.verdict import Verdict
from worker.callers.keys import Caller
from worker.errors import AlreadySettled, Invalid
from worker.history import listing
from worker.messages import outbox
from worker.messages.text import why_asked
from worker.privacy import masking
from worker.relay import Relay
from worker.web.asks import Id
from worker.web.bodies import validated
from worker.web.console import forms
from worker.web.console.ask_form import AFTER_A_LABEL
from worker.web.console.paths import redirect
from worker.web.console.rendering import render
from worker.web.context import blocking, context
from worker.webhooks import events

router = APIRouter()

LATE_SECONDS = 24 * 3600
NOT_TAKEN = "your answer was not taken, because the ask now has the verdict below"


@router.get("/owner/{token}")
async def show(request: Request, token: Id) -> Response:
    """Decides nothing: chat apps open links by themselves, for a preview."""
    return await _page(request, token)


@router.post("/owner/{token}")
async def answer(request: Request, token: Id) -> Response:
    # Another site cannot know the token, so this form needs no cookie to prove where it is from.
    relay, form = context(request).relay, await forms.fields(request)
    caller, ask = await blocking(_linked, relay, token)
    try:
        number = await blocking(give_answer, relay, caller, ask.id, form, _link_may_correct(ask))
    except (AlreadySettled, Invalid) as error:
        return await _page(request, token, error.status, typed=form, problem=str(error))
    return redirect(request, f"/owner/{token}?sent={number}")


def give_answer(
    relay: Relay, caller: Caller, ask_id: str, form: Mapping[str, str], may_correct: bool = True
) -> int:
    """Returns the number of the verdict that it became. A form that is sent twice is taken once."""
    ask = listing.state(relay.db, caller, ask_id)
    given = typed_answer(ask.fields, form)
    # A form corrects only the verdict that its page showed.
    corrects = may_correct and ask.settled and form.get("correct") == str(ask.sequence)
    try:
        (relay.correct if corrects else relay.resolve)(caller, ask_id, given)
    except AlreadySettled:
        if listing.state(relay.db, caller, ask_id).verdict != Verdict(by="owner", **dict(given)):
            raise AlreadySettled(NOT_TAKEN) from None
    return listing.state(relay.db, caller, ask_id).sequence


def typed_answer(ask: AskFields, form: Mapping[str, str]) -> ResolveRequest:
    """An option comes as its number, since the page may show it masked."""
    options = {str(number): option for number, option in enumerate(ask.options or [])}
    given = options.get(form.get("option", "")) or form.get("answer", "")
    fields = {"answer": given, "note": form.get("note") or None}
    return validated(ResolveRequest, fields, AFTER_A_LABEL)


def _link_may_correct(ask: AskState) -> bool:
    """A link gives one answer, up to a day late. It stays in a chat, so it cannot change that."""
    lately = ask.settled_at is not None and time.time() < ask.settled_at + LATE_SECONDS
    return lately and not ask.owner_answered and ask.status != "cancelled"


def _linked(relay: Relay, token: str) -> tuple[Caller, AskState]:
    caller, ask_id = outbox.ask_for(relay.db, token)
    return caller, listing.state(relay.db, caller, ask_id)


async def _page(request: Request, token: str, status: int = 200, **form: object) -> Response:
    values = await blocking(_shown, context(request).relay, token)
    values |= {"typed": {}, "problem": None, "sent": not form and request.query_params.get("sent")}
    page = render(request, "owner.html", status, **values | form)
    page.headers["Referrer-Policy"] = "no-referrer"
    return page


def _shown(relay: Relay, token: str) -> dict[str, Any]:
    """The link travels through a chat service, so the page shows no secret."""
    caller, ask = _linked(relay, token)
    as_if_posted = {"mask": True, "owner_role": "backup", "voters": "crowd"}
    public = masking.screen(ask.fields.model_copy(update=as_if_posted), "warn").public
    options = dict(zip(ask.fields.options or (), public.options or (), strict=True))

    def shown(text: str) -> str:
        return options.get(text) or masking.masked(text)

    tally = counting.tally(ask.fields, ask.responses)
    names = cut_apart((shown(row.answer) for row in tally), 80)
    return {
        "ask": ask,
        "shown": shown,
        "prompt": public.prompt,
        "options": public.options,
        "tally": tally,
        "lead": counting.standing(ask.fields, tally, lambda name: f"“{names[shown(name)]}”"),
        "events": events.of_ask(relay.db, caller, ask.id),
        "why_asked": why_asked(ask),
        "may_correct": _link_may_correct(ask),
    }
