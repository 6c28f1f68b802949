"""How Celery is to use Redis, or the in-process broker that stands in for it."""

import json
import logging
import ssl
import threading
import time
from contextlib import suppress
from typing import Any
from urllib.parse import parse_qsl, urlsplit

from kombu.transport import memory, redis, virtual
from kombu.utils.json import loads

from worker.broker.consumer import log_dropped
from worker.settings import Settings

log = logging.getLogger(__name__)

QUEUE = "askrelay"
SOCKET_SECONDS = 2
STEP_PRIORITY = -1
"""Ahead of 0, the best that a client can give, so that a burst of new asks holds up no step."""


class _QoS(redis.QoS):
    def restore_visible(self, *args: Any, **kwargs: Any) -> None:
        """Renew this worker's messages first, so that only a dead worker's time out."""
        qos: Any = self
        if held := dict.fromkeys(qos._delivered.keys() - qos._dirty, time.time()):
            with qos.channel.conn_or_acquire() as client:
                client.zadd(self.unacked_index_key, held, xx=True)
        super().restore_visible(*args, **kwargs)

    def reject(self, delivery_tag: Any, requeue: bool = False) -> None:
        # Let go of it first: if Redis refuses to requeue it, it must still time out.
        virtual.QoS.ack(self, delivery_tag)
        super().reject(delivery_tag, requeue)

    def restore_unacked(self, client: Any = None) -> None:
        # kombu 5.7.0 calls this on a channel whose connection it has just cleared, when Redis drops
        # while a message is unacknowledged, and the AttributeError takes the whole worker down.
        try:
            super().restore_unacked(client)
        except Exception as error:
            log.debug("unacknowledged messages stay in Redis until they time out: %r", error)


def _if_readable(popped: Any, **_: object) -> Any:
    """kombu lets an error in decoding a message's envelope stop the worker."""
    if popped is None:
        return None
    envelope = popped[1]
    try:
        loads(envelope)["properties"]["delivery_tag"]
    except Exception:
        headers = {}
        with suppress(Exception):
            headers = dict(json.loads(envelope)["headers"])
        log_dropped(headers, "its headers cannot be decoded")
        return None
    return popped


class Redis(redis.Transport):
    class Channel(redis.Channel):
        QoS = _QoS
        min_priority = STEP_PRIORITY

        def _create_client(self, *args: Any, **kwargs: Any) -> Any:
            client = super()._create_client(*args, **kwargs)  # type: ignore[misc]
            client.set_response_callback("BRPOP", _if_readable)
            return client


class InProcess(memory.Transport):
    """kombu's memory transport, woken by each message where the original polls for them."""

    polling_interval = None
    _arrived = threading.Event()

    class Channel(memory.Channel):
        def _put(self, queue: str, message: Any, **options: Any) -> None:
            super()._put(queue, message, **options)
            InProcess._arrived.set()

    def drain_events(self, connection: Any, timeout: float | None = None, **_: Any) -> None:
        self._arrived.clear()
        try:
            super().drain_events(connection, timeout=0)
        except TimeoutError:
            # Not for long: the worker only notices a shutdown between two of these calls.
            self._arrived.wait(0.5)
            raise


def broker_config(settings: Settings) -> dict[str, Any]:
    if not settings.redis_url:
        return {
            "broker_url": "memory://localhost",
            "broker_transport": f"{__name__}:InProcess",
            "worker_enable_remote_control": False,
        }
    url = urlsplit(settings.redis_url)
    options = dict(parse_qsl(url.query))
    tls = {name: value for name, value in options.items() if name.startswith("ssl_")}
    return {
        "broker_url": url._replace(scheme="redis", query="").geturl(),
        "broker_transport": f"{__name__}:Redis",
        "worker_send_task_events": True,
        # With the usual names, other Celery apps on this Redis would share commands and events.
        "control_exchange": "askrelay",
        "event_exchange": "askrelay.events",
        "broker_use_ssl": url.scheme == "rediss" and _tls_options(tls),
        "broker_transport_options": {
            "socket_timeout": SOCKET_SECONDS,
            "socket_connect_timeout": SOCKET_SECONDS,
            "socket_keepalive": True,
            "max_retries": 0,
            "priority_steps": [STEP_PRIORITY, *redis.PRIORITY_STEPS],
            # Only `askrelay.ask` stays unacknowledged, so a dead worker's can come back quickly.
            "visibility_timeout": settings.lease_seconds,
            "unacked_restore_interval": 2,
            "unacked_restore_throttle": 1,
            "unacked_mutex_expire": 2,
            # With the usual names, that short timeout would also repeat other Celery apps' tasks.
            "unacked_key": "askrelay.unacked",
            "unacked_index_key": "askrelay.unacked_index",
            "unacked_mutex_key": "askrelay.unacked_mutex",
        },
    }


def _tls_options(given: dict[str, str]) -> dict[str, object]:
    """Verify the certificate and the host name, unless the URL says `ssl_cert_reqs=none`."""
    verify = given.get("ssl_cert_reqs", "").lower() not in ("none", "cert_none")
    return given | {
        "ssl_cert_reqs": ssl.CERT_REQUIRED if verify else ssl.CERT_NONE,
        "ssl_check_hostname": verify and given.get("ssl_check_hostname", "").lower() != "false",
    }
