"""Imports the server once, and then forks an `askrelay` process for each line that asks for one.

`forked.py` runs this as a script. Each line of its input gets one line of JSON in reply.
"""

import gc
import importlib
import json
import os
import sys

IMPORTED_ONCE = [
    "alembic.command",
    "celery.apps.worker",
    "celery.worker.consumer",
    "httpcore",
    "psycopg",
    "sqlalchemy.dialects.postgresql",
    "worker.cli.main",
    "worker.cli.processes",
    "worker.ops.server",
    "worker.sandbox.app",
    "worker.web.app",
]


def serve():
    """Returns only in a child, with what it is to run."""
    while line := sys.stdin.readline():
        request = json.loads(line)
        if "poll" in request:
            ended, status = os.waitpid(request["poll"], os.WNOHANG)
            reply = os.waitstatus_to_exitcode(status) if ended else None
        elif not (reply := os.fork()):
            return request
        print(json.dumps(reply), flush=True)
    sys.exit()


def become(command, cwd, env, files):
    for number, file in enumerate(files):
        opened = os.open(file, os.O_WRONLY | os.O_APPEND if number else os.O_RDONLY)
        os.dup2(opened, number)
        os.close(opened)
    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(env)
    sys.argv = command
    sys.modules["worker.cli.main"].main()


if __name__ == "__main__":
    gc.disable()
    for name in IMPORTED_ONCE:
        importlib.import_module(name)
    gc.freeze()
    gc.enable()
    become(**serve())
