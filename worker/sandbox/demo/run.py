"""Start the servers, play the scenes, and fail unless the right webhooks arrive."""

import base64
import secrets
import time
from collections.abc import Iterator
from contextlib import suppress
from queue import SimpleQueue

import httpx
from fastapi import Body, FastAPI

from askrelay import AskRelayError, Client, Event
from worker.ops.server import listen_on, serve_in_thread
from worker.sandbox.app import create_app
from worker.sandbox.demo.play import Play, Stage
from worker.sandbox.demo.relay import RelayProcess, throwaway_relay
from worker.sandbox.demo.scenes import SCENES
from worker.sandbox.demo.screen import Screen
from worker.sandbox.listener import create_listener

INTRODUCTION = "A real API, worker and database; simulated people. Nothing leaves this machine."
PATIENCE = 90
TICK = 0.1
_MESSAGE = Body(embed=True)


def run_demo(command: str) -> None:
    screen = Screen()
    screen.heading("askrelay demo", INTRODUCTION)
    secret = f"whsec_{base64.b64encode(secrets.token_bytes(24)).decode()}"
    inbox: SimpleQueue[Event | str] = SimpleQueue()
    listener = create_listener(
        [secret],
        on_event=lambda event, _: inbox.put(event),
        on_rejection=lambda reason: screen.log("receiver", f"rejected a request: {reason}"),
    )
    chat = FastAPI()  # The owner's chat service, which Apprise reaches as json://.
    chat.post("/")(lambda message=_MESSAGE: inbox.put(message))
    with (
        screen.live,
        serve_in_thread(create_app(crowd=None), listen_on("127.0.0.1", 0)) as sandbox_url,
        serve_in_thread(listener, listen_on("127.0.0.1", 0)) as receiver_url,
        serve_in_thread(chat, listen_on("127.0.0.1", 0)) as chat_url,
        throwaway_relay(sandbox_url, secret, chat_url) as relay,
        httpx.Client(base_url=sandbox_url, timeout=PATIENCE, trust_env=False) as http,
        Client(relay.url, api_key="", retry_for=0) as client,
    ):
        _await_ready(relay, http)
        screen.log("relay", f"ready at {relay.url}")
        try:
            plays = [
                Play(scene, Stage(client, http, relay, receiver_url, screen)) for scene in SCENES
            ]
            _perform(plays, relay, inbox)
        except (AskRelayError, httpx.HTTPError) as error:
            raise relay.failure(str(error)) from None

    screen.console.print()
    screen.heading(
        f"All {sum(len(play.webhooks) for play in plays)} webhooks arrived, and their signatures"
        " verified. Now ask your own:",
        f"  {command} up --sandbox",
        f'  {command} ask "Tabs or spaces?" --option Tabs --option Spaces --wait',
    )


def _ticks(relay: RelayProcess, waiting_for: str) -> Iterator[None]:
    deadline = time.monotonic() + PATIENCE
    while time.monotonic() < deadline:
        if relay.process.poll() is not None:
            raise relay.failure("the relay stopped")
        yield
        time.sleep(TICK)
    raise relay.failure(f"still waiting for {waiting_for} after {PATIENCE} s")


def _await_ready(relay: RelayProcess, http: httpx.Client) -> None:
    for _ in _ticks(relay, "the relay to start"):
        with suppress(httpx.TransportError):
            if http.get(f"{relay.url}/readyz").is_success:
                return


def _perform(plays: list[Play], relay: RelayProcess, inbox: SimpleQueue[Event | str]) -> None:
    """`inbox` gets each webhook's event, and the text of each message to the owner."""
    for _ in _ticks(relay, "webhooks"):
        arrived = [inbox.get() for _ in range(inbox.qsize())]
        for play in plays:
            for each in arrived:
                if isinstance(each, str):
                    play.read(each)
                else:
                    play.receive(each)
            play.advance()
        if all(len(play.webhooks) >= len(play.scene.expected) for play in plays):
            break
    for play in plays:
        if play.webhooks != play.scene.expected:
            raise relay.failure(f"expected {play.scene.expected}, but got {play.webhooks}")
