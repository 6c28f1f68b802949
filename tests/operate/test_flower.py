"""A real Flower, started before the worker, on a Redis with TLS and a password."""

import ssl

import pytest
from celery import Celery

from tests.harness import AGENT_ID, SECRET, Receiver, Redis, Relay, eventually, free_port
from tests.harness.flower import finished_tasks, start_flower

PASSWORD = "password-of-redis"
LOGIN = ("operator", "password-of-flower")
PROMPT = "A prompt for nobody else's eyes"
TASKS = {"askrelay.ask", "askrelay.submit", "askrelay.poll", "askrelay.deliver"}


@pytest.fixture(scope="module")
def redis():
    with Redis(tls=True, password=PASSWORD) as server:
        yield server


@pytest.fixture(scope="module")
def relay(service, redis):
    relay = Relay(service, REDIS_URL=f"{redis.url}?ssl_ca_certs={redis.ca_file}")
    yield relay
    relay.close()


@pytest.fixture(scope="module")
def flower(relay, redis):
    _, client = start_flower(relay)
    with redis.client() as server:
        eventually(server.pubsub_numpat)
    relay.start()
    with client:
        yield client


@pytest.fixture(scope="module")
def sender(redis):
    tls = {"ssl_ca_certs": str(redis.ca_file), "ssl_cert_reqs": ssl.CERT_REQUIRED}
    with Celery(broker=redis.url, broker_use_ssl=tls, set_as_current=False) as app:
        app.conf.task_send_sent_event = True
        yield app


@pytest.fixture(scope="module")
def ask_id(service, sender, flower):
    """Of an ask from a bare `send_task`, whose app also has work of its own on this Redis."""
    sender.send_task("theirs", args=["nobody else"])
    service.answer(PROMPT, 0, 0, 0)
    with Receiver() as receiver:
        ask = {"prompt": PROMPT, "options": ["A", "B"], "callback_url": receiver.url}
        sent = f"ask_{sender.send_task('askrelay.ask', kwargs=ask, queue='askrelay').id}"
        eventually(lambda: "delivered" in str(finished_tasks(flower, sent)))
    return sent


def test_it_shows_the_four_tasks_and_no_others(flower, ask_id):
    assert set(flower.get("/api/task/types").json()["task-types"]) == TASKS


def test_it_sends_no_command_to_another_apps_workers(flower, redis):
    with redis.client() as client, client.pubsub() as listener:
        listener.psubscribe("*pidbox*")
        flower.get("/api/workers?refresh=1")
        heard = iter(lambda: listener.get_message(timeout=1), None)
        channels = {message["channel"] for message in heard if message["type"] == "pmessage"}
    assert channels == {b"/0.askrelay.pidbox"}


def test_its_pages_put_a_task_plainly(flower, ask_id):
    query = {"draw": 1, "start": 0, "length": 1000, "order[0][column]": 0}
    rows = flower.get("/tasks/datatable", params=query | {"columns[0][data]": "received"}).json()
    assert (ask_id, "webhook delivered (200)") in [(r["args"], r["result"]) for r in rows["data"]]


def test_nothing_private_shows_anywhere(flower, ask_id):
    def worker_with_its_settings():
        return [
            name
            for name, about in flower.get("/api/workers").json().items()
            if {"conf", "stats"} <= set(about)
        ]

    (worker,) = eventually(worker_with_its_settings)
    task = ask_id.removeprefix("ask_")
    paths = ["/", "/workers?json=1", "/broker", f"/worker/{worker}", "/tasks", f"/task/{task}"]
    paths += ["/api/workers", "/api/tasks", f"/api/task/info/{task}", "/metrics"]
    for path in paths:
        text = flower.get(path).raise_for_status().text
        assert not any(word in text for word in (PASSWORD, AGENT_ID, SECRET, "nobody else")), path
    assert flower.get("/api/queues/length").json()["active_queues"][0]["name"] == "askrelay"


def test_it_changes_nothing_and_other_sites_cannot_read_it(flower):
    sent = flower.post("/api/task/send-task/askrelay.ask", json={"kwargs": {"prompt": "Sent?"}})
    assert sent.status_code == 403
    assert "access-control-allow-origin" not in flower.get("/api/tasks").headers


def test_started_after_the_worker_and_with_a_login(relay, flower):
    relay.env["ASKRELAY_FLOWER_AUTH"] = ":".join(LOGIN)
    process, late = start_flower(relay, LOGIN)
    del relay.env["ASKRELAY_FLOWER_AUTH"]
    with late:
        eventually(lambda: late.get("/api/workers").json())
        for path in ("/", "/broker", "/api/tasks"):
            assert late.get(path, auth=("operator", "wrong")).status_code == 401
            assert late.get(path, auth=None).status_code == 401
    assert process.stop() == 0
    assert PASSWORD not in process.log and LOGIN[1] not in process.log


@pytest.mark.parametrize(
    ("args", "settings", "named"),
    [(["--host", "0.0.0.0"], {}, "ASKRELAY_FLOWER_AUTH"), ([], {"REDIS_URL": None}, "REDIS_URL")],
)
def test_it_refuses_to_start(relay, args, settings, named):
    refused = relay.run("flower", "--port", free_port(), *args, **settings)
    assert refused.returncode == 1
    (line,) = refused.stderr.splitlines()
    assert named in line
