"""Every step goes through the broker, unless that is broken, and then the relay says so."""

import json
import sys
from collections import Counter

import pytest
from celery import Celery

from tests.durability.helpers import AGREED, delivered, event_types, fields
from tests.harness import ASKRELAY, Receiver, Relay, Reply, eventually
from tests.operate.helpers import scrape

BURST = 700
COMMANDS = {
    "up": [ASKRELAY, "up"],
    "worker": [ASKRELAY, "worker"],
    "celery": [sys.executable, "-m", "celery", "-A", "worker", "worker"],
}


@pytest.fixture
def celery(redis):
    with Celery(broker=redis.url, set_as_current=False) as app:
        app.conf.control_exchange = "askrelay"
        yield app


def taken_from_the_broker(celery):
    """How many tasks of each kind the worker has had as messages, by Celery's own count."""
    (stats,) = celery.control.inspect(timeout=30, limit=1).stats().values()
    return Counter({name.removeprefix("askrelay."): n for name, n in stats["total"].items()})


def test_the_tasks_do_the_whole_job_with_no_sweeper(start, service, receiver, redis, celery):
    """On the default window and open limit, and with a second try at each kind of call."""
    owner = start(Receiver())
    settings = {
        "ASKRELAY_SUBMIT_LIMIT": "100/3600",
        "ASKRELAY_WEBHOOK_RETRY_SCHEDULE": "0.2",
        "ASKRELAY_OWNER_NOTIFY": owner.url.replace("http:", "json:"),
    }
    relay = Relay(service, REDIS_URL=redis.url, **settings)
    relay.disable_sweeper()
    start(relay)

    def one(*votes, **more):
        return fields(service, *votes, callback_url=receiver.url, **more)

    receiver.reply(500)
    retried = one(*AGREED, post=[Reply(503), None], get=[Reply(500), None])
    shared = one(*AGREED, reuse_within_seconds=3600)
    batch = [retried, *(one(*AGREED) for _ in range(57)), shared, shared]
    asks = relay.http.post("/v1/asks/batch", json={"asks": batch}).json()["asks"]
    for ask in asks:
        delivered(relay, ask)
        assert event_types(relay, ask) == ["ask.consensus"]
        assert len(service.asked(ask["prompt"])) == 1
    assert (len(service.posts(retried["prompt"])), len(receiver.received)) == (2, len(asks) + 1)

    silent = relay.ask(**one(decide_within_seconds=4, ask_owner_seconds=2))
    relay.settled(silent["id"])
    service.answer(silent["prompt"], *AGREED)
    assert eventually(lambda: [e for e in receiver.events() if e["type"] == "ask.revised"])
    assert (event_types(relay, silent), len(owner.received)) == (["ask.expired", "ask.revised"], 1)
    assert taken_from_the_broker(celery).keys() == {"submit", "poll", "deliver", "notify"}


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
def test_a_broken_broker_is_bypassed_and_shown(fault, start, service, receiver, redis, celery):
    relay = start(Relay(service, REDIS_URL=redis.url, may_degrade=True))
    with redis.client() as client:
        if "no messages" in fault:
            client.execute_command("ACL SETUSER default -lpush")
        else:
            assert celery.control.cancel_consumer("askrelay", reply=True, timeout=30, limit=1)

        delivered(relay, relay.ask(**fields(service, *AGREED, callback_url=receiver.url)))
        assert f"degraded: the broker {fault}" in relay.log
        assert what_shows(relay) == {"doctor": True, "console": True, "metric": True}

        if "no messages" in fault:
            client.execute_command("ACL SETUSER default +lpush")
        else:
            assert not taken_from_the_broker(celery)
            celery.control.add_consumer("askrelay")
        eventually(lambda: "the broker is back" in relay.log)
        eventually(lambda: not scrape(relay)["degraded_workers"])
        assert not any(what_shows(relay).values())

    before = taken_from_the_broker(celery)
    delivered(relay, relay.ask(**fields(service, *AGREED, callback_url=receiver.url)))
    assert (taken_from_the_broker(celery) - before).keys() == {"submit", "poll", "deliver"}
    assert relay.log.count("degraded: ") == 1


def test_a_burst_of_new_asks_holds_up_no_step(start, service, receiver, redis, celery):
    """The one ask that the limit lets out is posted, read and delivered ahead of the others."""
    relay = start(Relay(service, REDIS_URL=redis.url, ASKRELAY_SUBMIT_LIMIT="1/3600"))
    ask = fields(service, *AGREED, callback_url=receiver.url)
    relay.server.freeze()
    for _ in range(BURST):
        celery.send_task("askrelay.ask", kwargs=ask, queue="askrelay")
    relay.server.thaw()
    eventually(lambda: "webhook delivered" in relay.log, 60)
    assert relay.log.partition("webhook delivered")[0].count(": queued") < BURST - 200
