"""Driving the store by hand, on a clock that the test sets."""

from tests.rules.builders import START, TIMING, fields
from worker.asks.outcomes import Created
from worker.callers import keys
from worker.callers.keys import KEYLESS
from worker.limits import agents
from worker.limits.allowance import Limits
from worker.memory import listing
from worker.steps import intake, submits

UNLIMITED = Limits(None, None, 0)


def new_caller(db, name, **options):
    made = keys.create(db, name, **{"agent_id": None, "admin": False} | options)
    return keys.identify(db, made.key)


def store(db, given, *, caller=KEYLESS, most=0, now=START):
    agent = caller.agent or agents.register(db, "agent")
    return intake.enqueue(db, caller, agent, given, intake.Terms(TIMING, most), now)


def enqueue(db, count=1, *, caller=KEYLESS, most=0, now=START, **given):
    new = intake.NewAsks([fields(**given)] * count)
    return [each.ask.id for each in store(db, new, caller=caller, most=most, now=now)]


def claim(db, limits=UNLIMITED, room=100, now=START):
    """Claim the first `room` of the asks that may go, as a task sent for them would."""
    ids = submits.ready(db, limits, now)[:room]
    return sorted(submits.claim(db, ids, limits, TIMING, now), key=lambda c: ids.index(c.ask_id))


def record(db, claims, outcome, limits=UNLIMITED, now=START):
    return submits.record(db, dict.fromkeys(claims, outcome), limits, TIMING, now)


def submit(db, limits=UNLIMITED, room=100, now=START):
    """Claim what may go, and record a question for each. Returns the asks' ids."""
    claims = claim(db, limits, room, now)
    replies = {each: Created(f"q_{each.number}", None) for each in claims}
    submits.record(db, replies, limits, TIMING, now)
    return [each.ask_id for each in claims]


def state(db, ask_id):
    return listing.state(db, KEYLESS, ask_id)
