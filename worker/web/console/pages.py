"""The main pages: the overview, the report, and one ask."""

import secrets
import time
from functools import partial
from typing import Any

from fastapi import APIRouter, Request, Response

from askrelay.counting import tally
from askrelay.models import UNSETTLED, Ask
from askrelay.outlook import held_up, waits_for_owner
from worker.asks.team import takes_vote
from worker.callers.keys import Caller
from worker.history import listing, meaning, report, totals
from worker.messages import outbox
from worker.messages.text import why_asked
from worker.ops import health, snapshot
from worker.relay import Relay
from worker.team import members
from worker.web.access import may_answer
from worker.web.asks import Id
from worker.web.console.arrivals import Arrivals
from worker.web.console.ask_form import LABELS
from worker.web.console.paths import Here, Place
from worker.web.console.rendering import render
from worker.web.console.sessions import Viewer
from worker.web.context import blocking, context
from worker.web.recall import Days
from worker.web.runoff import candidates
from worker.webhooks import events

router = APIRouter()

PAGE_SIZE = 25
FOR_OWNER_LISTED = 10


@router.get("/")
async def home(request: Request, caller: Viewer, place: Here) -> Response:
    return await overview_page(request, caller, place)


@router.get("/report")
async def report_page(request: Request, caller: Viewer, place: Here, days: Days = 30) -> Response:
    found = await blocking(report.report, context(request).db, caller, days, place.topic)
    return render(request, "report.html", report=found, days=days, place=place)


@router.get("/asks/{ask_id:path}")
async def one_ask(request: Request, caller: Viewer, ask_id: Id, place: Here) -> Response:
    return await ask_page(request, caller, ask_id, place)


async def overview_page(
    request: Request, caller: Caller, place: Place, status: int = 200, **form: object
) -> Response:
    """`form` is what a sent form brings back: its `typed`, and its `problems` or `recalled`."""
    relay = context(request).relay
    values = await blocking(_overview, relay, caller, place)
    if trouble := context(request).meaning.trouble:
        values["troubles"].append(health.Finding("recall", "warning", trouble, meaning.FIX))
    values |= {"typed": {}, "problems": {}, "recalled": None, "nonce": secrets.token_hex(12)}
    return render(request, "home.html", status, place=place, labels=LABELS, **values | form)


async def ask_page(
    request: Request, caller: Caller, ask_id: str, place: Place, status: int = 200, **form: object
) -> Response:
    """`form` is what a refused form brings back: its `problem` and its `typed`."""
    values = await blocking(_ask, context(request).relay, caller, ask_id)
    values |= {"typed": {}, "picked": {}, "problem": None}
    return render(request, "ask.html", status, place=place, **values | form)


def _overview(relay: Relay, caller: Caller, place: Place) -> dict[str, Any]:
    db, now = relay.db, time.time()
    seen = snapshot.take(db, caller, relay.limits, now, relay.default_agent)
    urgent, total = listing.for_owner(db, caller, FOR_OWNER_LISTED)
    newest = partial(listing.page, db, caller, relay.limits, PAGE_SIZE)
    page = newest(place)
    listed = [ask.id for ask in page.asks]
    return {
        "seen": seen,
        "totals": totals.by_status(db, caller),
        "troubles": [each for each in health.findings(seen) if each.status != "ok"],
        # The newest stand for the rest, so that a refresh reads few rows.
        "held_up": held_up(ask for status in UNSETTLED for ask in newest(Place(status)).asks),
        "team": members.names(db),
        "has_crowd": bool(caller.agent or relay.default_agent),
        "for_owner": urgent,
        "for_owner_total": total,
        "messages": outbox.states(db, [ask.id for ask in urgent]),
        "recent": report.recent(db, caller),
        "day": totals.last_day(db, caller, now),
        "page": page,
        "deliveries": events.delivery_statuses(db, listed),
        "askers": listing.askers(db, caller, [ask.id for ask in urgent] + listed),
    }


def _ask(relay: Relay, caller: Caller, ask_id: str) -> dict[str, Any]:
    db, now = relay.db, time.time()
    ask, state = listing.get(db, caller, ask_id, relay.limits), listing.state(db, caller, ask_id)
    told, team = events.of_ask(db, caller, ask_id), members.names(db)
    messages = {whom: outbox.states(db, [ask_id], whom).get(ask_id) for whom in ("team", "owner")}
    return {
        "ask": ask,
        "state": state,
        "stalled": [] if ask.settled else _stalled(relay, caller, ask, now),
        "tally": tally(ask, ask.responses),
        "team": team,
        "takes_votes": ask.watching
        or (ask.voters == "team" and any(takes_vote(state, name, now) for name in team)),
        "candidates": [] if ask.options else candidates(ask, relay.settings.personal_data),
        "runoff": ask.runoff and listing.get(db, caller, ask.runoff, relay.limits),
        "events": told,
        "arrivals": Arrivals(state, told),
        "messages": messages,
        "askers": listing.askers(db, caller, [ask_id]),
        "why_asked": why_asked(state),
        "may_answer": may_answer(caller),
    }


def _stalled(relay: Relay, caller: Caller, ask: Ask, now: float) -> list[health.Finding]:
    """What is wrong with the relay that keeps this ask from moving."""
    seen = snapshot.take(relay.db, caller, relay.limits, now, relay.default_agent)
    by_agent = ask.waiting_for and not waits_for_owner(ask)
    checks = ("workers", "work", "agents") if by_agent else ("workers", "work")
    return [
        each
        for each in health.findings(seen)
        if each.status != "ok" and each.check in checks and each.ask_id in (None, ask.id)
    ]
