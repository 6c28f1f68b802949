"""Flower, on our broker settings: read-only, and behind a login anywhere but on loopback."""

import asyncio
import logging
import os
import signal
import socket
from typing import Any

from flower.app import Flower
from flower.command import apply_env_options, extract_settings
from flower.inspector import Inspector
from flower.options import options
from flower.urls import settings as tornado_settings
from kombu.utils.url import maybe_sanitize_url
from tornado.httpserver import HTTPServer
from tornado.httputil import HTTPHeaders
from tornado.ioloop import PeriodicCallback
from tornado.web import OutputTransform

from worker import celery
from worker.errors import SetupError
from worker.ops import flower_pages, logs
from worker.ops.server import listen_on, url_of
from worker.settings import Settings, load_settings
from worker.webhooks.addresses import is_loopback

log = logging.getLogger(__name__)

GREET_EVERY_MS = 2000


def run(host: str, port: int) -> None:
    """Serve until SIGTERM or SIGINT."""
    settings = load_settings()
    if not settings.redis_url:
        raise SetupError("REDIS_URL must be set: Flower watches the workers through Redis")
    if not (settings.flower_auth or is_loopback(host)):
        raise SetupError(
            f"Flower on {host!r} needs a login: set ASKRELAY_FLOWER_AUTH=user:password"
        )
    if not (settings.flower_auth or "").isascii():
        raise SetupError("ASKRELAY_FLOWER_AUTH: must be ASCII, which is all that Flower compares")
    sock = listen_on(host, port)
    logs.configure(settings)
    celery.configure(settings)
    _set_options(settings)
    flower_pages.install()
    # Each question that it asks the workers at once costs Redis connections, and keeps them.
    Inspector.max_concurrency = 1
    asyncio.set_event_loop(asyncio.new_event_loop())
    flower = Flower(options, celery.app, transforms=[_SameOrigin], **tornado_settings)
    # Flower would get these from kombu, with our transport's name where it looks for "redis".
    flower.broker_uri_with_password = celery.app.conf.broker_url
    flower.broker_uri = maybe_sanitize_url(settings.redis_url.partition("?")[0])
    _serve(flower, sock)


def _set_options(settings: Settings) -> None:
    """Our defaults, then any `FLOWER_*` variables, then what those may not change."""
    # Only the uuid links a row to its task's page. It is wide, so the outcome comes before it.
    options.tasks_columns = "name,state,args,result,uuid,received,started"
    options.max_tasks = 10_000
    # A worker's name holds its process id, so each restart would leave a row for good.
    options.purge_offline_workers = 600
    # The port is ours to choose, and Kubernetes sets this to a URL for a service named flower.
    os.environ.pop("FLOWER_PORT", None)
    try:
        apply_env_options()
    except ValueError as error:
        raise SetupError(f"a FLOWER_* variable cannot be read: {error}") from None
    # Flower's controls could enqueue asks without a key, and stop workers.
    options.read_only = True
    if settings.flower_auth:
        options.basic_auth = [settings.flower_auth]
    os.environ["FLOWER_UNAUTHENTICATED_API"] = "true"
    extract_settings()


def _serve(flower: Any, sock: socket.socket) -> None:
    def greet_new_workers() -> None:
        # Flower asks the workers about themselves only as it starts.
        for worker in flower.events.state.alive_workers():
            if not flower.workers.get(worker.hostname, {}).keys() >= {"conf", "stats"}:
                flower.update_workers(worker.hostname)

    sock.setblocking(False)
    HTTPServer(flower).add_socket(sock)
    PeriodicCallback(greet_new_workers, GREET_EVERY_MS).start()
    for each in (signal.SIGINT, signal.SIGTERM):
        flower.io_loop.asyncio_loop.add_signal_handler(each, flower.stop)
    # Every line of Flower's own about a 401, or about having no workers yet, is a warning.
    for name in ("tornado.access", "flower.inspector"):
        logging.getLogger(name).setLevel(logging.ERROR)
    log.info("Flower is at %s", url_of(sock))
    flower.start()


class _SameOrigin(OutputTransform):
    """Without a login, Flower would let any site that the operator visits read its API."""

    def transform_first_chunk(
        self, status_code: int, headers: HTTPHeaders, chunk: bytes, finishing: bool
    ) -> tuple[int, HTTPHeaders, bytes]:
        headers.pop("Access-Control-Allow-Origin", None)
        return status_code, headers, chunk
