"""The runoff: a second, ordinary ask, whose options are the responses to a text ask."""

import hashlib
import json
from collections.abc import Sequence
from contextlib import suppress

from askrelay.counting import tally
from askrelay.models import Ask, AskFields, Reason, Response
from askrelay.request import LONGEST_LINE, MOST_OPTIONS, AskRequest, RunoffRequest
from askrelay.text import normalized
from askrelay.words import counted
from worker.asks.ask import AskState, utc
from worker.callers.keys import Caller
from worker.errors import NoSuchRecord, NothingToVoteOn, TooEarly
from worker.history import listing
from worker.privacy.masking import PersonalData, screen
from worker.relay import Relay
from worker.steps.intake import Accepted, NewAsks
from worker.web.bodies import invalid, validated
from worker.webhooks import events

INHERITED = {"prompt", "fallback", "audience", "topic", "metadata", "mask", "callback_url"}
INHERITED |= {"voters", "owner_role", "ask_owner_seconds"}


def start(relay: Relay, caller: Caller, ask_id: str, given: RunoffRequest, local: bool) -> Accepted:
    """The runoff belongs to the first ask's caller, whose secret signs what its receiver gets."""
    first = listing.state(relay.db, caller, ask_id)
    asker, headers, was_local = listing.origin(relay.db, caller, ask_id)
    fields = first.fields.model_dump(include=INHERITED)
    if given.callback_url in (None, first.fields.callback_url):
        fields["callback_headers"], local = headers, local or was_local
    fields |= given.model_dump(exclude_unset=True, exclude={"only", "without"})
    voting = first.fields.model_copy(update=fields)
    _check(first, given, voting)

    # Later responses are left out unless they are named, since nobody may have read them.
    at_settling = events.of_ask(relay.db, caller, ask_id)[0].data.responses
    wanted = _wanted(first, first.responses if given.only else at_settling, given)
    options, left_out = _options(voting, wanted, relay.settings.personal_data)
    if given.only and left_out:
        raise invalid("only", left_out[0].message)
    if not options[1:]:
        raise NothingToVoteOn(
            "no response is left to set against the fallback; late ones must be named in `only`"
        )
    options.sort(key=lambda text: _digest(first.id, text))
    ask = validated(AskRequest, fields | {"options": options})
    origin = {"runoff_of": first.id, "suggested_by": first.fields.voters}
    new_id = _id(relay, asker, first, ask, given)
    new = NewAsks([ask.model_copy(update=origin)], ask_id=new_id, local=local, warnings=left_out)
    return relay.enqueue(asker, new)[0]


def candidates(first: Ask, personal_data: PersonalData) -> list[str]:
    """The distinct responses that could be options, the commonest first."""
    distinct = (row.answer for row in tally(first, first.responses))
    return [text for text in distinct if _as_option(first, text, personal_data)]


def _check(first: AskState, given: RunoffRequest, voting: AskFields) -> None:
    if first.fields.options:
        raise invalid("type", "only a text ask can have a runoff")
    if first.fields.is_private and not voting.is_private:
        raise invalid("voters", "must not be the crowd, since the first ask was private")
    if not (fallback := voting.fallback):
        raise invalid("fallback", "is required, since the first ask has none")
    validated(RunoffRequest, {"fallback": fallback})
    if not first.settled:
        raise TooEarly("the ask has not settled yet: wait for its responses")
    # A typing mistake in `without` would post the very response that was to be left out.
    known = {normalized(response.answer) for response in first.responses}
    for name, texts in (("only", given.only or []), ("without", given.without)):
        for index, text in enumerate(texts):
            if normalized(text) not in known:
                raise invalid(
                    f"{name}[{index}]", "is not one of the responses: give its whole text"
                )


def _wanted(first: AskState, responses: Sequence[Response], given: RunoffRequest) -> list[str]:
    """The commonest first. Equals are in an order that no voter could have chosen."""
    rows = tally(first.fields, responses)
    rows.sort(key=lambda row: (-row.votes, _digest(row.answer, first.created_at)))
    named = {normalized(text) for text in given.only or (row.answer for row in rows)}
    named -= {normalized(text) for text in given.without}
    return [row.answer for row in rows if normalized(row.answer) in named]


def _options(
    ask: AskFields, wanted: Sequence[str], personal_data: PersonalData
) -> tuple[list[str], list[Reason]]:
    """The fallback and then the responses that fit, with a warning for each kind that does not."""
    fallback, unfit = ask.fallback or "", 0
    by_look = {normalized(_as_option(ask, fallback, personal_data) or fallback): fallback}
    for text in wanted:
        if shown := _as_option(ask, text, personal_data):
            by_look.setdefault(normalized(shown), text)
        else:
            unfit += 1
    reasons = {
        f"an option has at most {LONGEST_LINE:,} characters, and no text that is refused": unfit,
        f"there is room for {MOST_OPTIONS - 1} beside the fallback": len(by_look) - MOST_OPTIONS,
    }
    return list(by_look.values())[:MOST_OPTIONS], [
        Reason(code="LEFT_OUT", message=f"{counted(count, 'response')} cannot be voted on: {why}")
        for why, count in reasons.items()
        if count > 0
    ]


def _as_option(ask: AskFields, text: str, personal_data: PersonalData) -> str | None:
    """What the voters would read, or None if it cannot be put to them."""
    if len(text) > LONGEST_LINE:
        return None
    screened = screen(ask.model_copy(update={"prompt": text, "options": None}), personal_data)
    return None if screened.problems else screened.public.prompt


def _id(relay: Relay, asker: Caller, first: AskState, ask: AskRequest, given: RunoffRequest) -> str:
    """It follows from the request, so that a repeat finds its runoff, unless that was cancelled."""
    inherited = {"owner_role", "ask_owner_seconds"} - given.model_fields_set
    asked = ask.model_dump(
        exclude={"options", "callback_headers", *inherited}, exclude_defaults=True
    )
    chosen = [
        sorted(map(normalized, texts)) for texts in (given.without, given.only) if texts is not None
    ]
    new_id = f"ask_{_digest(asked, first.id, utc(first.created_at).timestamp(), *chosen)}"
    with suppress(NoSuchRecord):
        while listing.state(relay.db, asker, new_id).status == "cancelled":
            new_id = f"ask_{_digest(new_id)}"
    return new_id


def _digest(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:24]
