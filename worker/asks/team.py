"""The rules of a team's ask: its defaults, and when a member may vote."""

from dataclasses import replace

from askrelay.models import AskFields, Response
from askrelay.outgoing import FROM_THE_TEAM
from askrelay.request import THRESHOLD, Problem
from worker.asks.ask import AskState
from worker.asks.question import Question

LATE_SECONDS = 24 * 3600
"""How long an ask that expired still takes votes."""

NO_MEMBERS = Problem(
    field="voters", message="the team has no members: add one with `askrelay team add NAME`"
)
NO_CROWD = Problem(
    field="voters", message="the crowd cannot be asked, since ASK_A_HUMAN_AGENT_ID is not set"
)


def with_defaults(ask: AskFields, team_size: int) -> AskFields:
    """Everybody may vote, more than half decide, and they have until the caller's deadline."""
    given = ask.model_dump(include=FROM_THE_TEAM, exclude_unset=True)
    wanted = given.get("min_responses", team_size)
    seconds = max(ask.timeout_seconds, ask.decide_within_seconds or 0)
    defaults = {"min_responses": wanted, "quorum": wanted // 2 + 1, "timeout_seconds": seconds}
    return ask.model_copy(update=defaults | given)


def problems(ask: AskFields, team_size: int) -> list[Problem]:
    if not team_size:
        return [NO_MEMBERS]
    too_many = f"must be at most the team's size ({team_size})"
    for_the_crowd = "is only for the crowd: give the team a quorum"
    found = {
        "min_responses": ask.min_responses > team_size and too_many,
        "quorum": ask.quorum > ask.min_responses
        and f"must be at most min_responses ({ask.min_responses}), by default the team's size",
        "min_probability": ask.min_probability and for_the_crowd,
        "threshold": ask.threshold != THRESHOLD and for_the_crowd,
    }
    return [Problem(field=field, message=message) for field, message in found.items() if message]


def vote_of(ask: AskState, voter: str) -> Response | None:
    return next((vote for vote in ask.responses if vote.voter == voter), None)


def takes_vote(ask: AskState, voter: str, now: float) -> bool:
    """A vote can be changed until the ask settles. One that expired still takes first votes."""
    if vote_of(ask, voter):
        return not ask.settled
    late = ask.state == "expired" and now < (ask.settled_at or 0) + LATE_SECONDS
    return ask.question.state == "open" and (not ask.settled or (late and ask.votes_may_decide))


def with_vote(ask: AskState, voter: str, answer: str, note: str | None, now: float) -> Question:
    """The ask's question, with this vote in place of any earlier one by the same member."""
    question, option = ask.question, None
    if ask.fields.options and question.body.options:
        option = ask.fields.options.index(answer)
        option = ask.option_order.index(option) if ask.option_order else option
        answer = question.body.options[option]
    timed = zip(question.responses, question.response_times or [], strict=True)
    votes = {vote: at for vote, at in timed if vote.voter != voter}
    votes[Response(selected_option=option, answer=answer, voter=voter, note=note)] = now
    question = replace(
        question, responses=list(votes), response_times=list(votes.values()), received=len(votes)
    )
    if question.received >= question.body.min_responses:
        return replace(question, state="closed", closed_at=question.closed_at or now)
    return question
