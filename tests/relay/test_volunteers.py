"""The window and eager reads, seen from the service."""

import re
from itertools import accumulate, pairwise

import pytest

from tests.harness import Relay, Service, eventually
from worker.limits.window import DEFAULT_SIZE
from worker.settings import LIVE_SERVICE, Settings


def test_a_batch_goes_out_as_its_questions_are_decided_and_an_urgent_ask_passes_it(start):
    service = start(Service())
    relay = start(Relay(service, ASKRELAY_MAX_UNDECIDED=2))
    batch = {"asks": [{"prompt": f"Name number {n}?"} for n in range(5)]}
    first, second, third, *_ = relay.http.post("/v1/asks/batch", json=batch).json()["asks"]
    relay.opened(second["id"])
    waiting = relay.until(third["id"], lambda ask: ask["waiting_for"]["code"] == "MAX_UNDECIDED")
    assert waiting["waiting_for"]["queued"] == 3

    urgent = relay.opened(relay.ask(decide_within_seconds=300)["id"])
    eventually(lambda: len(service.reads()) > 40)
    assert len(service.posts()) == 3
    relay.cancel(urgent["id"])
    service.answer(first["prompt"], "yes", "yes", "yes")
    relay.opened(third["id"])
    assert len(service.posts()) == 4
    assert service.posts(first["prompt"])[0].json["timeout_seconds"] == 3600
    assert service.posts(third["prompt"])[0].json["timeout_seconds"] == 3600


@pytest.mark.slow
def test_sixty_asks_all_go_out_through_the_window_with_no_sweeper(start):
    service = start(Service())
    service.crowd = lambda question: question.add("yes", "yes", "yes")
    relay = Relay(service)
    relay.disable_sweeper()
    batch = {"asks": [{"prompt": f"Name number {n}?"} for n in range(60)]}
    asks = start(relay).http.post("/v1/asks/batch", json=batch).json()["asks"]
    assert {relay.settled(ask["id"], timeout=60)["status"] for ask in asks} == {"consensus"}
    assert len(service.posts()) == 60
    undecided = accumulate(1 if call.method == "POST" else -1 for call in first_calls(service))
    assert max(undecided) == DEFAULT_SIZE


def first_calls(service):
    """Each question's submit and its first read, in the order in which they came."""
    first = {}
    for call in service.calls:
        first.setdefault((call.method, call.prompt), call)
    return first.values()


def test_an_ask_that_never_gets_a_slot_expires_with_a_warning(start):
    service = start(Service())
    relay = start(Relay(service, ASKRELAY_MAX_UNDECIDED=1))
    batch = {"asks": [{"prompt": "Soon?", "decide_within_seconds": 3}] * 2}
    _, second = relay.http.post("/v1/asks/batch", json=batch).json()["asks"]
    ask = relay.settled(second["id"])
    assert (ask["status"], ask["warnings"][0]["code"]) == ("expired", "NOT_POSTED")
    assert len(service.posts("Soon?")) == 1


@pytest.mark.parametrize("eager", [None, "false"])
def test_only_an_ask_near_its_verdict_is_read_ahead_of_the_schedule(start, eager):
    service = start(Service())
    settings = {"ASKRELAY_POLL_SCHEDULE": "0.3,2", "ASKRELAY_EAGER_READS": eager}
    relay = start(Relay(service, **settings))
    close, silent = (relay.opened(relay.ask()["id"]) for _ in range(2))
    service.answer(close["prompt"], "yes", "yes")

    def gaps(ask):
        times = [c.time for c in service.reads() if c.question_id == ask["question_id"]]
        return [later - earlier for earlier, later in pairwise(times)]

    eventually(lambda: len(gaps(silent)) >= 3)
    assert min(gaps(silent)) >= 2
    assert min(gaps(close)) >= 0.3
    assert (min(gaps(close)) < 1) == (eager is None)


@pytest.mark.parametrize(
    ("settings", "app_url"),
    [
        ({}, "https://app.ask-a-human.com"),
        ({"sandbox": True, "service_url": "http://127.0.0.1:1"}, "http://127.0.0.1:1"),
        ({"service_url": "http://127.0.0.1:1"}, None),
        ({"sandbox": True, "answer_url": "http://127.0.0.1:2"}, "http://127.0.0.1:2"),
    ],
)
def test_the_answer_page_is_known_for_the_live_service_and_a_sandbox(settings, app_url):
    live = Settings.model_construct(service_url=LIVE_SERVICE, sandbox=False)
    assert live.but(**settings).app_url == app_url


def test_a_simulated_ask_and_its_event_link_to_the_sandboxs_page(start, service):
    relay = start(Relay(service, args=["--sandbox"]))
    queued = relay.ask()
    ask = relay.opened(queued["id"])
    assert queued["answer_url"] is None
    assert re.fullmatch(rf"http://127.0.0.1:\d+/questions/{ask['question_id']}", ask["answer_url"])
    relay.cancel(ask["id"])
    assert relay.events(ask["id"])[0]["data"]["answer_url"] == ask["answer_url"]
