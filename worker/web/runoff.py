"""The runoff: a second, ordinary ask, whose options are the responses to a text ask."""

import hashlib
import json
from contextlib import suppress

from pydantic import TypeAdapter, ValidationError

from askrelay.counting import tally
from askrelay.gist import gist
from askrelay.models import Ask
from askrelay.request import AskRequest, Line, RunoffRequest
from worker.callers.keys import Caller
from worker.errors import NothingToVoteOn, NotSettled
from worker.memory import listing
from worker.privacy.masking import PersonalData
from worker.privacy.personal import personal_data_in
from worker.relay import Relay
from worker.steps.intake import Accepted, NewAsks
from worker.web.bodies import invalid, validated

MOST_RESPONSES = 9
INHERITED = {"prompt", "fallback", "audience", "topic", "metadata", "mask", "callback_url"}

_OPTION = TypeAdapter(Line)


def start(relay: Relay, caller: Caller, ask_id: str, given: RunoffRequest, local: bool) -> Accepted:
    """The runoff belongs to the first ask's caller, whose secret signs what its receiver gets."""
    first = listing.get(relay.db, caller, ask_id, relay.limits)
    asker, headers, was_local = listing.origin(relay.db, caller, ask_id)
    written = listing.state(relay.db, caller, ask_id).fields  # With its callback's password.
    fields = written.model_dump(include=INHERITED)
    if given.callback_url in (None, written.callback_url):
        fields["callback_headers"], local = headers, local or was_local
    fields |= given.model_dump(exclude_unset=True, exclude={"without"})
    fields["options"] = _options(first, given, relay.settings.personal_data)
    ask = validated(AskRequest, fields)
    # The id follows from the request, so a repeat finds its ask though late responses have come.
    asked = ask.model_dump(exclude={"options", "callback_headers"}, exclude_defaults=True)
    of = first.id, first.created_at.timestamp(), sorted(map(gist, given.without))
    new_id, ask = f"ask_{_digest(asked, *of)}", ask.model_copy(update={"runoff_of": first.id})
    return relay.enqueue(asker, NewAsks([ask], ask_id=new_id, local=local))[0]


def candidates(first: Ask, personal_data: PersonalData) -> list[str]:
    """The distinct responses that could be posted as options, the commonest first."""
    found = []
    for response in (row.answer for row in tally(first, first.responses)):
        if personal_data != "refuse" or not personal_data_in(response):
            with suppress(ValidationError):
                found.append(_OPTION.validate_python(response))
    return found


def _options(first: Ask, given: RunoffRequest, personal_data: PersonalData) -> list[str]:
    if first.options:
        raise invalid("type", "only a text ask can have a runoff")
    if not (fallback := given.fallback or first.fallback):
        raise invalid("fallback", "is required, since the first ask has none")
    validated(RunoffRequest, {"fallback": fallback})
    if not first.settled:
        raise NotSettled("the ask has not settled yet: wait for its responses")
    left_out = {gist(text) for text in (fallback, *given.without)}
    kept = [text for text in candidates(first, personal_data) if gist(text) not in left_out]
    if not kept:
        raise NothingToVoteOn("no response is left to set against the fallback")
    # A typing mistake here would post the very response that was to be left out.
    known = {gist(response.answer) for response in first.responses}
    for index, text in enumerate(given.without):
        if gist(text) not in known:
            raise invalid(f"without[{index}]", "is not one of the responses: give its whole text")
    return sorted([fallback, *kept[:MOST_RESPONSES]], key=lambda text: _digest(first.id, text))


def _digest(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:24]
