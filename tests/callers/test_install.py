"""The client installs without the server, with or without its commands."""

import json
import shutil
import subprocess
import sys
import sysconfig
import venv
from importlib.metadata import distribution, distributions
from pathlib import Path

import pytest
from packaging.requirements import Requirement

from tests.harness import ROOT, clean_env, require

LIBRARIES = Path(sysconfig.get_path("purelib"))


def from_a_git_url(folder):
    shutil.copytree(ROOT / "client", folder / "client")
    git = [require("git"), "-C", folder, "-c", "user.name=test", "-c", "user.email=test@localhost"]
    for step in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "-m", "client"]):
        subprocess.run([*git, *step], check=True)
    return f"git+{folder.as_uri()}#subdirectory=client"


def needs(package, extras=()):
    for need in map(Requirement, package.requires or ()):
        if not need.marker or any(need.marker.evaluate({"extra": e}) for e in ("", *extras)):
            yield need


class Environment:
    """A new one, which holds the client and only those of our libraries that it is lent."""

    def __init__(self, folder, source):
        self.folder = folder
        venv.create(folder, symlinks=True)
        [self.packages] = folder.glob("lib/*/site-packages")
        offline = ["--no-index", "--no-deps", "--no-build-isolation", "--ignore-installed"]
        command = [folder / "bin/python", "-m", "pip", "install", *offline, source]
        subprocess.run(command, env=clean_env(folder, PYTHONPATH=LIBRARIES), check=True)
        [self.client] = distributions(path=[str(self.packages)])

    def lend(self, package, extras=()):
        for need in needs(package, extras):
            library = distribution(need.name)
            for name in {file.parts[0] for file in library.files} - {"..", "__pycache__"}:
                if not (self.packages / name).exists():
                    (self.packages / name).symlink_to(LIBRARIES / name)
            self.lend(library, need.extras)

    def run(self, program, *args, **settings):
        command, env = [self.folder / "bin" / program, *args], clean_env(self.folder, **settings)
        return subprocess.run(command, cwd=self.folder, env=env, capture_output=True, text=True)


@pytest.mark.slow
def test_the_client_installs_alone_from_a_git_url(tmp_path):
    alone = Environment(tmp_path / "environment", from_a_git_url(tmp_path / "repository"))
    assert {need.name for need in needs(alone.client)} == {"httpx", "pydantic", "standardwebhooks"}
    assert [path.name for path in alone.packages.iterdir() if not path.suffix] == ["askrelay"]
    assert (alone.packages / "askrelay/py.typed").exists()

    alone.lend(alone.client)
    assert alone.run("python", "-c", "from askrelay import *; Client()").stderr == ""
    ran = alone.run("askrelay", "list")
    assert (ran.returncode, ran.stdout) == (1, "")
    [line] = ran.stderr.splitlines()
    assert "pip install 'askrelay-client[cli]'" in line


@pytest.mark.slow
def test_the_extra_brings_the_callers_commands_and_no_server(tmp_path, relay):
    alone = Environment(tmp_path / "environment", ROOT / "client")
    alone.lend(alone.client, ["cli"])
    installed = {path.name for path in alone.packages.iterdir()}
    assert not installed & {"celery", "fastapi", "sqlalchemy", "tasks", "worker"}

    (alone.folder / "asks.csv").write_text("prompt\nTea?")
    asked = alone.run("askrelay", "ask", "--file", "asks.csv", "--json", ASKRELAY_URL=relay.url)
    assert relay.get(json.loads(asked.stdout)["asks"][0]["id"])["prompt"] == "Tea?"
    dry_run = json.loads(alone.run("askrelay", "ask", "Tea?", "--dry-run").stdout)
    assert (dry_run["estimate"], dry_run["public"]) == (None, None)
    assert alone.run("askrelay", "skill").stdout.startswith("---\n")
    assert alone.run("python", "-c", "import askrelay.mcp.tools").stderr == ""


def test_the_clients_script_does_not_hide_the_servers_commands(tmp_path):
    command = [sys.executable, "-c", "from askrelay.cli.script import main; main()", "up", "--help"]
    assert "--sandbox" in subprocess.check_output(command, env=clean_env(tmp_path), text=True)
