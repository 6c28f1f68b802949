"""What a scripted peer can do with a request.

A step's `play(wire, normal)` deals with one request. Calling `normal()` does what the peer would
have done, such as creating the question, and returns the reply that it would have sent.
"""

import json
import threading
from collections import deque
from dataclasses import dataclass, field


@dataclass
class Reply:
    """Send this and do nothing else. Bytes and text go as they are, anything else as JSON."""

    status: int = 200
    body: object = b""
    headers: dict = field(default_factory=dict)

    @classmethod
    def error(cls, status, code, message="Scripted failure.", headers=None):
        """A reply in the service's error shape."""
        return cls(status, {"error": {"code": code, "message": message}}, headers or {})

    def head(self, framing):
        kind = "text/html" if isinstance(self.body, bytes | str) else "application/json"
        headers = {"Content-Type": kind, **framing, **self.headers}
        lines = [f"HTTP/1.1 {self.status} Scripted", *(f"{k}: {v}" for k, v in headers.items())]
        return "\r\n".join([*lines, "", ""]).encode("latin-1")

    def encode(self):
        body = self.body if isinstance(self.body, bytes | str) else json.dumps(self.body)
        body = body.encode() if isinstance(body, str) else body
        return self.head({"Content-Length": len(body)}) + body

    def play(self, wire, normal):
        wire.send(self.encode())


class Drop:
    """Read the request, then close the connection without a word."""

    def play(self, wire, normal):
        wire.hang_up()


@dataclass
class After:
    """Do the work first, then misbehave: `After(Reply(500))` makes a question and denies it."""

    step: object

    def play(self, wire, normal):
        reply = normal()
        self.step.play(wire, lambda: reply)


class Hold:
    """Hang until `release()`, or for `seconds`, then play `then` or behave normally.

    `held` counts the requests that have reached it. `After(Hold())` delays only the reply.
    """

    def __init__(self, then=None, *, seconds=None):
        self._then = then
        self._seconds = seconds
        self._arrivals = []
        self._released = threading.Event()

    @property
    def held(self):
        return len(self._arrivals)

    def release(self):
        self._released.set()

    def play(self, wire, normal):
        self._arrivals.append(None)
        self._released.wait(self._seconds)
        (self._then or normal()).play(wire, normal)


@dataclass
class Drip:
    """Send the normal reply one byte at a time, `seconds` apart."""

    seconds: float = 0.5

    def play(self, wire, normal):
        for byte in normal().encode():
            wire.send(bytes([byte]))
            wire.pause(self.seconds)


@dataclass
class Endless:
    """Send `chunk` again and again until the client leaves. `sent` counts the bytes."""

    status: int = 200
    chunk: bytes = b"x" * 16384
    headers: dict = field(default_factory=dict)
    sent: int = 0

    def play(self, wire, normal):
        wire.send(Reply(self.status, headers=self.headers).head({"Connection": "close"}))
        while True:
            wire.send(self.chunk)
            self.sent += len(self.chunk)


class Script:
    """Steps for successive requests. `None` behaves normally, and a number is a bare status."""

    def __init__(self, steps=(), forever=False):
        self._steps = deque(Reply(step) if isinstance(step, int) else step for step in steps)
        self._forever = forever
        self._lock = threading.Lock()

    def next(self):
        with self._lock:
            if self._forever and len(self._steps) == 1:
                return self._steps[0]
            return self._steps.popleft() if self._steps else None
