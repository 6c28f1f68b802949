"""The code of earlier releases, taken from the project's history."""

import json
import os
import subprocess
import sys
from pathlib import Path

from tests.harness import MissingProgram, Relay
from tests.harness.programs import ROOT

COMMITS = {"0.1": "6c9ed0d", "0.2.0": "0029b17", "0.3.0": "ace58e0"}


def unpack(release, folder):
    """Returns the PYTHONPATH on which that release is imported in place of this one."""
    command = ["git", "archive", COMMITS[release], "client", "tasks", "worker"]
    archive = subprocess.run(command, cwd=ROOT, capture_output=True)
    if archive.returncode:
        raise MissingProgram("the project's git history")
    subprocess.run(["tar", "-x"], input=archive.stdout, cwd=folder, check=True)
    return os.pathsep.join(map(str, [folder, folder / "client"]))


RUN = """
import os, worker
assert worker.__file__.startswith(os.environ["PYTHONPATH"].split(os.pathsep)[0])
from worker.cli.main import main
main()
"""


def released_relay(release, service, folder, **settings):
    """`askrelay up` as that release ran it."""
    old = Relay(service, PYTHONPATH=unpack(release, folder), may_degrade=True, **settings)
    old.server.command[:1] = [sys.executable, "-c", RUN]
    return old


def fill_as_0_2(url, receiver_url, folder):
    """Have release 0.2.0 store `situations.py`. Returns what it showed of each ask, by name."""
    command = [sys.executable, Path(__file__).with_name("situations.py"), url, receiver_url]
    env = {"PYTHONPATH": unpack("0.2.0", folder)}
    done = subprocess.run(command, env=env, cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)
