"""What the console's buttons do."""

from contextlib import suppress
from urllib.parse import quote

from fastapi import APIRouter, Request, Response

from askrelay.request import UNSTORABLE, RunoffRequest
from worker.errors import Forbidden, Invalid, LimitReached, NoSuchRecord, NothingToVoteOn, Refusal
from worker.history import listing
from worker.privacy.masking import LONGEST_TEXT
from worker.web import runoff
from worker.web.access import is_local, may_answer
from worker.web.asks import Id, enqueue
from worker.web.bodies import validated
from worker.web.console import ask_form
from worker.web.console.forms import Form, onward
from worker.web.console.owner import give_answer
from worker.web.console.pages import ask_page, overview_page
from worker.web.console.paths import Here, redirect
from worker.web.console.sessions import Viewer
from worker.web.context import blocking, context
from worker.web.recall import recalled

router = APIRouter()

RECALLED = 5


@router.post("/asks")
async def ask(request: Request, caller: Viewer, form: Form, place: Here) -> Response:
    try:
        accepted = await enqueue(request, caller, ask_form.read(form))
        return redirect(request, f"{place.ask_path(accepted.ask.id)}#sent=ask")
    except Invalid as error:
        problems = ask_form.mistakes(error)
    except LimitReached as error:
        problems = {"prompt": f"The question was not taken: {error}."}
    return await overview_page(request, caller, place, 422, typed=form, problems=problems)


@router.post("/recall")
async def said_before(request: Request, caller: Viewer, form: Form, place: Here) -> Response:
    prompt = form.get("prompt", "")[:LONGEST_TEXT]
    # With a question typed, what was said under other topics is worth seeing too.
    topic = "" if prompt.strip() else UNSTORABLE.sub("", form.get("topic", ""))
    found = await recalled(request, caller, prompt, RECALLED, topic)
    return await overview_page(request, caller, place, typed=form, recalled=found)


@router.post("/asks/{ask_id:path}/cancel")
async def cancel(request: Request, caller: Viewer, _: Form, ask_id: Id, place: Here) -> Response:
    relay = context(request).relay
    await blocking(relay.cancel, caller, ask_id)
    if (await blocking(listing.state, relay.db, caller, ask_id)).status == "cancelled":
        return redirect(request, place.ask_path(ask_id))
    problem = "it had already ended, so it was not cancelled"
    return await ask_page(request, caller, ask_id, place, 409, problem=problem)


@router.post("/asks/{ask_id:path}/resolve")
async def resolve(
    request: Request, caller: Viewer, form: Form, ask_id: Id, place: Here
) -> Response:
    if not may_answer(caller):
        raise Forbidden("only an admin's key can answer as the owner")
    try:
        await blocking(give_answer, context(request).relay, caller, ask_id, form)
        return redirect(request, f"{place.ask_path(ask_id)}#sent=answer-{quote(ask_id)}")
    except Refusal as error:
        status, problem = error.status, str(error)
    return await ask_page(request, caller, ask_id, place, status, problem=problem, typed=form)


@router.post("/asks/{ask_id:path}/runoff")
async def vote(request: Request, caller: Viewer, form: Form, ask_id: Id, place: Here) -> Response:
    only = [text for name, text in form.items() if name.startswith("only-")]
    relay, local = context(request).relay, is_local(request)
    try:
        if not only:
            raise NothingToVoteOn("tick at least one answer to set against your fallback")
        given = validated(RunoffRequest, {"fallback": form.get("fallback"), "only": only})
        accepted = await blocking(runoff.start, relay, caller, ask_id, given, local)
        return redirect(request, place.ask_path(accepted.ask.id))
    except Refusal as error:
        status, problem = error.status, str(error)
    return await ask_page(request, caller, ask_id, place, status, problem=problem, picked=form)


@router.post("/asks/{ask_id:path}/delete")
async def delete(request: Request, caller: Viewer, _: Form, ask_id: Id, place: Here) -> Response:
    with suppress(NoSuchRecord):  # A double click sends the form twice.
        await blocking(context(request).relay.delete, caller, ask_id)
    return redirect(request, f"{place.list_path()}#asks")


@router.post("/events/redeliver")
async def redeliver_all_failed(request: Request, caller: Viewer, form: Form) -> Response:
    await blocking(context(request).relay.redeliver_failed, caller, 0)
    return redirect(request, onward(form))


@router.post("/events/{event_id}/redeliver")
async def redeliver(request: Request, caller: Viewer, form: Form, event_id: Id) -> Response:
    await blocking(context(request).relay.redeliver, caller, event_id)
    return redirect(request, onward(form))
