"""The threaded HTTP/1.1 server under the fake service and the receiver."""

import contextlib
import json
import socket
import threading
import time
from dataclasses import dataclass
from functools import cached_property
from http.server import BaseHTTPRequestHandler

import httpx

from tests.harness.ports import free_port
from tests.harness.process import Running


@dataclass
class Request:
    time: float
    method: str
    path: str
    headers: httpx.Headers
    body: bytes

    @cached_property
    def json(self):
        return json.loads(self.body)


class Peer(Running):
    """Subclasses define `handle(request, wire)`. `connections` counts those ever accepted."""

    def __init__(self, tls_context=None):
        self.port = free_port()
        self.url = f"{'https' if tls_context else 'http'}://127.0.0.1:{self.port}"
        self.connections = 0
        self.stopped = threading.Event()
        self._tls_context = tls_context
        self._acceptor = None
        self._sockets = set()

    def start(self):
        self.stopped = threading.Event()
        listener = socket.create_server(("127.0.0.1", self.port), backlog=4096)
        self._acceptor = threading.Thread(target=self._accept, args=[listener], daemon=True)
        self._acceptor.start()

    def stop(self):
        """Refuse new connections, and cut those that are open."""
        if self._acceptor is None:
            return
        self.stopped.set()
        with contextlib.suppress(ConnectionError):
            socket.create_connection(("127.0.0.1", self.port)).close()  # ends a blocked accept()
        self._acceptor.join()
        self._acceptor = None
        for connection in self._sockets.copy():
            with contextlib.suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)

    def _accept(self, listener):
        with listener:
            while True:
                connection, address = listener.accept()
                if self.stopped.is_set():
                    connection.close()
                    return
                self.connections += 1
                if self._tls_context:
                    connection = self._tls_context.wrap_socket(
                        connection, server_side=True, do_handshake_on_connect=False
                    )
                self._sockets.add(connection)
                threading.Thread(target=self._talk, args=[connection, address], daemon=True).start()

    def _talk(self, connection, address):
        with connection, contextlib.suppress(OSError):
            Wire(connection, address, self)
        self._sockets.discard(connection)


class Wire(BaseHTTPRequestHandler):
    """One connection, as the steps in `faults` see it."""

    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        length = int(self.headers.get("Content-Length", 0))
        body = self.rfile.read(length)
        if len(body) < length:
            return self.hang_up()
        headers = httpx.Headers(self.headers.items(), encoding="latin-1")
        return self.server.handle(
            Request(time.time(), self.command, self.path, headers, body), self
        )

    do_POST = do_HEAD = do_GET

    def send(self, data):
        self.wfile.write(data)

    def pause(self, seconds):
        self.server.stopped.wait(seconds)

    def hang_up(self):
        self.close_connection = True

    def log_message(self, *_):
        pass
