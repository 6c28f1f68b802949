"""Driving the store by hand, on a clock that the test sets."""

from tests.rules.builders import START, TIMING, fields
from worker.rules.limits import Limits
from worker.rules.outcomes import Created
from worker.store import agents, asks, callers, intake, submits
from worker.store.callers import KEYLESS

UNLIMITED = Limits(None, None, 0)


def new_caller(db, name, **options):
    made = callers.create(db, name, **{"agent_id": None, "admin": False} | options)
    return callers.identify(db, made.key)


def order(count=1, **given):
    return intake.Order([fields(**given)] * count)


def enqueue(db, count=1, *, caller=KEYLESS, now=START, **given):
    agent = caller.agent or agents.register(db, "agent")
    (accepted,) = intake.enqueue(db, caller, agent, [order(count, **given)], 0, now)
    return [each.ask.id for each in accepted]


def claim(db, limits=UNLIMITED, room=100, now=START):
    return submits.claim(db, limits, room, now).jobs


def submit(db, limits=UNLIMITED, room=100, now=START):
    """Claim what may go, and record a question for each. Returns the asks' ids."""
    jobs = claim(db, limits, room, now)
    submits.record(db, [(job, Created(f"q_{job.number}", None)) for job in jobs], TIMING, now)
    return [job.ask_id for job in jobs]


def state(db, ask_id):
    return asks.state(db, KEYLESS, ask_id)
