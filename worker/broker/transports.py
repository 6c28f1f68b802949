"""How Celery is to use Redis, or the in-process broker that stands in for it."""

import json
import logging
import threading
import time
from contextlib import suppress
from typing import Any

from kombu.transport import memory, redis, virtual
from kombu.utils.json import loads
from redis import ResponseError

from worker.broker.address import redis_address
from worker.broker.consumer import log_dropped
from worker.settings import Settings

log = logging.getLogger(__name__)

QUEUE = "askrelay"
SOCKET_SECONDS = 2
STEP_PRIORITY = -1
"""Ahead of 0, the best that a client can give, so that a burst of new asks holds up no step."""


# kombu logs these with a traceback. The sender gives the cause once, in one line.
for _name in "kombu.transport.redis", "celery.worker.request":
    logging.getLogger(_name).addFilter(
        lambda record: not (record.exc_info and isinstance(record.exc_info[1], ResponseError))
    )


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


class _RedisChannel(redis.Channel):
    QoS = _QoS
    min_priority = STEP_PRIORITY

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        # kombu keeps the connection that it pinged on, though only a consumer uses it again.
        channel: Any = self
        channel.async_pool.disconnect()

    def _create_client(self, *args: Any, **kwargs: Any) -> Any:
        client = super()._create_client(*args, **kwargs)  # type: ignore[misc]
        client.set_response_callback("BRPOP", _if_readable)
        return client


class RedisTransport(redis.Transport):
    Channel = _RedisChannel
    # Otherwise a full Redis fails each of the consumer's timers, with a traceback, for ever.
    connection_errors = (*redis.Transport.connection_errors, ResponseError)


class _MemoryChannel(memory.Channel):
    arrived = threading.Event()

    def _put(self, queue: str, message: Any, **options: Any) -> None:
        super()._put(queue, message, **options)
        self.arrived.set()


class InProcess(memory.Transport):
    """kombu's memory transport, woken by each message where the original polls for them."""

    Channel = _MemoryChannel
    polling_interval = None

    def drain_events(self, connection: Any, timeout: float | None = None, **_: Any) -> None:
        _MemoryChannel.arrived.clear()
        try:
            super().drain_events(connection, timeout=0)
        except TimeoutError:
            # Not for long: the worker only notices a shutdown between two of these calls.
            _MemoryChannel.arrived.wait(0.5)
            raise


def broker_config(settings: Settings) -> dict[str, Any]:
    if not settings.redis_url:
        return {
            "broker_url": "memory://localhost",
            "broker_transport": f"{__name__}:InProcess",
            "worker_enable_remote_control": False,
        }
    return redis_address(settings) | {
        "broker_transport": f"{__name__}:RedisTransport",
        "worker_send_task_events": True,
        # With the usual names, other Celery apps on this Redis would share commands and events.
        "control_exchange": "askrelay",
        "event_exchange": "askrelay.events",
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
