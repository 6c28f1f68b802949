"""`askrelay` processes that skip their imports, which are most of what a short test costs."""

import atexit
import json
import os
import subprocess
import sys
import threading
import time
from functools import cache
from pathlib import Path

from tests.harness.programs import ASKRELAY

PYTHON_ENV = {"PYTHONUTF8": "1", "PYTHONUNBUFFERED": "1"}

_lock = threading.Lock()


def can_fork(command, env):
    """Python reads its own settings as it starts, so a fork cannot have others."""
    for_python = {name: value for name, value in env.items() if name.startswith("PYTHON")}
    return command[0] == str(ASKRELAY) and for_python == PYTHON_ENV


class Forked:
    """As much of `subprocess.Popen` as `Process` needs. `files` are stdin, stdout and stderr."""

    def __init__(self, command, cwd, env, files):
        self.command, self.returncode = command, None
        self.pid = _request(command=command, cwd=cwd, env=env, files=files)

    def poll(self):
        with _lock:
            if self.returncode is None:
                self.returncode = _exchange({"poll": self.pid})
        return self.returncode

    def wait(self, timeout):
        deadline = time.monotonic() + timeout
        while self.poll() is None:
            if time.monotonic() > deadline:
                raise subprocess.TimeoutExpired(self.command, timeout)
            time.sleep(0.02)
        return self.returncode

    def send_signal(self, number):
        if self.poll() is None:
            os.kill(self.pid, number)


def _request(**request):
    with _lock:
        return _exchange(request)


def _exchange(request):
    print(json.dumps(request, default=str), file=_server().stdin, flush=True)
    return json.loads(_server().stdout.readline())


@cache
def _server():
    # -P, since our redis.py would hide the library.
    command = [sys.executable, "-P", Path(__file__).with_name("fork_server.py")]
    server = subprocess.Popen(
        command, env=PYTHON_ENV, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    )
    atexit.register(server.communicate)
    return server
