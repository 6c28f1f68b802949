"""Screening an ask as it is accepted, and again before the post, when the rules may be stricter."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from sqlalchemy import select

from askrelay.models import AskFields
from worker.asks.ask import AskState
from worker.asks.question import QuestionBody
from worker.callers.keys import Caller
from worker.db.tables import agents
from worker.privacy import masking
from worker.steps import transitions
from worker.steps.claiming import QuestionClaim
from worker.steps.store import Store

Screen = Callable[[AskFields], masking.Screened]


def screen_for(store: Store, caller: Caller) -> Screen:
    if not caller.agent:
        return _screen(store, store.agent_id)
    with store.db.read() as connection:
        own = select(agents.c.agent_id).where(agents.c.number == caller.agent)
        return _screen(store, connection.scalars(own).one())


def _screen(store: Store, agent_id: str) -> Screen:
    agent_ids = {agent_id, store.agent_id}
    return partial(masking.screen, personal_data=store.personal_data, agent_ids=agent_ids)


def screened_again(store: Store, claim: QuestionClaim) -> QuestionClaim:
    """The claim, with the text that is to be posted. If that has changed, it is stored first."""
    question, screen = claim.question, _screen(store, claim.agent.agent_id)
    if (body := _public(question.body, screen, mask=True)) == question.body:
        return claim
    with store.db.write() as connection:
        number = question.number
        locked = transitions.lock(connection, [number], store.db.clock()).get(number)
        # With no ask left, the question may have been erased, and must not get its text back.
        if locked and (asks := locked.stored_asks.values()):
            body = _public(question.body, screen, mask=any(ask.fields.mask for ask in asks))
            locked.question = replace(locked.question, body=body)
            locked.edited_asks = {ask.id: _warned(ask, screen) for ask in asks}
            transitions.save(store, connection, [locked], store.db.clock())
    return replace(claim, question=replace(question, body=body))


def _public(body: QuestionBody, screen: Screen, mask: bool) -> QuestionBody:
    shown = screen(AskFields.model_construct(**dict(body), fallback=None, mask=mask)).public
    return body.model_copy(update={"prompt": shown.prompt, "options": shown.options})


def _warned(ask: AskState, screen: Screen) -> AskState:
    earlier = [each for each in ask.text_warnings or () if each.code != "PERSONAL_DATA"]
    by_code = {each.code: each for each in (*earlier, *screen(ask.fields).warnings)}
    return replace(ask, text_warnings=list(by_code.values()) or None)
