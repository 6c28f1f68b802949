"""What the console says while a relay's limits or its service hold asks up."""

import re

from askrelay.models import Reason
from tests.harness import eventually
from tests.web.console_helpers import judge, posted, result_and_row, set_on_question, text
from worker.asks.outcomes import Created, Seen, Throttled
from worker.steps import reads, submits


def call(api, step, ask_id, outcome):
    """Claim a submit or a read and record its outcome, which counts against the limits."""
    (claim,) = step.claim(api.context.relay.store, [ask_id])
    step.record(api.context.relay.store, {claim: outcome})


def test_queued_asks_are_counted_and_timed_until_they_are_gone(serve):
    api = serve(ASKRELAY_SUBMIT_LIMIT="1/3600")
    call(api, submits, api.ask(), Created("q_1", None))
    first, second = api.ask(), api.ask(decide_within_seconds=900)
    result, row = result_and_row(api, first)
    for shown in (result, row, text(api.get("/")).partition("Health")[0]):
        assert re.search(r"2 asks wait; the next goes in (5\d|60) min", shown)
    assert "ASKRELAY_SUBMIT_LIMIT" in result

    api.post(f"/v1/asks/{first}/cancel")
    judge(api, second, in_seconds=1000)
    assert "the next goes" not in text(api.get("/"))
    result, row = result_and_row(api, second)
    assert "a longer decide_within_seconds helps" in result
    assert "The vote was" not in result
    assert "never posted" in row


def test_an_open_ask_says_that_its_read_waits(serve):
    api = serve(ASKRELAY_READ_LIMIT="1/1800", ASKRELAY_POLL_SCHEDULE="0.001")
    ask_id = posted(api)
    eventually(lambda: reads.ready(api.context.relay.store))
    call(api, reads, ask_id, Seen(responses=[], closed=False, expired=False))
    eventually(lambda: api.get(f"/v1/asks/{ask_id}").json()["waiting_for"])
    for shown in (*result_and_row(api, ask_id), text(api.get("/")).partition("Health")[0]):
        assert re.search(r" wait; the next is in (2\d|30) min", shown)
    timeline = text(api.get(f"/asks/{ask_id}"), "timeline")
    assert re.search(r"Last check.*Next check for votes ?in (2\d|30) min", timeline)


def test_an_asks_page_advises_on_its_own_trouble_and_not_on_anothers(api):
    other, refused = posted(api), api.ask()
    call(api, submits, refused, Throttled("the service answered 401", status=401))
    failure = Reason(code="SERVICE_UNAVAILABLE", message="the service answered 500")
    set_on_question(api, other, read_error=failure)
    result, _ = result_and_row(api, refused)
    assert "Check the agent id" in result
    assert "answered 500" not in result
    assert "Check the agent id" in text(api.get("/"))
    assert "answered 401" not in result_and_row(api, other)[0]
