"""The statements that a lone ask with three polls and a webhook takes, on the default limits.

They are counted around the steps that the request and the tasks run, on Postgres. BEGIN and COMMIT
are left out, and so are the sweeper's, which do not depend on the ask.
"""

from collections import Counter
from collections.abc import Iterator
from contextlib import closing
from datetime import UTC, datetime
from unittest.mock import Mock

from sqlalchemy import event

from askrelay.models import Attempt
from askrelay.request import AskRequest
from bench.lab import Lab
from bench.report import Row, expect
from worker.asks.outcomes import Created, Seen, Sent
from worker.callers import keys
from worker.db import schema
from worker.db.database import Database
from worker.limits import agents
from worker.relay import Relay
from worker.settings import Settings
from worker.steps import reads, submits
from worker.steps.intake import NewAsks
from worker.webhooks import deliveries
from worker.webhooks.attempts import Capacity

ASK = AskRequest(prompt="Which?", options=["A", "B"], callback_url="https://example.com/hook")
TAKEN = Attempt(at=datetime.now(UTC), status_code=200, error=None, duration_ms=1, response="")


def run(lab: Lab) -> Iterator[Row]:
    url = lab.postgres.new_database().replace("postgresql:", "postgresql+psycopg:")
    with closing(Database(url)) as db:
        schema.migrate(db)
        relay = Relay(Settings(_env_file=None), db, agents.register(db, "agent"), sender=Mock())
        counts, sent = Counter(), []
        event.listen(db.engine, "before_cursor_execute", lambda *given: sent.append(given[2]))
        for step in _one_ask(relay):
            counts[step] += sum(not statement.startswith("BEGIN") for statement in sent)
            sent.clear()
    by_step = ", ".join(f"{step} {count}" for step, count in counts.items())
    yield Row("a lone ask with three polls", f"{counts.total()} statements ({by_step})")


def _one_ask(relay: Relay) -> Iterator[str]:
    """Yields the name of each step once it has run."""
    db, store, start = relay.db, relay.store, relay.db.clock()
    ids = [each.ask.id for each in relay.enqueue(keys.identify(db, None), NewAsks([ASK]))]
    yield "enqueue"
    [claim] = submits.claim(store, ids)
    relay.follow_up(submits.record(store, {claim: Created("q", None)}), claim.agent.backlog)
    yield "submit"
    for number, votes in enumerate((1, 2, 5), 1):
        db.clock = lambda later=start + 200 * number: later
        [claim] = reads.claim(store, ids)
        seen = Seen([{"selected_option": 0}] * votes)
        relay.follow_up(reads.record(store, {claim: seen}), claim.agent.backlog)
        yield "polls"
    [claim] = deliveries.claim(db, ids, Capacity([]), relay.timing.lease)
    [tried] = deliveries.record(db, {claim: Sent(TAKEN)}, ())
    expect(tried.status == "delivered", "the webhook was not recorded")
    yield "deliver"
