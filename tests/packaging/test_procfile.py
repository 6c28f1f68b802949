import shutil
from contextlib import closing

import httpx
import pytest

from tests.harness import ASKRELAY, ROOT, Process, Relay, free_port

FLOWER_OFFSET = 200  # honcho adds 100 to PORT for each kind of process


@pytest.fixture
def relay(service, postgres, redis):
    """Only its folder, settings and client are used: honcho starts the processes."""
    with closing(Relay.split(service, postgres, redis, workers=0, PORT=None)) as unstarted:
        shutil.copy(ROOT / "Procfile", unstarted.folder)
        yield unstarted


def honcho(relay, *args):
    command = [ASKRELAY.with_name("honcho"), *args]
    process = Process(command, relay.folder / "honcho.log", cwd=relay.folder, env=relay.env)
    relay.processes.append(process)
    process.start()
    return process


def test_the_procfile_runs_under_honcho(relay, service, receiver):
    assert honcho(relay, "start", "release").wait() == 0
    port = free_port(FLOWER_OFFSET)
    relay.http.base_url = f"http://127.0.0.1:{port}"
    running = honcho(relay, "start", "web", "worker", "flower", "--port", port)

    def flower_sees_the_worker():
        reply = relay.http.get(f"http://127.0.0.1:{port + FLOWER_OFFSET}/workers?json=1")
        return reply.raise_for_status().json()["data"]

    running.wait_until(flower_sees_the_worker, ignoring=httpx.HTTPError)
    running.wait_until(lambda: relay.http.get("/readyz").is_success, ignoring=httpx.HTTPError)
    service.answer("Under honcho?", "Yes", "yes", "Yes!")
    ask = relay.ask(prompt="Under honcho?", callback_url=receiver.url)
    assert receiver.event(ask["id"])["type"] == "ask.consensus"
