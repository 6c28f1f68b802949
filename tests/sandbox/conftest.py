from contextlib import ExitStack

import httpx
import pytest

from tests.harness.browser import browser, page
from worker.ops.server import listen_on, serve_in_thread
from worker.sandbox.app import create_app

__all__ = ["browser", "page"]


class Sandbox:
    """A client of a served sandbox, and the clock that the sandbox runs by."""

    now = 1_800_000_000.0

    def post(self, headers=None, **fields):
        question = {"prompt": "Which name suits a ferry?", "type": "multiple_choice"}
        question |= {"options": ["Swift", "Steady", "Salty"]} | fields
        return self.http.post("/agent/questions", json=question, headers=headers)

    def ask(self, **fields):
        return self.post(**fields).raise_for_status().json()["question_id"]

    def read(self, question_id):
        return self.http.get(f"/agent/questions/{question_id}").raise_for_status().json()

    def respond(self, question_id, **fields):
        return self.http.post("/human/responses", json={"question_id": question_id, **fields})


@pytest.fixture
def sandbox():
    with ExitStack() as stack:

        def serve(behaviour="observed", crowd=None):
            box = Sandbox()
            app = create_app(crowd, behaviour, clock=lambda: box.now)
            box.url = stack.enter_context(serve_in_thread(app, listen_on("127.0.0.1", 0)))
            box.http = stack.enter_context(httpx.Client(base_url=box.url, trust_env=False))
            return box

        yield serve
