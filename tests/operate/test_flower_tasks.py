"""What Flower shows is what happened."""

import re
from collections import Counter
from datetime import datetime
from itertools import pairwise

import pytest
from playwright.sync_api import expect

from tests.durability.helpers import AGREED, fields, send_task
from tests.harness import After, Hold, Receiver, Redis, Relay, Reply, eventually
from tests.harness.flower import finished_tasks, start_flower

SCHEDULE = (0.5, 1, 1.5)
SETTINGS = {
    "ASKRELAY_POLL_SCHEDULE": ",".join(map(str, SCHEDULE)),
    "ASKRELAY_LATE_SCHEDULE": 0,
    "ASKRELAY_SUBMIT_LIMIT": "30/2",
    "ASKRELAY_READ_LIMIT": "100/2",
    "ASKRELAY_MAX_OPEN": 100,
    "ASKRELAY_MAX_UNDECIDED": 100,
    # The sweeper waits a sixteenth of this for a message, which a busy machine can be slow with.
    "ASKRELAY_LEASE_SECONDS": 64,
}


@pytest.fixture(scope="module")
def receiver():
    with Receiver() as server:
        yield server


@pytest.fixture(scope="module")
def relay(service, postgres):
    with Redis() as redis, Relay.split(service, postgres, redis, **SETTINGS) as running:
        yield running


@pytest.fixture(scope="module")
def flower(relay):
    _, client = start_flower(relay)
    with client:
        eventually(lambda: client.get("/api/workers?status=1").json())
        yield client


def once_delivered(flower, ask_ids, search=None):
    def tasks():
        shown = finished_tasks(flower, search)
        outcomes = [pair for task in shown for pair in task["outcomes"].items()]
        return {i for i, what in outcomes if what == "webhook delivered (200)"} >= ask_ids and shown

    return eventually(tasks, 90)


def test_one_ask_is_a_line_of_tasks_each_the_parent_of_the_next(relay, service, receiver, flower):
    slowly = After(Hold(seconds=2.5))
    given = fields(service, *AGREED, get=[500, 503, slowly], callback_url=receiver.url)
    ask_id = send_task(relay.env["REDIS_URL"], given)
    tasks = once_delivered(flower, {ask_id}, search=ask_id)

    shown = [(t["name"], re.sub(r"[\d.]+ s$", "N s", t["outcomes"][ask_id])) for t in tasks]
    assert shown == [
        ("askrelay.ask", "queued"),
        ("askrelay.submit", "open, 0/3 answers, next read in N s"),
        ("askrelay.poll", "read failed (HTTP 500); open, 0/3 answers, next read in N s"),
        ("askrelay.poll", "read failed (HTTP 503); open, 0/3 answers, next read in N s"),
        ("askrelay.poll", "consensus, 3/3 answers"),
        ("askrelay.deliver", "webhook delivered (200)"),
    ]
    assert all(task["ids"] == [ask_id] for task in tasks)
    assert all(child["parent_id"] == parent["uuid"] for parent, child in pairwise(tasks))
    assert tasks[2]["uuid"] in flower.get(f"/task/{tasks[1]['uuid']}").text
    for (parent, poll), interval in zip(pairwise(tasks[1:5]), SCHEDULE, strict=True):
        due = datetime.fromisoformat(poll["eta"]).timestamp()
        assert parent["started"] + interval <= due <= parent["succeeded"] + interval * 1.1 + 0.1


@pytest.mark.slow
def test_of_sixty_asks_every_call_is_in_a_task_that_names_its_ask(relay, service, receiver, flower):
    batch = [
        fields(service, *AGREED, get=[500, None], callback_url=receiver.url) for _ in range(60)
    ]
    asks = relay.http.post("/v1/asks/batch", json={"asks": batch}).json()["asks"]
    ids = {ask["prompt"]: ask["id"] for ask in asks}
    eventually(
        lambda: {hook.json["data"]["id"] for hook in receiver.received} >= {*ids.values()}, 150
    )
    once_delivered(flower, set(ids.values()))
    calls = [
        *(("askrelay.submit", ids.get(call.prompt), call.time) for call in service.posts()),
        *(("askrelay.poll", ids.get(call.prompt), call.time) for call in service.reads()),
        *(("askrelay.deliver", hook.json["data"]["id"], hook.time) for hook in receiver.received),
    ]
    calls = [call for call in calls if call[1] in ids.values()]
    assert len(calls) == 60 * 4

    def reported():
        found = [
            (task["name"], ask_id, task["started"], task["succeeded"])
            for task in finished_tasks(flower)
            for ask_id, outcome in task["outcomes"].items()
            if ask_id in ids.values() and not outcome.startswith("unchanged: ")
        ]
        return len(found) >= len(calls) and found

    reports = eventually(reported)  # A task can end after the one that it sent.
    assert Counter(each[:2] for each in reports) == Counter(call[:2] for call in calls)
    for name, ask_id, at in calls:
        assert any(each[:2] == (name, ask_id) and each[2] <= at <= each[3] for each in reports)

    tasks = finished_tasks(flower)
    assert all(list(task["outcomes"]) == task["ids"] for task in tasks)
    assert max(len(task["ids"]) for task in tasks) == 50
    outcomes = {outcome for task in tasks for outcome in task["outcomes"].values()}
    assert "unchanged: queued (TURN)" in outcomes
    assert any(each.endswith("(READ_LIMIT)") for each in outcomes)

    last_named = asks[49]["id"]
    query = {"draw": 1, "start": 0, "length": 99, "order[0][column]": 0}
    query |= {"columns[0][data]": "received", "search[value]": last_named}
    rows = flower.get("/tasks/datatable", params=query).json()["data"]
    assert (rows[0]["args"], rows[0]["result"]) == (
        f"{last_named} and 49 more",
        "unchanged: queued (TURN)",
    )


def test_a_row_leads_to_its_task_with_a_line_for_each_ask(relay, service, receiver, flower, page):
    batch = [fields(service, *AGREED, get=[500, None], callback_url=receiver.url) for _ in range(2)]
    ids = [
        ask["id"] for ask in relay.http.post("/v1/asks/batch", json={"asks": batch}).json()["asks"]
    ]
    once_delivered(flower, set(ids))
    page.set_viewport_size({"width": 1280, "height": 720})
    page.goto(str(flower.base_url.join("/tasks")))
    page.get_by_role("searchbox").fill(ids[0])
    row = page.get_by_role("row").filter(has_text=f"{ids[0]} and 1 more").first
    expect(row).to_be_visible()
    countdown = page.get_by_role("cell", name=re.compile("read failed.* in .* s")).first
    expect(countdown).to_be_in_viewport(ratio=1)
    row.locator("a[href^='/task/']").click()
    for ask_id in ids:
        expect(page.get_by_role("region", name="Task details")).to_contain_text(f"{ask_id}: ")


def test_the_ending_of_an_ask_that_was_never_posted_is_found(relay, service, flower):
    """Last, since the pause outlasts the module."""
    pausing = relay.ask(**fields(service, post=[Reply(429, headers={"Retry-After": "3600"})]))
    relay.until(pausing["id"], lambda ask: ask["waiting_for"]["code"] == "PAUSED")
    expired, cancelled = relay.ask(decide_within_seconds=1)["id"], relay.ask()["id"]
    relay.cancel(cancelled)

    def last_word(ask_id):
        return [task["outcomes"][ask_id] for task in finished_tasks(flower, ask_id)][-1:]

    eventually(lambda: last_word(expired) == ["unchanged: expired, not posted"])
    eventually(lambda: last_word(cancelled) == ["unchanged: cancelled, not posted"])
