import re
import time

import pytest
import yaml

from tests.harness import ROOT, Relay, Reply, eventually
from tests.operate.helpers import database_of, scrape
from worker.callers.keys import KEYLESS
from worker.limits.limiter import Limits, Rate
from worker.ops import snapshot

LIMITS = {"ASKRELAY_SUBMIT_LIMIT": "3/3600", "ASKRELAY_READ_LIMIT": "100000/3600"}


@pytest.fixture(scope="module")
def relay(service):
    with Relay(service, **LIMITS) as running:
        yield running


@pytest.fixture(scope="module")
def queued(relay, service):
    """Two verdicts and an open ask have used up the submit limit, and this ask waits for it."""
    service.on_get("Agreed", Reply(500))
    for prompt, votes in {"Agreed": [0] * 5, "Overruled": [1] * 5}.items():
        service.answer(prompt, *votes)
        relay.settled(relay.ask(prompt=prompt, options=["A", "B"], fallback="A")["id"])
    relay.opened(relay.ask()["id"])
    return relay.ask()


def test_the_figures_are_those_of_what_happened(relay, service, queued):
    figures = eventually(lambda: (found := scrape(relay))["workers"] and found)
    expected = {
        "asks queued": 1,
        "asks open": 1,
        "asks consensus": 2,
        "asks failed": 0,
        "allowance_used 1 submits": 3,
        "allowance_limit 1 submits": 3,
        "allowance_used 1 open": 1,
        "service_errors_total 1 reads": 1,
        "service_errors_total 1 submits": 0,
        "recent_fallbacks agreed": 1,
        "recent_fallbacks disagreed": 1,
        "paused_seconds 1 submits": 0,
        "workers": 1,
    }
    assert {name: figures[name] for name in expected} == expected
    assert figures["allowance_used 1 reads"] >= 3
    assert 0.2 <= figures["time_to_verdict_seconds 0.5"] <= figures["time_to_verdict_seconds 0.99"]
    assert "Asks are waiting: at most 3 posts" in relay.http.get("/").text
    assert "At most 3 posts" in relay.http.get(f"/asks/{queued['id']}").text


def test_waiting_for_a_limit_is_not_being_overdue(relay, queued):
    later = time.time() + 600
    with database_of(relay) as db:
        held, free = (
            snapshot.take(db, KEYLESS, Limits(Rate(count, 3600), None, 0), later, 1).overdue[
                "submit"
            ]
            for count in (3, 60)
        )
    assert held == 0
    assert free >= 600


def test_the_alerts_and_the_manual_name_the_metrics_that_there_are(relay):
    served = set(re.findall(r"# TYPE (\w+)", relay.http.get("/metrics").text))
    (group,) = yaml.safe_load((ROOT / "examples/prometheus/alerts.yml").read_text())["groups"]
    watched = {
        name for rule in group["rules"] for name in re.findall(r"askrelay_\w+", rule["expr"])
    }
    assert watched and watched <= served
    assert set(re.findall(r"askrelay_\w+", (ROOT / "docs/operating.md").read_text())) == served
