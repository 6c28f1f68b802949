"""A last look before the post, since an ask may have been queued under laxer rules or settings."""

from dataclasses import replace

from askrelay.models import AskFields
from worker.asks.question import QuestionBody
from worker.privacy.masking import screen
from worker.steps import transitions
from worker.steps.claiming import QuestionClaim
from worker.steps.store import Store


def screened_again(store: Store, claim: QuestionClaim) -> QuestionClaim:
    """The claim, with the text that is to be posted. If that has changed, it is stored first."""
    body, agent_ids = claim.question.body, {claim.agent.agent_id, store.agent_id}

    def shown(mask: bool) -> QuestionBody:
        fields = AskFields.model_construct(**dict(body), fallback=None, mask=mask)
        public = screen(fields, store.personal_data, agent_ids).public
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
                warnings = screen(ask.fields, store.personal_data, agent_ids).warnings
                it.edited_asks[ask.id] = replace(ask, text_warnings=warnings)
            transitions.save(store, connection, [it], store.db.clock())
    return replace(claim, question=replace(claim.question, body=public))
