"""The one place where the parts are made and joined, for `up`, `web` and a worker."""

import logging
import os
import socket
import threading
import time
import warnings
from typing import Any

from celery import bootsteps, signals
from celery.worker import state

from worker import celery
from worker.asks.question import NO_AGENT
from worker.asks.timing import HEARTBEAT_SECONDS
from worker.broker.consumer import log_dropped
from worker.broker.sender import Sender
from worker.calls import Calls
from worker.celery import app
from worker.db import schema
from worker.db.database import Database
from worker.errors import SetupError, exit_in_one_line
from worker.limits import agents
from worker.messages.notifier import Notifier
from worker.ops import logs, startup
from worker.relay import Relay
from worker.settings import Settings, load_settings
from worker.steps import endings
from worker.steps.service import Service
from worker.sweeper import Sweeper
from worker.webhooks.receivers import Receivers

log = logging.getLogger(__name__)

SCHEMA_CHECK_SECONDS = 5


def open_relay(settings: Settings, *, migrate: bool = False) -> Relay:
    """`settings` have been through `startup.server_settings`."""
    logs.configure(settings)
    celery.configure(settings)
    db = startup.open_database(settings)
    if migrate:
        schema.migrate(db)
    schema.check_version(db)
    schema.stamp(db)
    agent = NO_AGENT
    if settings.agent_id:
        agent = agents.register(db, settings.agent_id)
        agents.adopt_queued(db, agent)
    threading.Thread(target=_stop_at_a_newer_schema, args=[db], daemon=True).start()
    relay = Relay(settings, db, agent, Sender(app))
    # An earlier release, or a `keys revoke` that was cut short, may have left some.
    endings.cancel_revoked(relay.store)
    return relay


def _stop_at_a_newer_schema(db: Database) -> None:
    """A process that outlives a `migrate` would misread what the next release stores."""
    while True:
        time.sleep(SCHEMA_CHECK_SECONDS)
        try:
            schema.check_not_newer(db)
        except schema.WrongSchema as error:
            log.error("stopping: %s", error)
            os._exit(1)
        except SetupError:
            pass  # The database has logged it.


def open_separate_relay(settings: Settings) -> Relay:
    """For `web` and `worker`, which share a database and a broker with other processes."""
    if not (settings.database_url and settings.redis_url):
        raise SetupError("DATABASE_URL and REDIS_URL must both be set; `askrelay up` needs neither")
    return open_relay(startup.server_settings(settings))


def run_worker(relay: Relay) -> int:
    """Work until SIGTERM or SIGINT. Returns the exit code."""
    worker = app.Worker(
        relay=relay,
        hostname=f"askrelay-{os.getpid()}@{socket.gethostname()}",
        quiet=True,
        without_gossip=True,
        heartbeat_interval=HEARTBEAT_SECONDS,
        without_heartbeat=not relay.settings.redis_url,
        without_mingle=True,
    )
    worker.start()
    # Celery would exit 1 after Ctrl-C, however cleanly it stopped.
    return 0 if state.should_stop is not None else int(worker.exitcode or 0)


class WorkerStep(bootsteps.StartStopStep):
    """Gives the tasks their parts, and runs the sweeper.

    It starts before the consumer does, so that the sweeper works even while Redis is away.
    """

    def __init__(self, worker: Any, relay: Relay | None = None, **options: Any) -> None:
        super().__init__(worker, **options)
        with exit_in_one_line():
            app.relay = relay = relay or open_separate_relay(load_settings())
            settings, seconds = relay.settings, relay.settings.call_seconds
            app.service = Service(settings.service_url, seconds, simulated=relay.db.simulated)
            app.receivers = Receivers(settings.callback_allow, seconds)
            app.notifiers = {to: Notifier(*it, seconds) for to, it in settings.notify.items()}
        app.calls = Calls()

    def create(self, worker: Any) -> Any:
        # At each lost connection, Celery warns of a default that we set ourselves.
        warnings.filterwarnings("ignore", "(?s).*on_connection_loss")
        sweeper = Sweeper(
            app.relay, app.calls, lambda step, ids: app.tasks[f"askrelay.{step}"](ids)
        )
        signals.task_received.connect(lambda **_: sweeper.broker.heard(), weak=False)
        return sweeper


@signals.worker_ready.connect
def _say_ready(**_: object) -> None:
    log.info("worker ready")


@signals.task_revoked.connect
def _say_revoked(request: Any, expired: bool, **_: object) -> None:
    why = "it expired before a worker could run it" if expired else "it was revoked"
    log_dropped({"task": request.task, "id": request.id}, why)


@signals.worker_shutting_down.connect
def _stop_claiming(**_: object) -> None:
    app.calls.close()
    exit_within(app.relay.settings.shutdown_seconds)


def exit_within(seconds: float) -> None:
    """Closing a connection to a frozen server can take longer than a host waits for us."""

    def give_up() -> None:
        log.error("not stopped after %g s, so exiting now: is Redis or the database hung?", seconds)
        os._exit(1)

    backstop = threading.Timer(seconds, give_up)
    backstop.daemon = True
    backstop.start()
