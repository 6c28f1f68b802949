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
    body, screen = claim.question.body, _screen(store, claim.agent.agent_id)

    def shown(mask: bool) -> QuestionBody:
        fields = AskFields.model_construct(**dict(body), fallback=None, mask=mask)
        public = screen(fields).public
        return body.model_copy(update={"prompt": public.prompt, "options": public.options})

    if shown(mask=True) == body:
        return claim
    with store.db.write() as connection:
        locked = transitions.lock(connection, [claim.question.number], store.db.clock()).values()
        asks = [ask for it in locked for ask in it.stored_asks.values()]
        public = shown(mask=not asks or any(ask.fields.mask for ask in asks))
        for it in locked if asks and public != body else ():
            it.question = replace(it.question, body=public)
            for ask in asks:
                it.edited_asks[ask.id] = _warned(ask, screen)
            transitions.save(store, connection, [it], store.db.clock())
    return replace(claim, question=replace(claim.question, body=public))


def _warned(ask: AskState, screen: Screen) -> AskState:
    earlier = [each for each in ask.text_warnings or () if each.code != "PERSONAL_DATA"]
    by_code = {each.code: each for each in (*earlier, *screen(ask.fields).warnings)}
    return replace(ask, text_warnings=list(by_code.values()))
