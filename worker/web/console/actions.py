"""What the console's buttons do: ask, cancel and redeliver."""

import hashlib
import json
import re

from fastapi import APIRouter, Request, Response
from fastapi.responses import RedirectResponse
from pydantic import ValidationError

from askrelay.request import AskRequest, Problem, problems
from worker.errors import LimitReached
from worker.web.asks import Id
from worker.web.console.forms import Form, onward
from worker.web.console.pages import overview_page
from worker.web.console.rendering import PageRoute, ask_path
from worker.web.console.sessions import Viewer
from worker.web.context import blocking, context

router = APIRouter(route_class=PageRoute)

_TEXTS = "prompt", "fallback", "stop", "callback_url"
_NUMBERS = "min_responses", "timeout_seconds", "decide_within_seconds"
_AFTER_A_LABEL = {
    "greater_than_equal": "should be greater than or equal to {ge}",
    "int_type": "should be a valid integer",
    "less_than_equal": "should be less than or equal to {le}",
    "literal_error": "should be {expected}",
    "string_too_long": "should have at most {max_length} characters",
}
"""By error type. Pydantic's own messages begin with "Input", where the form has a label."""


@router.post("/asks")
async def ask(request: Request, caller: Viewer, form: Form) -> Response:
    ctx = context(request)
    try:
        asked = AskRequest.model_validate(_fields(form))
        if not (refused := ctx.relay.callback_refusal(asked)):
            (accepted,) = await ctx.enqueue(caller, [asked])
            return RedirectResponse(ask_path(accepted.ask.id), 303)
        found = [Problem(field="callback_url", message=f"is refused: {refused}")]
    except ValidationError as error:
        found = problems(error, _AFTER_A_LABEL)
    except LimitReached as error:
        found = [Problem(field="prompt", message=f"was not taken: {error}")]
    return await overview_page(request, caller, typed=form, problems=found)


@router.post("/asks/{ask_id:path}/cancel")
async def cancel(request: Request, caller: Viewer, _: Form, ask_id: Id) -> Response:
    await blocking(context(request).relay.cancel, caller, ask_id)
    return RedirectResponse(ask_path(ask_id), 303)


@router.post("/events/redeliver")
async def redeliver_all_failed(request: Request, caller: Viewer, form: Form) -> Response:
    await blocking(context(request).relay.redeliver_failed, caller, 0)
    return onward(form)


@router.post("/events/{event_id}/redeliver")
async def redeliver(request: Request, caller: Viewer, form: Form, event_id: Id) -> Response:
    await blocking(context(request).relay.redeliver, caller, event_id)
    return onward(form)


def _fields(form: dict[str, str]) -> dict[str, object]:
    options = [line.strip() for line in form.get("options", "").split("\n") if line.strip()]
    fields: dict[str, object] = {name: form.get(name) or None for name in _TEXTS}
    fields |= {name: _whole(form.get(name, "")) for name in _NUMBERS}
    fields |= {"options": options or None, "audience": form.get("audience", "").split() or None}
    # The same form sent twice is one ask. Going back and changing it makes another.
    if nonce := form.get("nonce"):
        digest = hashlib.sha256(json.dumps([nonce, fields]).encode()).hexdigest()
        fields["idempotency_key"] = f"console-{digest[:24]}"
    return fields


def _whole(text: str) -> int | str | None:
    """Anything but digits is left as it is, for the validation to refuse by name."""
    return int(text) if re.fullmatch("-?[0-9]{1,18}", text) else text or None
