"""`askrelay.celery.ask` in a caller's own app, with its own Redis, worker and result backend."""

import re
import subprocess
import sys
import uuid
from pathlib import Path
from unittest.mock import Mock

import pytest
from celery import Celery, chain, chord
from celery.exceptions import Reject, Retry

import askrelay
import askrelay.celery
from tests.callers.asks import an_ask
from tests.harness import Process, Redis, Reply, clean_env, eventually

AB = ["A", "B"]
PATIENCE = 120


@pytest.fixture(scope="module")
def broker():
    with Redis() as server:
        yield server


@pytest.fixture(scope="module")
def worker(relay, broker):
    """One task at a time, so that a task that held its worker would stop all the others."""
    command = [sys.executable, "-m", "celery", "-A", "celery_app", "worker", "-l", "info"]
    command += ["--pool=threads", "--concurrency=1", "--without-mingle", "--without-gossip"]
    env = clean_env(broker.folder, ASKRELAY_URL=relay.url, SHOP_REDIS=broker.url)
    with Process(command, broker.folder / "log", cwd=Path(__file__).parent, env=env) as running:
        running.wait_until(lambda: running.logged("ready."))
        yield running


@pytest.fixture(scope="module")
def app(broker, worker):
    with Celery(broker=broker.url, backend=broker.url, set_as_current=False) as producer:
        yield producer


@pytest.fixture
def ask(app):
    return app.tasks["askrelay.celery.ask"]


def retries(worker, task):
    return worker.log.count(f"[{task.id}] retry")


def test_it_holds_no_worker_and_outlasts_celerys_three_retries(app, ask, worker, service, prompt):
    waiting = ask.delay(prompt, AB, fallback="A", metadata={"order": 7})
    eventually(lambda: retries(worker, waiting) > 3, PATIENCE)
    assert app.send_task("echo", ["free"]).get(PATIENCE) == "free"
    service.answer(prompt, 1, 1, 1)
    settled = askrelay.Ask.model_validate(waiting.get(PATIENCE))
    assert (settled.latest.answer, settled.metadata) == ("B", {"order": 7})
    assert len(service.asked(prompt)) == 1


def test_chains_and_chords_get_the_settled_asks(app, ask, service, prompt):
    echo, answers = app.signature("echo"), app.signature("answers")
    a, b, c, d, e, f = prompts = [f"{prompt} {letter}" for letter in "abcdef"]
    for each in prompts:
        service.answer(each, *[int(each != e)] * 3, after=0.5)
    started = [
        canvas.delay()
        for canvas in (
            chain(ask.s(a, AB), answers.clone(), app=app),
            chain(echo.clone([b]), ask.s(options=AB), answers.clone(), app=app),
            chain(echo.clone([{"prompt": c}]), ask.s(options=AB), answers.clone(), app=app),
            chain(echo.clone(["ignored"]), ask.si(d, AB), answers.clone(), app=app),
            chord([ask.s(e, AB), ask.s(f, AB)], answers.clone(), app=app),
        )
    ]
    assert [each.get(PATIENCE) for each in started] == [["B"]] * 4 + [["A", "B"]]
    assert [len(service.asked(each)) for each in prompts] == [1] * 6


def test_a_mistake_fails_the_task_and_says_what_to_do(app, ask, prompt):
    with pytest.raises(askrelay.InvalidRequest, match="fallbak"):
        ask.delay(prompt, fallbak="A").get(PATIENCE)
    with pytest.raises(askrelay.InvalidRequest, match=r"use ask\.si"):
        chain(app.signature("echo", ["earlier"]), ask.s(prompt), app=app).delay().get(PATIENCE)


def test_it_asks_once_through_redelivery_and_restarts(ask, worker, relay, client, service, prompt):
    task_id = str(uuid.uuid4())
    waiting, _ = (ask.apply_async((prompt, AB), task_id=task_id) for _ in range(2))
    eventually(lambda: retries(worker, waiting) >= 2, PATIENCE)
    service.question(prompt)
    relay.stop()
    worker.wait_until(lambda: worker.logged("cannot reach the relay"))
    worker.restart()
    service.answer(prompt, 1, 1, 1)
    relay.start()
    settled = waiting.get(PATIENCE)
    assert settled["latest"]["answer"] == "B"
    assert [each.id for each in client.list() if each.prompt == prompt] == [settled["id"]]


def test_run_in_place_it_gives_the_verdict_that_stands(ask, relay, service, prompt, monkeypatch):
    def run():
        return ask.apply((prompt, AB), {"decide_within_seconds": 2}, task_id=prompt).get()

    monkeypatch.setenv("ASKRELAY_URL", relay.url)
    first = run()
    assert first["latest"]["by"] == "none"
    service.answer(prompt, 1, 1, 1)
    relay.until(first["id"], lambda late: late["latest"]["revision"])
    assert run()["latest"]["answer"] == "B"


def test_a_chord_counts_a_redelivered_task_once_though_the_verdict_has_changed(
    app, ask, worker, client, service, prompt, monkeypatch
):
    def send_task(*args, **options):
        sent.append((args, options))
        return really_send(*args, **options)

    sent, really_send = [], app.send_task
    monkeypatch.setattr(app, "send_task", send_task)
    service.answer(prompt, 1, 1, 1)
    header = [ask.s(prompt, AB, idempotency_key=prompt), ask.s(f"{prompt} slow", ["C", "D"])]
    header[0].link(app.signature("answers").set(task_id=(follower := str(uuid.uuid4()))))
    both = chord(header, app.signature("answers"), app=app).delay()
    quick = both.parent.results[0]
    client.correct(quick.get(PATIENCE)["id"], "A")

    args, options = sent[0]
    really_send(*args, **options | {"producer": None})
    eventually(lambda: worker.log.count(f"[{follower}] succeeded") == 2, PATIENCE)
    # The newest Celery counts by task id, but older ones need the same result both times.
    assert re.findall(rf"\[{follower}\] succeeded.*: (.*)", worker.log) == ["['B']"] * 2
    service.answer(f"{prompt} slow", 0, 0, 0)
    assert both.get(PATIENCE) == ["B", "C"]
    both.parent.get(PATIENCE)
    assert ask.delay(prompt, AB, idempotency_key=prompt).get(PATIENCE)["latest"]["by"] == "owner"


@pytest.fixture
def unsent(receiver, monkeypatch):
    """The task as on its millionth retry, in an app whose broker only records what it is sent."""
    monkeypatch.setenv("ASKRELAY_URL", receiver.url)
    receiver.reply(Reply(200, an_ask().model_dump(mode="json")))
    app = Celery(broker="memory://", set_as_current=False)
    task, sent = app.tasks["askrelay.celery.ask"], []
    monkeypatch.setattr(app, "send_task", lambda *args, **options: sent.append(options))
    task.push_request(id="t", retries=10**6, called_directly=False)
    return task, sent


def test_a_retry_comes_within_the_visibility_timeout_and_shows_no_header(unsent):
    task, sent = unsent
    task.app.conf.broker_transport_options = {"visibility_timeout": 4}
    secret = {"callback_url": "https://shop.example", "callback_headers": {"X-Token": "hunter2"}}
    with pytest.raises(Retry):
        task.run({"prompt": "Which?"} | secret, **secret)
    [retry] = sent
    assert retry["countdown"] == 2
    assert "hunter2" not in retry["argsrepr"] + retry["kwargsrepr"]


@pytest.mark.parametrize(("left", "pause"), [(60, 15), (4, 4.5), (-1, 0.5), (-60, 15)])
def test_it_looks_as_soon_as_the_deadline_has_passed(unsent, receiver, monkeypatch, left, pause):
    task, sent = unsent
    waiting = an_ask(decide_within_seconds=600)
    receiver.reply(Reply(200, waiting.model_dump(mode="json")))
    now = waiting.created_at.timestamp() + 600 - left
    monkeypatch.setattr("askrelay.celery.time", Mock(time=lambda: now))
    with pytest.raises(Retry):
        task.run("Which?")
    assert sent[0]["countdown"] == pause


def test_a_retry_that_cannot_be_published_is_kept(unsent, monkeypatch):
    task, _ = unsent
    monkeypatch.setattr(task.app, "send_task", Mock(side_effect=ConnectionError))
    with pytest.raises(Reject) as rejected:
        task.run("Which?")
    assert rejected.value.requeue


def test_it_needs_nothing_of_the_relays_and_takes_none_of_its_names():
    check = (
        "import sys, celery, askrelay.celery;"
        "assert not {'worker', 'tasks'} & sys.modules.keys();"
        "ours = {name for name in celery.Celery().tasks if 'askrelay' in name};"
        "assert ours == {'askrelay.celery.ask', 'askrelay.celery.runoff'}"
    )
    subprocess.run([sys.executable, "-c", check], check=True)


def test_a_runoff_follows_in_a_chain_unless_there_is_nothing_to_vote_on(
    app, ask, service, prompt, monkeypatch
):
    def crowd(question):
        if options := question.body.get("options"):
            question.add(*[options.index("Fern")] * 3)
        else:
            question.add(*["Fern", "Junk"] if "first" in question.prompt else ["Junk", "moss"])

    monkeypatch.setattr(service, "crowd", crowd)
    runoff = app.tasks["askrelay.celery.runoff"]
    started = [
        (ask.s(each, fallback="Moss", min_responses=2) | runoff.s(without=["Junk"])).delay()
        for each in (f"{prompt} first", prompt)
    ]
    voted, passed = (each.get(PATIENCE) for each in started)
    assert (voted["latest"]["answer"], voted["warnings"][0]["code"]) == ("Fern", "STRANGERS_TEXT")
    assert voted["runoff_of"] == started[0].parent.get(PATIENCE)["id"]
    assert passed == started[1].parent.get(PATIENCE)


def test_a_runoff_takes_only_the_responses_that_are_named(app, client, service, prompt):
    service.answer(prompt, "Fern", "Junk")
    first = client.wait(client.ask(prompt, fallback="Moss", min_responses=2))
    vote = {"only": ["Fern"], "prompt": f"{prompt} Vote", "decide_within_seconds": 1}
    voted = app.tasks["askrelay.celery.runoff"].delay(first.id, **vote).get(PATIENCE)
    assert sorted(voted["options"]) == ["Fern", "Moss"]


def test_a_chain_keeps_the_owners_answer_and_holds_no_vote_on_it(
    app, relay, service, prompt, monkeypatch
):
    monkeypatch.setattr(service, "crowd", lambda question: question.add("Fern", "Junk"))
    first = relay.ask(prompt=prompt, options=None, fallback="Moss", min_responses=2)["id"]
    relay.until(first, lambda ask: ask["latest"])
    relay.http.post(f"/v1/asks/{first}/correct", json={"answer": "Ivy"}).raise_for_status()
    passed = app.tasks["askrelay.celery.runoff"].delay(first).get(PATIENCE)
    assert (passed["id"], passed["latest"]["answer"]) == (first, "Ivy")
