"""What the overview says while the window holds asks."""

import re
import time

from tests.web.console_helpers import text
from worker.asks.outcomes import Created
from worker.steps import holds, submits


def test_asks_that_will_expire_do_not_speak_for_the_queue(serve):
    api = serve(ASKRELAY_MAX_UNDECIDED=7)
    store = api.context.relay.store
    claims = submits.claim(store, [api.ask() for _ in range(26)])
    submits.record(store, {claim: Created(f"q_{claim.key}", None) for claim in claims})
    for _ in range(2):
        api.ask(timeout_seconds=60)
    holds.hold(store, submits.plans(store))
    assert "will expire" not in text(api.get("/"))

    api.db.clock = lambda: time.time() + 40
    shown = text(api.get("/")).partition("Health")[0]
    assert re.search(r"21 asks wait; the queue moves in (19|20) min", shown)
    assert "2 asks will expire unposted" in shown
