"""The Celery app. `celery -A worker` finds it here."""

import os
import sys
import warnings
from importlib.machinery import PathFinder
from importlib.util import module_from_spec
from pathlib import Path
from typing import Any

from celery import Celery, signals
from celery.exceptions import SecurityWarning

from worker.broker.transports import QUEUE, broker_config
from worker.calls import SLOTS, Calls
from worker.errors import exit_in_one_line
from worker.messages.notifier import Notifier
from worker.messages.tries import Recipient
from worker.relay import Relay
from worker.settings import Settings, load_settings
from worker.steps.service import Service
from worker.webhooks.receivers import Receivers

SPARE_THREADS = 16
"""For `askrelay.ask`, and for a task that finds no slot to say so."""

# Celery's warning about root is about pickled messages, which we do not accept.
warnings.filterwarnings("ignore", category=SecurityWarning)


class App(Celery):
    """Carries what the tasks work with. `worker.wiring` sets these as a worker starts."""

    relay: Relay
    calls: Calls
    service: Service
    receivers: Receivers
    notifiers: dict[Recipient, Notifier]


app = App("askrelay")
app.steps["worker"].add("worker.wiring:WorkerStep")


def configure(settings: Settings) -> None:
    """Call before the app's first use. Under `celery -A worker`, nobody does: see below."""
    config = broker_config(settings) | _WORKER_CONFIG
    app.add_defaults(lambda: config)
    app.on_configure.disconnect(_configure_from_environment)
    # Celery would let these, left over from some other app, override our settings.
    for name in ("BROKER_URL", "BROKER_READ_URL", "BROKER_WRITE_URL", "RESULT_BACKEND"):
        os.environ.pop(f"CELERY_{name}", None)


_WORKER_CONFIG: dict[str, Any] = {
    "broker_channel_error_retry": True,
    "broker_connection_max_retries": None,
    "broker_connection_retry_on_startup": True,
    "task_default_queue": QUEUE,
    "task_ignore_result": True,
    "worker_consumer": "worker.broker.consumer:GuardedConsumer",
    # These mostly wait, and a thread is made only when all the others are busy.
    "worker_pool": "threads",
    "worker_concurrency": sum(SLOTS.values()) + SPARE_THREADS,
    "worker_prefetch_multiplier": 1,
    "worker_cancel_long_running_tasks_on_connection_loss": False,
    "worker_enable_prefetch_count_reduction": False,
    "worker_redirect_stdouts": False,
}


@app.on_configure.connect
def _configure_from_environment(**_: object) -> None:
    with exit_in_one_line():
        configure(load_settings())


@signals.import_modules.connect(sender=app)
def _import_tasks(**_: object) -> None:
    """Load `tasks` from beside this package. By name, Celery would find a user's own tasks.py."""
    spec = PathFinder.find_spec("tasks", [str(Path(__file__).parents[1])])
    assert spec and spec.loader
    if getattr(sys.modules.get("tasks"), "__file__", None) != spec.origin:
        sys.modules["tasks"] = module_from_spec(spec)
        spec.loader.exec_module(sys.modules["tasks"])


@signals.setup_logging.connect
def _keep_our_logging(**_: object) -> None:
    """Celery leaves logging alone if this signal has a receiver."""
