from types import SimpleNamespace

import httpx
import pytest

from tests.examples.pages import HOW_TO, Reader
from tests.harness import Receiver, Redis, Relay
from worker.ops.server import listen_on, serve_in_thread
from worker.sandbox.app import create_app
from worker.sandbox.crowd import Crowd


@pytest.fixture(scope="module")
def sandbox():
    """The default crowd's votes, but all at once. `votes` cuts them short: with 0, nobody comes."""

    def crowd(question):
        return Crowd(pace=0)(question)[: running.votes]

    def vote(ask, *options):
        for option in options:
            body = {"question_id": ask["question_id"], "selected_option": option}
            httpx.post(f"{url}/human/responses", json=body, trust_env=False).raise_for_status()

    with serve_in_thread(create_app(crowd), listen_on("127.0.0.1", 0)) as url:
        running = SimpleNamespace(url=url, votes=None, vote=vote)
        yield running


@pytest.fixture(scope="module")
def owner():
    with Receiver() as inbox:
        yield inbox


@pytest.fixture(scope="module")
def relay(sandbox, owner):
    """On Redis, so that `send_task` reaches it."""
    notify = owner.url.replace("http://", "json://")
    with (
        Redis() as broker,
        Relay(sandbox, REDIS_URL=broker.url, ASKRELAY_OWNER_NOTIFY=notify) as relay,
    ):
        yield relay


@pytest.fixture
def reader(request, relay, tmp_path, start):
    """At the how-to that the test is named after. The test must use each of its code blocks."""
    name = request.node.originalname.removeprefix("test_").replace("_", "-")
    following = Reader(HOW_TO / f"{name}.md", tmp_path, dict(relay.env), start)
    following.swaps["http://127.0.0.1:8750"] = relay.url
    yield following
    assert not following.unused
