"""Run on the code of release 0.2.0: store an ask in every situation, and print how each is shown.

An ask's idempotency key is its name. Its prompt is that of the ask that it shares with, or else
its name too, and its question's id is made from that.
"""

import json
import sys
import time

from sqlalchemy import select
from worker.rules.delivery import Room
from worker.rules.limits import Limits
from worker.rules.outcomes import Created, Failed, NoSuchQuestion, Refused, Seen
from worker.rules.timing import Timing
from worker.store import (
    agents,
    asks,
    deliveries,
    endings,
    holds,
    intake,
    owner_messages,
    queues,
    reads,
    schema,
    submits,
    tables,
)
from worker.store.callers import KEYLESS
from worker.store.database import Database

from askrelay.models import Reason
from askrelay.request import AskRequest, ResolveRequest

TIMING = Timing(poll=(1,), late=(1,) * 50)
UNLIMITED, WINDOW = Limits(None, None, 0), Limits(None, None, 0, max_undecided=1)
CARD = "4111 1111 1111 1111"
REFUSED = Refused(Reason(code="VALIDATION_ERROR", message="no"))

db, receiver_url = Database(sys.argv[1]), sys.argv[2]
schema.migrate(db)
agent = agents.register(db, "agent-under-test")
ids, now = {}, time.time() - 300


def ask(name, **given):
    given = {"prompt": name, "options": ["Red", "Green", "Blue"], "min_responses": 3} | given
    new = intake.NewAsks([AskRequest(idempotency_key=name, **given)])
    ids[name] = intake.enqueue(db, KEYLESS, agent, new, intake.Terms(TIMING), now)[0].ask.id
    return name


def share(name, **given):
    alike = {"prompt": name, "options": ["green", "BLUE", "red"], "reuse_within_seconds": 3600}
    return ask(given.pop("called", f"shares {name}"), **alike | given)


def begin_submit(name):
    (claim,) = submits.claim(db, [ids[name]], UNLIMITED, TIMING, now)
    return claim


def submit(name, outcome=None):
    outcome = outcome or Created(name.replace(" ", "_"), None)
    submits.record(db, {begin_submit(name): outcome}, UNLIMITED, TIMING, now)
    return name


def begin_read(name):
    wait(2)
    (claim,) = reads.claim(db, [ids[name]], UNLIMITED, TIMING, now)
    return claim


def read(name, *votes, outcome=None):
    responses = [{"answer" if isinstance(it, str) else "selected_option": it} for it in votes]
    seen = Seen([each | {"confidence": 4} for each in responses])
    reads.record(db, {begin_read(name): outcome or seen}, UNLIMITED, TIMING, now)
    return name


def cancel(name):
    endings.cancel(db, KEYLESS, ids[name], now)
    return name


def delete(name):
    endings.erase(db, KEYLESS, ids.pop(cancel(name)), TIMING, now)


def wait(seconds):
    global now
    now += seconds


def hold():
    holds.hold(db, queues.waiting(db, WINDOW, now), WINDOW, now)


# Settled, and at rest.
share(read(submit(ask("decided")), 1, 1, 1))
read(submit(ask("text", options=None)), "Oui, très bien", " ", "好的")
read(submit(ask("masked", prompt=f"masked {CARD}", options=[CARD, "Cash"])), 0, 0, 0)
submit(ask("refused"), REFUSED)
submit(ask("lost"))
for _ in range(3):
    read("lost", outcome=NoSuchQuestion())
read(submit(ask("ended by the service")), outcome=Seen([{"selected_option": 2}], expired=True))
cancel(ask("cancelled"))
submit(ask("refused, then answered", ask_owner_seconds=3600), REFUSED)

# With the owner.
read(submit(ask("split", ask_owner_seconds=3600)), 0, 1, 2)
owner_messages.claim(db, [ids["split"]], TIMING, now)
submit(ask("refused for the owner", ask_owner_seconds=3600), REFUSED)

# Out of time.
share(read(submit(ask("watched", decide_within_seconds=5)), 1), decide_within_seconds=5)
submit(ask("unanswered", decide_within_seconds=3605, ask_owner_seconds=3600))
share("unanswered", called="outlasts unanswered")
ask("never posted", decide_within_seconds=3605, ask_owner_seconds=3600)
ask("held too long", timeout_seconds=60)
hold()
wait(70)
endings.settle_overdue(db, TIMING, now)
endings.resolve(db, KEYLESS, ids["refused, then answered"], ResolveRequest(answer="Red"), now)

# Open.
read(submit(ask("open")), 1)
share("open")
cancel(share("open", called="left open"))
read("open", 1, 1)
share(read(submit(ask("first deleted")), 1))
share("first deleted", called="also shares first deleted", options=["Blue", "Red", "Green"])
delete("first deleted")
begin_read(submit(ask("being read")))
read(submit(ask("being delivered", callback_url=receiver_url)), 1, 1, 1)
deliveries.claim(db, [ids["being delivered"]], Room([]), TIMING, now)

# Not yet posted.
share(ask("held"))
hold()
share(ask("queued"))
ask("secret", prompt=f"secret {CARD}")
share(ask("handed over"))
delete("handed over")
share(ask("in mid-submit"))
begin_submit("in mid-submit")
begin_submit(ask("cancelled in mid-submit"))
cancel("cancelled in mid-submit")
share(ask("retrying"))
submit("retrying", Failed("the service answered 503", status=503))

with db.read() as connection:
    links = select(tables.asks.c.idempotency_key, tables.owner_messages.c.token)
    tokens = dict(connection.execute(links.join_from(tables.asks, tables.owner_messages)).all())
shown = {
    name: db.view(asks.state(db, KEYLESS, id)).model_dump(mode="json") for name, id in ids.items()
}
print(json.dumps({"asks": shown, "tokens": tokens}))
