"""What `up`, `web` and `worker` run."""

import gc
import logging
import resource
import socket
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from urllib.parse import urlsplit

from worker.errors import SetupError
from worker.ops import startup
from worker.relay import Relay
from worker.settings import Settings, load_settings
from worker.webhooks.addresses import LOOPBACK, is_loopback
from worker.wiring import exit_within, open_relay, open_separate_relay, run_worker

log = logging.getLogger(__name__)

OPEN_FILES = 10_000
SANDBOX_PACE = {
    "poll_schedule": (2, 2, 2, 3, 5),
    "late_schedule": (5, 10, 30, 60, 300, 900),
    "submit_limit": None,
    "read_limit": None,
    "max_open": 0,
}
"""The simulated crowd answers in seconds, and has no limits to keep."""


def up(host: str | None, port: int | None, *, sandbox: bool) -> int:
    settings = _settings(host, port)
    with ExitStack() as stack:
        sock = _listen(settings)
        if sandbox:
            url = stack.enter_context(_own_sandbox(sock.getsockname()[1] + 1))
            settings = settings.but(sandbox=True, service_url=url, answer_url=None)
            settings = settings.unless_set(**SANDBOX_PACE)
        if _on_loopback(sock):
            settings = settings.unless_set(callback_allow=LOOPBACK)
        relay = open_relay(startup.server_settings(settings), migrate=True)
        # Closing moves SQLite's write-ahead log into the file, which is then whole by itself.
        stack.callback(relay.db.close)
        stack.enter_context(_api(relay, sock))
        _tune_process()
        return run_worker(relay)


def web(host: str | None, port: int | None) -> None:
    from worker.ops.server import stop_signal

    relay, stop = open_separate_relay(_settings(host, port)), stop_signal()
    with _api(relay, _listen(relay.settings)):
        _tune_process()
        stop.wait()
        exit_within(relay.settings.shutdown_seconds)


def worker() -> int:
    relay = open_separate_relay(load_settings())
    _tune_process()
    return run_worker(relay)


def _settings(host: str | None, port: int | None) -> Settings:
    settings = load_settings()
    return settings.but(host=host or settings.host, port=port or settings.port)


def _listen(settings: Settings) -> socket.socket:
    # The web stack is imported where it is used, so that a worker does not carry it.
    from worker.ops.server import listen_on

    return listen_on(settings.host, settings.port)


def _on_loopback(sock: socket.socket) -> bool:
    return is_loopback(sock.getsockname()[0])


@contextmanager
def _api(relay: Relay, sock: socket.socket) -> Iterator[None]:
    from worker.ops.server import serve_in_thread
    from worker.web.app import create_app
    from worker.web.context import Context

    context = Context(relay, on_loopback=_on_loopback(sock))
    with serve_in_thread(create_app(context), sock) as url:
        log.info("the API and the console are at %s, on %s", url, relay.db.name)
        if relay.db.simulated:
            log.info("answers are simulated, by the sandbox at %s", relay.settings.service_url)
        elif not relay.settings.agent_id:
            log.info(
                "ASK_A_HUMAN_AGENT_ID is not set, so asks go to your team, and none is posted:"
                " `askrelay team add NAME` adds a member,"
                " and `askrelay up --sandbox` simulates a crowd"
            )
        else:
            log.info("asks go to real people, at %s", urlsplit(relay.settings.service_url).hostname)
        context.meaning.start()
        try:
            yield
        finally:
            context.waiters.close()
            context.meaning.close()


@contextmanager
def _own_sandbox(port: int) -> Iterator[str]:
    from worker.ops.server import listen_on, serve_in_thread
    from worker.sandbox.app import create_app

    try:
        sock = listen_on("127.0.0.1", port % 65536)
    except SetupError:
        sock = listen_on("127.0.0.1", 0)
    with serve_in_thread(create_app(), sock) as url:
        yield url


def _tune_process() -> None:
    # Every waiting request and every call in flight holds a socket, and 1,024 is a common limit.
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    with suppress(ValueError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(OPEN_FILES, hard)), hard))
    # What has been imported lives for good, and walking it would make each full collection slow.
    gc.freeze()
