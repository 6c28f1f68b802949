"""Polling and the service's limits, seen from the broker and from the service."""

import json
from datetime import datetime

import pytest

from tests.harness import After, Relay, Reply, Service, eventually


def most_in_any_window(calls, seconds):
    times = [call.time for call in calls]
    return max(sum(first <= at < first + seconds for at in times) for first in times)


def test_a_worker_sends_its_polls_with_the_schedules_countdown(start, postgres, redis):
    service = start(Service())
    relay = start(Relay.split(service, postgres, redis, ASKRELAY_POLL_SCHEDULE="1,2,60"))
    polls = []
    with redis.client().monitor() as monitor:
        ask = relay.ask()
        while len(polls) < 3:
            seen = monitor.next_command()
            if seen["command"].startswith("LPUSH") and "askrelay.poll" in seen["command"]:
                headers = json.loads(seen["command"].split(" ", 2)[2])["headers"]
                if headers["eta"]:
                    assert ask["id"] in headers["argsrepr"]
                    polls.append(datetime.fromisoformat(headers["eta"]).timestamp())
    calls = [call.time for call in service.calls[:3]]
    for called_at, eta, interval in zip(calls, polls, (1, 2, 60), strict=True):
        assert interval <= eta - called_at < interval * 1.1 + 5
    assert calls[1] >= polls[0] - 0.3


def test_limits_hold_across_workers_and_a_restart(start, postgres, redis):
    service = start(Service())
    limits = {"ASKRELAY_SUBMIT_LIMIT": "4/3", "ASKRELAY_READ_LIMIT": "20/2"}
    limits["ASKRELAY_MAX_UNDECIDED"] = 12  # Nobody answers, and only those two are to hold it up.
    relay = start(Relay.split(service, postgres, redis, workers=2, **limits))
    asks = relay.http.post("/v1/asks/batch", json={"asks": [{"prompt": "Name?"}] * 12}).json()[
        "asks"
    ]
    relay.until(asks[-1]["id"], lambda ask: ask["waiting_for"]["code"] == "SUBMIT_LIMIT")
    relay.workers[0].restart()
    relay.opened(asks[-1]["id"])
    eventually(lambda: len({call.question_id for call in service.reads()}) == 12)
    assert most_in_any_window(service.posts(), 3) == 4
    assert most_in_any_window(service.reads(), 2) <= 20


@pytest.fixture(scope="module")
def one_at_a_time(service):
    with Relay(service, ASKRELAY_MAX_OPEN=1) as relay:
        yield relay


def close(relay, service, ask):
    service.answer(ask["prompt"], *["yes"] * 5)
    return relay.settled(ask["id"])


def test_an_ask_waits_for_an_open_question_to_close_and_says_so(one_at_a_time, service):
    relay = one_at_a_time
    first = relay.opened(relay.ask()["id"])
    hurried, patient = relay.ask(decide_within_seconds=1), relay.ask()
    assert relay.get(patient["id"])["waiting_for"]["code"] == "MAX_OPEN"
    assert relay.settled(hurried["id"])["status"] == "expired"
    close(relay, service, first)
    assert close(relay, service, patient)["status"] == "consensus"
    assert service.posts(hurried["prompt"]) == []


def test_a_429_pauses_the_agent_for_retry_after(one_at_a_time, service):
    service.on_post("Paused?", Reply.error(429, "RATE_LIMITED", headers={"Retry-After": 2}))
    ask = close(one_at_a_time, service, one_at_a_time.ask(prompt="Paused?"))
    refused, accepted = service.posts("Paused?")
    assert accepted.time - refused.time >= 2
    assert (ask["status"], ask["uncertain_submits"]) == ("consensus", 0)


def test_a_503_is_retried_and_is_not_uncertain(one_at_a_time, service):
    service.on_post("Busy?", 503, 503, 503)
    ask = close(one_at_a_time, service, one_at_a_time.ask(prompt="Busy?"))
    assert (ask["status"], ask["uncertain_submits"], ask["error"]) == ("consensus", 0, None)


def test_every_possible_duplicate_is_counted_and_the_third_fails(one_at_a_time, service):
    service.on_post("Doubt?", After(Reply(500)), forever=True)
    ask = one_at_a_time.settled(one_at_a_time.ask(prompt="Doubt?")["id"])
    assert (ask["status"], ask["error"]["code"]) == ("failed", "SUBMIT_UNCERTAIN")
    assert ask["uncertain_submits"] == len(service.asked("Doubt?")) == 3
