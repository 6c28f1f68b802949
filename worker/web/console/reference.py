"""`/docs`: the OpenAPI document as a page."""

from dataclasses import replace

from fastapi import APIRouter, Request, Response
from fastapi.responses import JSONResponse

from askrelay.models import Event
from askrelay.models import Response as Vote
from askrelay.request import AskRequest
from worker.asks import lifecycle
from worker.asks.ask import utc
from worker.privacy.masking import screen
from worker.web.console.rendering import HEADERS, render
from worker.web.console.sessions import Viewer
from worker.web.context import context
from worker.web.openapi import document

router = APIRouter()

_ASKED = {
    "prompt": "A card was declined at checkout. Which message is better?",
    "options": ["Apologise", "Just state it"],
    "fallback": "Apologise",
    "callback_url": "https://your-app.example/hooks/ask",
}


@router.get("/docs")
async def docs(request: Request, _: Viewer) -> Response:
    spec, address = document(request.app), context(request).relay.settings.base_url
    return render(request, "docs.html", spec=spec, address=address, asked=_ASKED, event=_event())


@router.get("/openapi.json")
async def docs_as_json(request: Request, _: Viewer) -> Response:
    """It is here so that a browser, which has a session and cannot send a key, may open it."""
    return JSONResponse(document(request.app), headers=HEADERS)


def _event() -> Event:
    """The example's webhook, made by the relay's own rules so that it cannot go out of date."""
    fields, now = AskRequest.model_validate(_ASKED), 1_800_000_000
    ask = lifecycle.accepted("ask_1", fields, screen(fields, None), 0, 1, now - 90)
    votes = [Vote(selected_option=1, answer="Just state it", confidence=4)] * 3
    posted = replace(ask.question, state="open", service_id="q_1", submitted_at=now - 89)
    voted = replace(posted, expires_at=now + 3511, responses=votes, received=3, seen_at=now)
    data = lifecycle.judged(replace(ask, question=voted), now).view(simulated=False)
    return Event(id="evt_1", type="ask.consensus", timestamp=utc(now), sequence=1, data=data)
