"""The Celery app, and the boot step that runs the crew in each worker."""

import logging
import os
import socket
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from celery import Celery, bootsteps, signals
from celery.exceptions import SecurityWarning

from worker import wiring
from worker.broker import QUEUE, broker_config
from worker.engine.crew import Crew
from worker.engine.waker import Waker
from worker.errors import SetupError
from worker.ops import logs
from worker.relay import Relay
from worker.settings import Settings, load_settings
from worker.store import agents, schema

log = logging.getLogger(__name__)

SHUTDOWN_SECONDS = 23

# Celery's warning about root is about pickled messages, which we do not accept.
warnings.filterwarnings("ignore", category=SecurityWarning)


def celery_config(settings: Settings) -> dict[str, Any]:
    return broker_config(settings) | {
        "broker_channel_error_retry": True,
        "broker_connection_max_retries": None,
        "broker_connection_retry_on_startup": True,
        "task_default_queue": QUEUE,
        "task_ignore_result": True,
        # Threads cost a fraction of the memory of processes, and these only wait.
        "worker_pool": "threads",
        "worker_concurrency": 32,
        "worker_prefetch_multiplier": 2,
        "worker_cancel_long_running_tasks_on_connection_loss": False,
        "worker_enable_prefetch_count_reduction": False,
        "worker_redirect_stdouts": False,
    }


def configure(settings: Settings) -> None:
    """Call before the app's first use. Under `celery -A worker`, nobody does: see below."""
    app.add_defaults(lambda: celery_config(settings))
    app.on_configure.disconnect(_configure_from_environment)
    # Celery would let these, left over from some other app, override our settings.
    for name in ("BROKER_URL", "BROKER_READ_URL", "BROKER_WRITE_URL", "RESULT_BACKEND"):
        os.environ.pop(f"CELERY_{name}", None)


app = Celery("askrelay", include=["tasks"])


@app.on_configure.connect
def _configure_from_environment(**_: object) -> None:
    with _in_one_line():
        configure(load_settings())


@contextmanager
def _in_one_line() -> Iterator[None]:
    """The `celery` command would show a traceback."""
    try:
        yield
    except SetupError as error:
        raise SystemExit(f"askrelay: {error}") from None


def open_relay(settings: Settings, *, migrate: bool = False) -> Relay:
    """`settings` have been through `wiring.server_settings`."""
    logs.configure(settings)
    configure(settings)
    db = wiring.open_database(settings)
    if migrate:
        schema.migrate(db)
    schema.check_version(db)
    schema.stamp(db)
    agent = agents.register(db, settings.agent_id or wiring.SANDBOX_AGENT_ID)
    agents.adopt_queued(db, agent)
    return Relay(settings, db, agent, Waker(app))


def open_separate_relay() -> Relay:
    """For `web` and `worker`, which share a database and a broker with other processes."""
    return open_relay(wiring.server_settings(wiring.require_servers(load_settings())))


class CrewStep(bootsteps.StartStopStep):
    """Starts before the consumer does, so the sweeper works even while Redis is away."""

    crew: Crew

    def __init__(self, worker: Any, relay: Relay | None = None, **options: Any) -> None:
        super().__init__(worker, **options)
        with _in_one_line():
            self.relay = relay or open_separate_relay()

    def create(self, worker: Any) -> Any:
        CrewStep.crew = Crew(self.relay)
        return CrewStep.crew


def crew() -> Crew:
    return CrewStep.crew


def run_worker(relay: Relay) -> int:
    """Work until SIGTERM or SIGINT. Returns the exit code."""
    worker = app.Worker(
        relay=relay,
        hostname=f"askrelay-{os.getpid()}@{socket.gethostname()}",
        quiet=True,
        without_gossip=True,
        without_heartbeat=not relay.settings.redis_url,
        without_mingle=True,
    )
    worker.start()
    return int(worker.exitcode or 0)


app.steps["worker"].add(CrewStep)


@signals.setup_logging.connect
def _keep_our_logging(**_: object) -> None:
    """Celery leaves logging alone if this signal has a receiver."""


@signals.worker_ready.connect
def _say_ready(**_: object) -> None:
    log.info("worker ready")


@signals.worker_shutting_down.connect
def _stop_claiming(**_: object) -> None:
    crew().close()
    exit_in_time()


def exit_in_time() -> None:
    """A goodbye to a frozen broker or database can take longer than a host waits for us."""
    backstop = threading.Timer(SHUTDOWN_SECONDS, os._exit, [0])
    backstop.daemon = True
    backstop.start()
