"""Accepting asks: a repeat finds the first, and a new one shares a question or joins the queue."""

import json
import secrets
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache

from sqlalchemy import Connection, bindparam, func, insert, select

from askrelay.models import AskFields, Reason, Voters
from askrelay.outgoing import FROM_THE_TEAM
from askrelay.request import AskRequest, Problem
from worker.asks import lifecycle, schedule, sharing, team
from worker.asks.ask import WAITING, AskState
from worker.asks.changes import Change
from worker.asks.question import NO_AGENT, Question
from worker.asks.votes import folded
from worker.callers.keys import Caller
from worker.db.rows import ASKS, decode, encode, readable_questions
from worker.db.tables import asks, callers, questions
from worker.errors import Forbidden, Invalid, KeyReused, LimitReached
from worker.history import indexing
from worker.limits import queue
from worker.steps import transitions
from worker.steps.screening import screen_for
from worker.steps.store import Store
from worker.team import members

MOST_ALIKE = 20
"""A new ask looks at this many of the questions that read like its own, the newest first,
and as many that the owner has answered."""
MOST_SHARED_TEXT = 1_000_000
"""The characters of earlier responses that a batch may take on. Each ask's event has a copy."""

_LOCK_CALLER = (
    select(callers.c.revoked_at).where(callers.c.number == bindparam("n")).with_for_update()
)
_BY_ID = ASKS.where(asks.c.id == bindparam("id"))
_BY_KEY = ASKS.where(
    asks.c.caller == bindparam("caller"),
    asks.c.idempotency_key.in_(bindparam("keys")),
    asks.c.idempotency_key.is_not(None),
)
_KEY_WAS_SENT = select(func.count()).where(questions.c.idempotency_key == bindparam("id"))
_AGE = func.row_number().over(
    partition_by=[questions.c.key, questions.c.answered_at.is_(None)],
    order_by=[questions.c.answered_at.desc(), questions.c.number.desc()],
)
_BY_AGE = (
    select(questions.c.number, _AGE.label("age"))
    .where(questions.c.key.in_(bindparam("keys")))
    .subquery()
)
_NEWEST = questions.c.number.in_(select(_BY_AGE.c.number).where(_BY_AGE.c.age <= MOST_ALIKE))
_ALIKE = transitions.IN_LOCK_ORDER.where(_NEWEST)
_WAITING_BY_QUESTION = (
    select(asks.c.question, func.count())
    .where(asks.c.question.in_(bindparam("numbers")), asks.c.state.in_(WAITING))
    .group_by(asks.c.question)
)
_INSERT_QUESTIONS = insert(questions).returning(questions.c.asked_by, questions.c.number)


@dataclass(frozen=True)
class NewAsks:
    """Asks to be stored all or none."""

    asks: Sequence[AskFields]
    batch: bool = False
    ask_id: str | None = None
    """The id that its one ask is to have. Such an ask may come twice, and is stored once."""
    local: bool = False
    """The request came straight from this machine, and not through a proxy."""
    warnings: Sequence[Reason] = ()
    """For each of them, beside those about its text."""

    def path(self, index: int, field: str) -> str:
        return f"asks[{index}].{field}" if self.batch else field

    def problem(self, index: int, field: str, message: str) -> Problem:
        return Problem(field=self.path(index, field), message=message)


@dataclass(frozen=True)
class Terms:
    """The settings that bear on taking an ask."""

    max_queued: int = 0
    reuse_seconds: int = 0
    voters: Voters = "crowd"


@dataclass(frozen=True)
class Accepted:
    ask: AskState
    new: bool


@dataclass(frozen=True)
class _Draft:
    """A request, as the ask that it would make."""

    given: AskFields
    ask: AskState
    problems: Sequence[Problem]
    """They stop a new ask, and not a repeat: the settings may have changed since the first."""


def enqueue(
    store: Store, caller: Caller, agent: int, given: NewAsks, terms: Terms
) -> tuple[list[Accepted], list[Change]]:
    """Store the asks, all or none. The changes are those that sharing a question brings at once."""
    # Looking through long prompts for secrets takes time, in which no lock should be held.
    drafts = _drafts(store, caller, agent, given, terms)
    with store.db.write() as connection:
        # With the caller locked, nobody else can take its keys, ids, positions or questions.
        if connection.scalar(_LOCK_CALLER, {"n": caller.number}):
            raise Forbidden("this caller's key has been revoked, so nothing new is asked for it")
        if given.ask_id and (first := connection.execute(_BY_ID, {"id": given.ask_id}).first()):
            return [Accepted(decode(first), new=False)], []
        if given.ask_id and connection.scalar(_KEY_WAS_SENT, {"id": given.ask_id}):
            drafts = [replace(each, ask=_with_a_fresh_key(each.ask)) for each in drafts]
        accepted = _new_or_repeated(connection, caller, given, drafts)
        fresh = [draft for draft, each in zip(drafts, accepted, strict=True) if each.new]
        if problems := [problem for draft in fresh for problem in draft.problems]:
            raise Invalid.of(problems)
        new = _sharing_where_allowed(connection, fresh)
        stored, changes = _insert(store, connection, new, terms.max_queued, given.local)
    return [replace(each, ask=stored.get(each.ask.id, each.ask)) for each in accepted], changes


def store_failed(store: Store, ask: AskState, reason: Reason, *, local: bool) -> list[Change]:
    """Keep an ask that was refused, for a sender who has no other way to hear of it."""
    with store.db.write() as connection:
        connection.execute(_LOCK_CALLER, {"n": ask.question.caller})
        if connection.execute(_BY_ID, {"id": ask.id}).first():
            return []
        _, changes = _insert(store, connection, [lifecycle.refused(ask, reason)], 0, local)
        return changes


def _drafts(store: Store, caller: Caller, agent: int, given: NewAsks, terms: Terms) -> list[_Draft]:
    screen, now, drafts = screen_for(store, caller), store.db.clock(), []
    team_size = cache(lambda: len(members.names(store.db)))
    defaults = {"voters": terms.voters, "reuse_within_seconds": terms.reuse_seconds}
    for index, request in enumerate(given.asks):
        left_out = defaults.keys() - request.model_fields_set
        fields = request.model_copy(update={name: defaults[name] for name in left_out})
        problems = []
        if fields.owner_role != "only" and fields.voters == "team":
            fields = team.with_defaults(fields, team_size())
            problems = team.problems(fields, team_size())
        elif fields.owner_role != "only" and agent == NO_AGENT:
            problems = [team.NO_CROWD]
        screened = screen(fields)
        screened.warnings.extend(given.warnings)
        found = [given.problem(index, it.field, it.message) for it in problems + screened.problems]
        ask_id = given.ask_id or f"ask_{secrets.token_hex(12)}"
        ask = lifecycle.accepted(ask_id, fields, screened, caller.number, agent, now)
        drafts.append(_Draft(request, ask, found))
    return drafts


def _with_a_fresh_key(ask: AskState) -> AskState:
    """A deleted ask had this id. Under the same key, the service could give us its question."""
    key = f"{ask.id}-{secrets.token_hex(4)}"
    return replace(ask, question=replace(ask.question, idempotency_key=key))


def _new_or_repeated(
    connection: Connection, caller: Caller, given: NewAsks, drafts: Sequence[_Draft]
) -> list[Accepted]:
    by_key: dict[str, AskState] = {}
    if keys := [fields.idempotency_key for fields in given.asks if fields.idempotency_key]:
        rows = connection.execute(_BY_KEY, {"caller": caller.number, "keys": keys})
        by_key = {row.idempotency_key: decode(row) for row in rows}
    accepted = []
    for index, draft in enumerate(drafts):
        ask, key = draft.ask, draft.given.idempotency_key
        first = by_key.setdefault(key, ask) if key else ask
        if first is not ask:
            _check_same(first, draft.given, given.path(index, "idempotency_key"))
        accepted.append(Accepted(first, new=first is ask))
    return accepted


def _check_same(first: AskState, again: AskFields, field: str) -> None:
    def canonical(fields: AskFields, name: str) -> str:
        return json.dumps(getattr(fields, name), sort_keys=True)

    # Left out, these follow a setting or the team's size, which may have changed since.
    unsaid = {"voters", "reuse_within_seconds"}
    if first.fields.voters == "team":
        unsaid |= FROM_THE_TEAM
    unsaid -= again.model_fields_set
    # A sheet's row keeps its key whatever its topic.
    if (again.idempotency_key or "").startswith("file-"):
        unsaid.add("topic")
    names = [name for name in AskFields.model_fields if name not in unsaid]
    if differ := [n for n in names if canonical(first.fields, n) != canonical(again, n)]:
        raise KeyReused(
            f"{field}: already used for an ask with a different {', '.join(differ)}",
            field=field,
            differing=differ,
        )


def _sharing_where_allowed(connection: Connection, new: Sequence[_Draft]) -> list[AskState]:
    """Each may share a stored question, or that of an earlier ask of its batch."""
    keys = {each.ask.question.key for each in new if each.ask.fields.reuse_within_seconds}
    if not keys:
        return [each.ask for each in new]
    alike: dict[str | None, list[Question]] = defaultdict(list)
    for question in readable_questions(connection.execute(_ALIKE, {"keys": list(keys)})):
        alike[question.key].insert(0, question)
    placed = []
    for draft in new:
        ask, earlier = draft.ask, alike[draft.ask.question.key]
        if ask.fields.reuse_within_seconds:
            given = bool(draft.given.reuse_within_seconds)
            near = [it for n, it in enumerate(earlier) if n < MOST_ALIKE or it.answered_at]
            ask = sharing.shared(ask, near, reuse_was_given=given)
        if ask is draft.ask:
            earlier.insert(0, ask.question)
        placed.append(ask)
    _check_sharers(connection, placed)
    return placed


def _check_sharers(connection: Connection, new: Sequence[AskState]) -> None:
    joining = Counter((ask.question.number, ask.question.asked_by) for ask in new)
    numbers = [number for number, _ in joining if number]
    rows = connection.execute(_WAITING_BY_QUESTION, {"numbers": numbers}).all() if numbers else []
    waiting = dict(rows)
    most = transitions.MOST_ASKS
    if any(count + waiting.get(number, 0) > most for (number, _), count in joining.items()):
        raise LimitReached(f"at most {most} asks may wait on one question, or join it at once")
    texts = (it.answer for ask in new if not ask.fields.options for it in ask.question.responses)
    if sum(map(len, texts)) > MOST_SHARED_TEXT:
        raise LimitReached(
            f"a batch may share at most {MOST_SHARED_TEXT:,} characters of earlier responses:"
            " send fewer asks at once"
        )


def _insert(
    store: Store, connection: Connection, new: Sequence[AskState], most_queued: int, local: bool
) -> tuple[dict[str, AskState], list[Change]]:
    """Returns the asks as they are stored, by id, and what became of those that were judged."""
    if not new:
        return {}, []
    own = [ask for ask in new if not ask.question.number and not ask.reused_from]
    fresh = _insert_questions(store, connection, own, most_queued) if own else {}
    stored = {}
    for ask in new:
        question = ask.question if ask.question.number else fresh[ask.question.asked_by]
        stored[ask.id] = replace(ask, question=question, settle_by=ask.deadline)
    connection.execute(insert(asks), [_row(ask, local) for ask in stored.values()])
    indexing.add(connection, list(stored.values()))

    # An ask whose own question has just joined the queue can only wait. Others may move at once.
    others = [it for it in stored.values() if it.id not in fresh or it.question.position is None]
    if not others:
        return stored, []
    now, numbers = store.db.clock(), {ask.question.number for ask in others}
    locked = transitions.lock(connection, numbers, now).values()
    changes = transitions.save(store, connection, locked, now)
    return stored | {each.ask.id: each.ask for each in changes}, changes


def _insert_questions(
    store: Store, connection: Connection, own: Sequence[AskState], most_queued: int
) -> dict[str, Question]:
    """Those that are to be posted join the queue. Returns them all, by the id of the ask."""
    now = own[0].created_at
    fresh = {ask.id: ask.question for ask in own}
    to_post = [ask for ask in own if ask.question.state == "queued"]
    start = 0
    if to_post:
        start = queue.next_position(connection, to_post[0].question, len(to_post), most_queued, now)
    for position, ask in enumerate(to_post, start):
        in_queue = replace(ask.question, position=position)
        fresh[ask.id] = schedule.scheduled(in_queue, [ask], now, store.timing)
    rows = connection.execute(_INSERT_QUESTIONS, [encode(each) for each in fresh.values()])
    return {ask_id: replace(fresh[ask_id], number=number) for ask_id, number in rows}


def _row(ask: AskState, local: bool) -> dict[str, object]:
    headers = ask.fields.callback_headers if isinstance(ask.fields, AskRequest) else None
    return encode(ask) | {
        "caller": ask.question.caller,
        "question": ask.question.number,
        "idempotency_key": ask.fields.idempotency_key,
        "callback_headers": json.dumps(headers) if headers else None,
        "local": local,
        "topic": ask.fields.topic and folded(ask.fields.topic),
    }
