"""Every step goes through the broker, unless that is broken, and then the relay says so."""

import json
import sys

import pytest
from celery import Celery

from tests.durability.helpers import AGREED, delivered, fields
from tests.harness import ASKRELAY, Relay, eventually
from tests.operate.helpers import scrape

BURST = 700
COMMANDS = {
    "up": [ASKRELAY, "up"],
    "worker": [ASKRELAY, "worker"],
    "celery": [sys.executable, "-m", "celery", "-A", "worker", "worker"],
}


def test_the_tasks_do_the_whole_job_with_no_sweeper(start, service, receiver, redis):
    relay = Relay(service, REDIS_URL=redis.url, ASKRELAY_SUBMIT_LIMIT="60/3600")
    relay.disable_sweeper()
    start(relay)
    batch = [fields(service, *AGREED, callback_url=receiver.url) for _ in range(60)]
    asks = relay.http.post("/v1/asks/batch", json={"asks": batch}).json()["asks"]
    eventually(lambda: {e["data"]["id"] for e in receiver.events()} == {a["id"] for a in asks})


@pytest.mark.parametrize("command", COMMANDS)
def test_a_users_own_tasks_module_is_left_alone(command, start, service, receiver, redis, tmp_path):
    shared = {"REDIS_URL": redis.url, "DATABASE_URL": f"sqlite:///{tmp_path}/asks.db"}
    relay = Relay(service) if command == "up" else Relay(service, workers=1, **shared)
    (relay.folder / "tasks.py").write_text("raise SystemExit('imported their tasks.py')")
    (relay.workers or [relay.server])[0].command = [str(part) for part in COMMANDS[command]]
    start(relay)
    delivered(relay, relay.ask(**fields(service, *AGREED, callback_url=receiver.url)))
    assert "dropped" not in relay.log


def what_shows(relay):
    checks = json.loads(relay.run("doctor", "--json").stdout)["checks"]
    (broker,) = [each for each in checks if each["check"] == "broker"]
    return {
        "doctor": broker["status"] == "fault",
        "console": "1 worker is degraded" in relay.http.get("/").text,
        "metric": scrape(relay)["degraded_workers"] == 1,
    }


@pytest.mark.parametrize("fault", ["takes no messages", "takes messages, but none arrives"])
def test_a_broken_broker_is_bypassed_and_shown(fault, start, service, receiver, redis):
    relay = start(Relay(service, REDIS_URL=redis.url, may_degrade=True))
    with redis.client() as client, Celery(broker=redis.url, set_as_current=False) as app:
        app.conf.control_exchange = "askrelay"
        if "no messages" in fault:
            client.execute_command("ACL SETUSER default -lpush")
        else:
            assert app.control.cancel_consumer("askrelay", reply=True, timeout=30, limit=1)

        delivered(relay, relay.ask(**fields(service, *AGREED, callback_url=receiver.url)))
        assert f"degraded: the broker {fault}" in relay.log
        assert what_shows(relay) == {"doctor": True, "console": True, "metric": True}

        client.execute_command("ACL SETUSER default +lpush")
        app.control.add_consumer("askrelay")
    eventually(lambda: "the broker is back" in relay.log)
    eventually(lambda: not scrape(relay)["degraded_workers"])
    assert not any(what_shows(relay).values())


def test_a_burst_of_new_asks_holds_up_no_step(start, service, redis):
    relay = start(Relay(service, REDIS_URL=redis.url, ASKRELAY_SUBMIT_LIMIT="1/3600"))
    relay.server.freeze()
    with Celery(broker=redis.url, set_as_current=False) as app:
        for number in range(BURST):
            app.send_task("askrelay.ask", kwargs={"prompt": f"Burst {number}?"}, queue="askrelay")
    relay.server.thaw()
    eventually(lambda: ": open" in relay.log, 60)
    assert relay.log.partition(": open")[0].count(": queued") < BURST - 200
