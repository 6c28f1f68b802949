"""Driving the store by hand, on a clock that the test sets."""

from tests.rules.builders import START, TIMING, fields
from worker.asks.outcomes import Created
from worker.callers import keys
from worker.callers.keys import KEYLESS
from worker.history import listing
from worker.limits import agents
from worker.limits.limiter import Limits
from worker.steps import endings, erasing, intake, reads, submits
from worker.steps.store import Store

UNLIMITED = Limits(None, None, 0)


def new_caller(db, name, **options):
    made = keys.create(db, name, **{"agent_id": None, "admin": False} | options)
    return keys.identify(db, made.key)


def at(db, now=START, limits=UNLIMITED):
    """Set the clock, and return what the steps take."""
    db.clock = lambda: now
    return Store(db, limits, TIMING)


def accept(db, given, *, caller=KEYLESS, now=START, **terms):
    agent = caller.agent or agents.register(db, "agent")
    return intake.enqueue(at(db, now), caller, agent, given, intake.Terms(**terms))[0]


def enqueue(db, count=1, *, caller=KEYLESS, most=0, now=START, relay_reuses=0, **given):
    new = intake.NewAsks([fields(**given)] * count)
    terms = {"max_queued": most, "reuse_seconds": relay_reuses}
    return [each.ask.id for each in accept(db, new, caller=caller, now=now, **terms)]


def ready(db, limits=UNLIMITED, now=START, late_by=0):
    return submits.ready(at(db, now, limits), late_by)


def claim(db, limits=UNLIMITED, room=100, now=START):
    """Claim the first `room` of the questions that may go, as a task sent for them would."""
    ids = ready(db, limits, now)[:room]
    return [each for ask_id in ids for each in submits.claim(at(db, now, limits), [ask_id])]


def record(db, claims, outcome, limits=UNLIMITED, now=START):
    return submits.record(at(db, now, limits), dict.fromkeys(claims, outcome))


def submit(db, limits=UNLIMITED, room=100, now=START):
    """Post what may go. Returns the id of each question's first ask."""
    claims = claim(db, limits, room, now)
    submits.record(at(db, now, limits), {each: Created(f"q_{each.key}", None) for each in claims})
    return [each.ask_id for each in claims]


def poll(db, outcome, now, limits=UNLIMITED, only=None):
    """Make the reads that are due, or `only` this ask's, and return how many that took."""
    store = at(db, now, limits)
    claims = reads.claim(store, [only] if only else reads.ready(store))
    reads.record(store, dict.fromkeys(claims, outcome))
    return len(claims)


def settle(db, now):
    return [change.ask.id for change in endings.settle_overdue(at(db, now))]


def sweep(db, limits, now=START):
    """Keep the deadlines, and post what may go. Returns the ids posted."""
    settle(db, now)
    posted = []
    while more := submit(db, limits, now=now):
        posted += more
    return posted


def cancel(db, ask_id, now=START, caller=KEYLESS):
    endings.cancel(at(db, now), caller, ask_id)


def delete(db, ask_id, now=START):
    cancel(db, ask_id, now)
    erasing.erase(at(db, now), KEYLESS, ask_id)


def state(db, ask_id):
    return listing.state(db, KEYLESS, ask_id)
