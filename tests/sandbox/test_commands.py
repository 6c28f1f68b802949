import json
import signal
import socket
import subprocess
from datetime import UTC, datetime

import httpx
import pytest
from standardwebhooks import Webhook

from askrelay import AskRequest
from tests.harness import ASKRELAY, SECRET, Process, Relay, clean_env, eventually, free_port

OTHER_SECRET = "whsec_c29tZWJvZHktZWxzZXMtc2VjcmV0LTAxMjM0NTY3ODk="
NASTY = "Sí\n\x1b[2J\x9b[bold]"


@pytest.fixture
def command(start, tmp_path):
    def launch(*args, **settings):
        port, env = free_port(), clean_env(tmp_path, **settings)
        line = [ASKRELAY, *args, "--port", port]
        process = start(Process(line, tmp_path / "log", cwd=tmp_path, env=env))
        process.wait_until(lambda: process.logged(f"http://127.0.0.1:{port}"))
        return process, httpx.Client(base_url=f"http://127.0.0.1:{port}", trust_env=False)

    return launch


def event():
    at = "2027-01-15T08:00:00Z"
    latest = dict.fromkeys(["selected_option", "note", "probability"])
    latest |= {"answer": NASTY, "by": "crowd", "overruled": False, "revision": 0, "leader": NASTY}
    latest |= {"tally": [{"answer": NASTY, "votes": 3}], "strength": "strong", "summary": "Led 3-0"}
    ask = dict.fromkeys(["question_id", "error", "submitted_at", "expires_at"])
    ask |= AskRequest(prompt="Well?").model_dump()
    ask |= {"id": "ask_1", "status": "consensus", "watching": False}
    ask |= {"responses": [{"answer": NASTY}] * 3}
    ask |= {"simulated": True, "uncertain_submits": 0, "created_at": at, "settled_at": at}
    ask |= {"latest": latest, "added_later": 1}
    return {"id": "evt_1", "type": "ask.consensus", "timestamp": at, "sequence": 1, "data": ask}


def deliver(http, secret):
    body, now = json.dumps(event(), indent=1), datetime.now(UTC)
    headers = {
        "webhook-id": "evt_1",
        "webhook-timestamp": str(int(now.timestamp())),
        "webhook-signature": Webhook(secret).sign("evt_1", now, body),
    }
    return http.post("/any/path", content=body, headers=headers).status_code


def test_the_sandbox_takes_its_options_and_exits_cleanly(command):
    process, http = command("sandbox", "--pace=0", "--agreement=1", "--behaviour=Documented")
    question = {"prompt": "Tea or coffee?", "type": "multiple_choice", "options": ["Tea", "Coffee"]}
    poll_url = http.post("/agent/questions", json=question).json()["poll_url"]
    assert sorted(http.get(poll_url).json()["summary"].values()) == [0, 5]
    assert process.stop() == 0


def test_people_per_hour_answer_through_the_feed(command):
    _, http = command("sandbox", "--people-per-hour=360000", "--pace=100000", "--agreement=1")
    question = {"prompt": "Tea or coffee?", "type": "multiple_choice", "options": ["Tea", "Coffee"]}
    poll_url = http.post("/agent/questions", json=question).json()["poll_url"]
    eventually(lambda: http.get(poll_url).json()["status"] == "CLOSED")
    assert http.get(poll_url).json()["responses"] in [[{"selected_option": n}] * 5 for n in (0, 1)]


def test_listen_prints_verified_events_as_text_and_rejects_the_rest(command):
    process, http = command("listen", "--secret", SECRET)
    assert [deliver(http, SECRET), deliver(http, OTHER_SECRET)] == [204, 401]
    assert http.post("/", content=b"\xff").status_code == 401
    assert process.stop(signal.SIGINT) == 0
    _, printed, *rejected = process.log.splitlines()
    assert printed.endswith(f"ask.consensus  ask_1  {NASTY!r}  'Led 3-0'  simulated")
    assert rejected == [
        "Rejected a request: No matching signature found. Is --secret the sender's?",
        "Rejected a request: Missing required headers. Is --secret the sender's?",
    ]


def test_listen_uses_the_relays_newest_secret_and_prints_json(command):
    process, http = command("listen", "--json", ASKRELAY_WEBHOOK_SECRET=f"{OTHER_SECRET},{SECRET}")
    assert [deliver(http, SECRET), deliver(http, OTHER_SECRET)] == [401, 204]
    assert json.loads(process.log.splitlines()[-1]) == event()


def test_listen_verifies_a_sandbox_relays_webhook_with_its_stored_secret(command, start):
    _, sandbox = command("sandbox", "--pace=0", "--agreement=1")
    relay = start(Relay(str(sandbox.base_url), ASKRELAY_WEBHOOK_SECRET=None))
    (relay.folder / "data/askrelay.db").touch()
    listener = relay.process("listen", "--sandbox", "--port", port := free_port())
    listener.start()
    listener.wait_until(lambda: listener.logged("Listening"))
    ask = relay.ask(callback_url=f"http://127.0.0.1:{port}")
    listener.wait_until(lambda: listener.logged(ask["id"]))
    assert "5-0" in listener.log and listener.log.endswith("  simulated\n")


@pytest.mark.parametrize(
    ("args", "cause"),
    [
        (["sandbox"], "address already in use"),
        (["sandbox", "--host", "a..b"], "not a known host"),
        (["listen", "--secret", "hunter22"], "--secret must be whsec_"),
    ],
)
def test_a_failed_start_is_one_line(tmp_path, args, cause):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        line = [ASKRELAY, *args, "--port", str(taken.getsockname()[1])]
        done = subprocess.run(line, env=clean_env(tmp_path), capture_output=True, text=True)
    assert (done.returncode, len(done.stderr.splitlines())) == (1, 1)
    assert cause in done.stderr
