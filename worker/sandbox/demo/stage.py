"""What the story plays on: a relay of its own, the sandbox, and stand-ins for the people."""

import os
import re
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, TypeVar

import httpx
from fastapi import Body, FastAPI
from typer import secho

from askrelay import AskRelayError, Client, Event
from worker.callers.keys import keyless_secret
from worker.db import schema
from worker.db.database import Database
from worker.errors import SetupError
from worker.ops.server import listen_on, serve_in_thread, url_of
from worker.sandbox.app import create_app
from worker.sandbox.listener import create_listener
from worker.team import members

PATIENCE = 60
VOTE_EVERY = 0.5
INHERITED = "HOME", "LANG", "LD_LIBRARY_PATH", "PATH", "PYTHONUSERBASE", "TMPDIR"
SETTINGS = {
    "ASKRELAY_SANDBOX": "true",
    "ASKRELAY_POLL_SCHEDULE": "0.3",
    "ASKRELAY_LATE_SCHEDULE": ",".join(["0.3"] * 400),
    "ASKRELAY_READ_LIMIT": "0",
}

Found = TypeVar("Found")


class Stage:
    """Everything that it starts is stopped by `stack`. It follows one ask at a time."""

    def __init__(self, stack: ExitStack, folder: Path) -> None:
        with closing(Database(f"sqlite:///{folder}/sandbox.db")) as db:
            schema.migrate(db)
            self._team = [members.add(db, name) for name in ("support", "finance", "sales")]
            secret = keyless_secret(db)
        self.events: list[Event] = []
        self._messages: list[str] = []
        receiver = create_listener(secret, lambda event, _: self.events.append(event))
        chat, text = FastAPI(), Body(embed=True)  # The owner's, which Apprise reaches as json://.
        chat.post("/")(lambda message=text: self._messages.append(message))
        sandbox_url, chat_url, self._receiver_url = (
            stack.enter_context(serve_in_thread(app, listen_on("127.0.0.1", 0)))
            for app in (create_app(crowd=None), chat, receiver)
        )
        with listen_on("127.0.0.1", 0) as probe:
            self._url, port = url_of(probe), probe.getsockname()[1]

        # A child process, so that it sees none of the user's settings or data.
        env = {name: os.environ[name] for name in INHERITED if name in os.environ} | SETTINGS
        env["ASKRELAY_SERVICE_URL"], env["ASKRELAY_DATA_DIR"] = sandbox_url, str(folder)
        env["ASKRELAY_OWNER_NOTIFY"], env["PORT"] = chat_url.replace("http:", "json:"), str(port)
        command = [sys.executable, "-c", "from worker.cli.main import main; main()", "up"]
        self.log = folder / "relay.log"
        with self.log.open("wb") as log:
            relay = subprocess.Popen(command, cwd=folder, env=env, stdout=log, stderr=log)
        self._relay = stack.enter_context(relay)
        stack.callback(relay.kill)
        self._client = stack.enter_context(Client(self._url, api_key="", retry_for=0))
        http = httpx.Client(base_url=sandbox_url, timeout=PATIENCE, trust_env=False)
        self._http = stack.enter_context(http)

    def scene(self, title: str) -> None:
        self._until("the relay to start", lambda: b"worker ready" in self.log.read_bytes())
        secho(f"\n{title}", bold=True)

    def ask(self, prompt: str, **fields: Any) -> None:
        self._ask = ask = self._client.ask(prompt, callback_url=self._receiver_url, **fields)
        secho(f"  You ask: {prompt}" + (f" Your guess: {ask.fallback}" if ask.fallback else ""))

    def runoff(self) -> None:
        self._ask = self._client.runoff(self._ask)
        secho(f"  You start a runoff: {' | '.join(self._ask.options or ())}")

    def crowd_answers(self, *answers: str) -> None:
        question_id = self._until("a post", lambda: self._client.get(self._ask.id).question_id)
        options = self._ask.options
        for answer in answers:
            said = {"selected_option": options.index(answer)} if options else {"answer": answer}
            vote = {"question_id": question_id, **said}
            self._answer("Someone", answer, "/human/responses", json=vote)

    def team_answers(self, *answers: str) -> None:
        url = f"{self._url}/v1/asks/{self._ask.id}/vote"
        for (name, token), answer in zip(self._team, answers, strict=True):
            bearer = {"Authorization": f"Bearer {token}"}
            self._answer(name.title(), answer, url, json={"answer": answer}, headers=bearer)

    def owner_answers(self, answer: str) -> None:
        message = self._until("the owner's message", lambda: self._messages)[0]
        secho("  The owner gets a message:")
        secho("\n".join(f"    {line}" for line in message.splitlines() if line), dim=True)
        link = re.findall(r"http://\S+", message)[0]
        self._answer("The owner", answer, link, data={"answer": answer}, follow_redirects=True)

    def expect(self, kind: str, answer: str) -> None:
        """Show the ask's next webhook, and fail unless it is of this kind and has this answer."""

        def verdicts() -> list[Any]:
            own = (event for event in self.events if event.data.id == self._ask.id)
            return [event.data.latest for event in own if event.type == kind]

        verdict = self._until(kind, verdicts)[0]
        secho(f"  Webhook {kind}: {verdict.answer}", fg="green", bold=True)
        secho(f"    {verdict.summary}", dim=True)
        if verdict.answer != answer:
            raise SetupError(f"the answer should have been {answer}")

    def _answer(self, who: str, answer: str, url: str, **request: Any) -> None:
        time.sleep(VOTE_EVERY)
        self._http.post(url, **request).raise_for_status()
        secho(f"  {who} answers: {answer}", fg="cyan")

    def _until(self, waiting_for: str, look: Callable[[], Found | None]) -> Found:
        deadline = time.monotonic() + PATIENCE
        while not (found := look()):
            if time.monotonic() > deadline or self._relay.poll() is not None:
                raise SetupError(f"it waited in vain for {waiting_for}")
            time.sleep(0.1)
        return found


@contextmanager
def open_stage() -> Iterator[Stage]:
    with TemporaryDirectory(prefix="askrelay-demo-") as folder, ExitStack() as stack:
        stage = Stage(stack, Path(folder))
        try:
            yield stage
        except (SetupError, AskRelayError, httpx.HTTPError) as error:
            log = stage.log.read_text(errors="replace").strip()[-3000:]
            raise SetupError(f"the demo failed: {error}. The relay's log ends:\n{log}") from None
