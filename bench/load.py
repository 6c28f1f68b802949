"""An HTTP client that costs little enough to leave the cores to what it measures."""

import asyncio
import json
import time
from collections.abc import Iterable
from dataclasses import dataclass

import httptools

from bench.report import expect

TIMEOUT = 90
GAP = 0.13
"""Seconds between asks that arrive singly: longer than the poll schedule's slot of jitter."""


def request(path: str, body: object = None) -> bytes:
    """A GET or, with a body, a POST."""
    if body is None:
        return f"GET {path} HTTP/1.1\r\nhost: 127.0.0.1\r\n\r\n".encode()
    content = json.dumps(body).encode()
    head = f"POST {path} HTTP/1.1\r\nhost: 127.0.0.1\r\ncontent-type: application/json\r\n"
    return f"{head}content-length: {len(content)}\r\n\r\n".encode() + content


@dataclass(frozen=True)
class TimedReply:
    status: int
    body: bytes
    sent_at: float
    received_at: float

    @property
    def seconds(self) -> float:
        return self.received_at - self.sent_at

    def json(self, status: int) -> dict:
        expect(self.status == status, f"the relay replied {self.status}: {self.body[:200]!r}")
        return json.loads(self.body)


class LoadConnection(asyncio.Protocol):
    _reply: asyncio.Future[TimedReply] | None = None

    def connection_made(self, transport: asyncio.Transport) -> None:
        self.transport = transport
        self._parser = httptools.HttpResponseParser(self)

    def data_received(self, data: bytes) -> None:
        self._parser.feed_data(data)

    def send(self, message: bytes) -> asyncio.Future[TimedReply]:
        self._reply = asyncio.get_running_loop().create_future()
        self._chunks, self._sent_at = [], time.time()
        self.transport.write(message)
        return self._reply

    def on_body(self, chunk: bytes) -> None:
        self._chunks.append(chunk)

    def on_message_complete(self) -> None:
        status, body = self._parser.get_status_code(), b"".join(self._chunks)
        self._reply.set_result(TimedReply(status, body, self._sent_at, time.time()))

    def connection_lost(self, error: Exception | None) -> None:
        if self._reply and not self._reply.done():
            self._reply.set_exception(error or ConnectionError("the relay hung up"))


async def connect(port: int) -> LoadConnection:
    _, connection = await asyncio.get_running_loop().create_connection(
        LoadConnection, "127.0.0.1", port
    )
    return connection


async def send_all(
    port: int, messages: Iterable[bytes], connections: int = 1, pause: float = 0
) -> list[TimedReply]:
    """Each connection sends the next message `pause` seconds after its last reply."""
    unsent, replies = iter(messages), []

    async def caller() -> None:
        connection = await connect(port)
        for message in unsent:
            replies.append(await asyncio.wait_for(connection.send(message), TIMEOUT))
            await asyncio.sleep(pause)
        connection.transport.close()

    await asyncio.gather(*(caller() for _ in range(connections)))
    return replies


def singly(asks: list[dict]) -> list[bytes]:
    return [request("/v1/asks", ask) for ask in asks]


def in_batches(asks: list[dict], size: int = 1000) -> list[bytes]:
    starts = range(0, len(asks), size)
    return [request("/v1/asks/batch", {"asks": asks[at : at + size]}) for at in starts]


def accepted(replies: Iterable[TimedReply]) -> list[str]:
    """The ids of the asks in these replies, all of which must be a 202."""
    bodies = [reply.json(202) for reply in replies]
    return [ask["id"] for body in bodies for ask in body.get("asks", [body])]
