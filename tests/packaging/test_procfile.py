import json
import shutil
from contextlib import closing

import httpx
import pytest
from honcho.environ import parse_procfile

from tests.harness import ASKRELAY, ROOT, Process, Redis, Relay, free_port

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


def test_the_procfile_runs_on_a_host_with_a_small_managed_redis(service, postgres, start):
    redis = start(Redis(tls=True, password="s3cret"))
    options = {"ASKRELAY_REDIS_OPTIONS": "ssl_cert_reqs=none"}
    relay = start(closing(Relay.split(service, postgres, redis, workers=0, **options)))
    commands, ports = parse_procfile((ROOT / "Procfile").read_text()).processes, {"web": relay.port}

    def dyno(name):
        env = relay.env | {"PORT": str(ports.setdefault(name, free_port()))}
        shell = ["sh", "-c", commands[name]]
        process = Process(shell, relay.folder / f"{name}.log", cwd=relay.folder, env=env)
        relay.processes.append(process)
        process.start()
        return process

    assert dyno("release").wait() == 0
    web, _, flower = map(dyno, ["web", "worker", "flower"])
    refused = web.wait_until(lambda: relay.http.get("/v1/asks").text, ignoring=httpx.HTTPError)
    assert "listens beyond loopback" in refused
    key = json.loads(relay.run("keys", "create", "me", "--json").stdout)["key"]
    relay.http.headers["Authorization"] = f"Bearer {key}"

    def inspected():
        workers = relay.http.get(f"http://127.0.0.1:{ports['flower']}/api/workers?refresh=1")
        return any("conf" in worker for worker in workers.raise_for_status().json().values())

    flower.wait_until(inspected, ignoring=httpx.HTTPError)
    service.answer("On a small Redis?", "Yes", "Yes", "Yes")
    for ask in [relay.ask(prompt="On a small Redis?", min_responses=3) for _ in range(20)]:
        relay.opened(ask["id"])
    with redis.client() as client:
        assert len(client.client_list()) - 1 <= 20
