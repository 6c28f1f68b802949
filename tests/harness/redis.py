"""A throwaway Redis that keeps nothing on disk, so that it always restarts empty."""

import shutil
import tempfile
from pathlib import Path

import redis

from tests.harness.ports import free_port
from tests.harness.process import Process
from tests.harness.programs import require
from tests.harness.tls import Authority


class Redis(Process):
    """With `tls`, `url` is a bare `rediss://` URL and `ca_file` is what a client must trust."""

    def __init__(self, *, tls=False, password=None, args=()):
        command = [require("redis-server"), "--bind", "127.0.0.1", "--save", "", *args]
        self.folder = Path(tempfile.mkdtemp(prefix="askrelay-redis-"))
        self.port = free_port()
        self.ca_file = None
        if tls:
            authority = Authority(self.folder)
            self.ca_file = authority.ca_file
            command += ["--port", 0, "--tls-port", self.port, "--tls-auth-clients", "no"]
            command += ["--tls-cert-file", authority.pem_file, "--tls-key-file", authority.pem_file]
        else:
            command += ["--port", self.port]
        if password:
            command += ["--requirepass", password]
        login = f":{password}@" if password else ""
        self.url = f"{'rediss' if tls else 'redis'}://{login}127.0.0.1:{self.port}/0"
        super().__init__(command, self.folder / "redis.log", cwd=self.folder)

    def client(self):
        trust = {"ssl_ca_certs": str(self.ca_file)} if self.ca_file else {}
        return redis.Redis.from_url(self.url, socket_timeout=30, **trust)

    def start(self):
        super().start()
        self.wait_until(lambda: self.logged("Ready to accept connections"))

    def flush(self):
        with self.client() as client:
            client.flushall()

    def close(self):
        super().close()
        shutil.rmtree(self.folder)
