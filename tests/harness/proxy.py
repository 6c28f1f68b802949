"""A TCP proxy in front of Postgres that can fall silent."""

import contextlib
import select
import socket

from tests.harness.peer import Peer


class Proxy(Peer):
    def __init__(self, postgres):
        super().__init__()
        self._postgres = postgres
        self._silences = 0

    def new_database(self):
        return self._postgres.new_database().replace(f":{self._postgres.port}/", f":{self.port}/")

    def around(self, url):
        """The same database, reached directly."""
        return url.replace(f":{self.port}/", f":{self._postgres.port}/")

    def fall_silent(self):
        """The open connections stay open at both ends, and carry nothing more. New ones work."""
        self._silences += 1

    def _talk(self, client, address):
        born, stopped = self._silences, self.stopped
        upstream = "127.0.0.1", self._postgres.port
        with client, contextlib.suppress(OSError), socket.create_connection(upstream) as server:
            other = {client: server, server: client}
            for end in other:
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while True:
                source, *_ = select.select(other, [], [])[0]
                data = source.recv(65536)
                if born != self._silences:
                    stopped.wait()
                    break
                if not data:
                    break
                other[source].sendall(data)
        self._sockets.discard(client)
