"""Every example, run as a user would, against a relay whose crowd picks the second option."""

import json
import subprocess
import sys

import httpx
import pytest

from tests.callers.asks import signed
from tests.harness import ROOT, Process, Redis, Relay, eventually, free_port, require

EXAMPLES = ROOT / "examples"


@pytest.fixture(scope="module", autouse=True)
def crowd(service):
    service.crowd = lambda question: question.add(1, 1, 1, 1, 1)


def run(relay, example, *args):
    program = sys.executable if example.endswith(".py") else "sh"
    command = [program, EXAMPLES / example, *args]
    return subprocess.check_output(command, env=relay.env, cwd=relay.folder, text=True).splitlines()


def test_fire_and_forget(relay):
    assert run(relay, "fire_and_forget.py") == ["Going ahead with 'Sorry, that card failed.'"]
    relay.settled(relay.http.get("/v1/asks").json()["asks"][0]["id"])
    report = "People said 'Card declined.'; we chose 'Sorry, that card failed.'"
    assert report in run(relay, "fire_and_forget.py", "review")
    assert run(relay, "fire_and_forget.py", "review") == []


def test_wait_with_timeout(relay):
    assert run(relay, "wait_with_timeout.py") == ["'Delete forever', from the crowd"]


def test_defer(relay):
    _, *verdicts = run(relay, "defer.py")
    assert len(verdicts) == 3
    assert "We miss you!: No" in verdicts


def test_langgraph_is_killed_while_it_waits_and_resumes(start, relay, service, monkeypatch):
    def posted():
        return [each for each in list(service.questions.values()) if each.id not in earlier]

    earlier = set(service.questions)
    monkeypatch.setattr(service, "crowd", None)
    command = [sys.executable, EXAMPLES / "langgraph_defer.py"]
    graph = start(Process(command, relay.folder / "graph.log", cwd=relay.folder, env=relay.env))
    graph.wait_until(lambda: graph.logged("Waiting for 3") and len(posted()) == 3)
    first, *others = sorted(posted(), key=lambda question: "parcel" not in question.prompt)
    first.add(1, 1, 1, 1, 1)
    graph.wait_until(lambda: graph.logged("Waiting for 2"))
    graph.kill()
    for question in others:
        question.add(0, 0, 0, 0, 0)
    assert run(relay, "langgraph_defer.py") == [
        "Waiting for 2",
        "Waiting for 1",
        "Your parcel is on its way: No",
        "Last chance!: Yes",
        "A gift is waiting for you: Yes",
    ]
    assert len(posted()) == 3


def test_curl(relay):
    require("curl")
    require("jq")
    [printed] = run(relay, "curl.sh")
    assert json.loads(printed) == {"answer": "No messages", "source": "crowd"}


def test_send_task(start, service):
    relay = start(Relay(service, REDIS_URL=start(Redis()).url))
    [ask_id] = run(relay, "send_task.py")
    assert relay.settled(ask_id)["result"]["answer"] == "Try fewer ingredients"
    assert "recipe" not in relay.log


@pytest.mark.parametrize(
    ("example", "setting"),
    [("send_task.py", "REDIS_URL"), ("receiver.mjs", "ASKRELAY_WEBHOOK_SECRET")],
)
def test_a_missing_setting_is_named(relay, example, setting):
    command = [sys.executable if example.endswith(".py") else require("node"), EXAMPLES / example]
    env = relay.env | {setting: "", "PORT": str(free_port())}
    ran = subprocess.run(command, env=env, capture_output=True, text=True, timeout=60)
    assert ran.returncode == 1
    assert ran.stderr.startswith(f"Set {setting} ")


def fastapi_receiver(port):
    return [sys.executable, "-m", "uvicorn", "receiver:app", "--port", port]


def node_receiver(port):
    return [require("node"), "receiver.mjs"]


@pytest.mark.parametrize("command", [fastapi_receiver, node_receiver])
def test_a_receiver_verifies_and_ignores_repeats(start, relay, tmp_path, command):
    port = free_port()
    env = relay.env | {"PORT": str(port)}
    receiver = start(Process(command(port), tmp_path / "log", cwd=EXAMPLES, env=env))
    url = f"http://127.0.0.1:{port}/hooks/ask"

    def post(body, headers):
        return httpx.post(url, content=body, headers=headers, trust_env=False).status_code

    assert receiver.wait_until(lambda: post("{}", {}), ignoring=httpx.TransportError) == 401

    ask_id = relay.ask(options=["Tea", "Café"], callback_url=url)["id"]

    def statuses():
        attempts = [a for event in relay.events(ask_id) for a in event["delivery"]["attempts"]]
        return [attempt["status_code"] for attempt in attempts]

    eventually(lambda: statuses() == [204])
    [event] = relay.events(ask_id)
    relay.http.post(f"/v1/events/{event['id']}/redeliver")
    eventually(lambda: statuses() == [204, 204])

    body = json.dumps(event)
    assert post(body, signed(body)) == 204
    assert post(body + " ", signed(body)) == 401
    assert post(body, signed(body, age=600)) == 401
    assert post(body, signed(body, secret="whsec_" + "QUJD" * 8)) == 401
    [line] = [line for line in receiver.log.splitlines() if ask_id in line]
    assert line.replace('"', "'") == f"ask.consensus {ask_id} 'Café'"
