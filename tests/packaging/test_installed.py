"""The demo, installed outside the checkout, and run in somebody else's project."""

import contextlib
import os
import pty
import shutil
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import psutil
import pytest

from tests.harness import ASKRELAY, ROOT, Process, clean_env, require

STORY = [
    "Webhook ask.consensus: Just state it",
    "The crowd chose Just state it over your fallback. It led 3-1",
    "Webhook ask.expired: On Monday",
    "Webhook ask.revised: Now",
    "Webhook ask.completed: Refund",
    "Webhook ask.consensus: Save for later",
    "Webhook ask.consensus: Offer 10%",
    "The team chose Offer 10% over your fallback. It had 2 of 3 possible votes.",
]


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, encoding="utf-8", **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def run_on_a_terminal(*command, **options):
    ours, theirs = pty.openpty()
    shown = b""
    with subprocess.Popen(command, stdout=theirs, stderr=theirs, **options) as process:
        os.close(theirs)
        with contextlib.suppress(OSError):  # how Linux reports that the other end has closed
            while chunk := os.read(ours, 65536):
                shown += chunk
    os.close(ours)
    assert process.returncode == 0, shown.decode()
    return shown.decode()


@pytest.fixture
def source(tmp_path):
    """A copy of what .dockerignore lets through, which must be enough to build from."""
    copy = tmp_path / "source"
    copy.mkdir()
    for line in [*(ROOT / ".dockerignore").read_text().splitlines(), "!.gitignore"]:
        if line.startswith("!"):
            (shutil.copytree if (ROOT / line[1:]).is_dir() else shutil.copy)(
                ROOT / line[1:], copy / line[1:]
            )
    return copy


@pytest.fixture
def install(tmp_path):
    """Install into a new environment that borrows this one's libraries, but not its askrelay."""

    def into_new_environment(requirement):
        folder = tmp_path / "environment"
        venv.create(folder, symlinks=True)
        [packages] = folder.glob("lib/*/site-packages")
        (packages / "libraries.pth").write_text(sysconfig.get_path("purelib"))
        python = folder / "bin/python"
        offline = ["--no-index", "--no-deps", "--no-build-isolation", "--ignore-installed"]
        run(python, "-m", "pip", "install", *offline, requirement, env=clean_env(tmp_path))
        where = "for name in 'askrelay', 'tasks', 'worker': print(__import__(name).__file__)"
        found = run(python, "-I", "-c", where).splitlines()
        assert [Path(file).parents[1] for file in found] == [packages] * 3
        return folder / "bin/askrelay"

    return into_new_environment


@pytest.fixture
def project(tmp_path, service):
    """A folder with modules named like ours, and settings that the demo must not use."""
    folder = tmp_path / "project"
    folder.mkdir()
    theirs = {
        "ASK_A_HUMAN_AGENT_ID": "their-agent",
        "ASKRELAY_SERVICE_URL": service.url,
        "ASKRELAY_URL": service.url,
        "ASKRELAY_API_KEY": "their-key",
        "ASKRELAY_DATA_DIR": folder,
        "ASKRELAY_POLL_SCHEDULE": "not a schedule",
        "DATABASE_URL": f"sqlite:///{folder}/theirs.db",
        "REDIS_URL": f"redis://127.0.0.1:{service.port}",
        "HTTP_PROXY": service.url,
    }
    (folder / ".env").write_text("".join(f"{name}={value}\n" for name, value in theirs.items()))
    for name in ("tasks.py", "worker.py"):
        (folder / name).write_text(f"raise SystemExit('imported their {name}')")
    yield {"cwd": folder, "env": clean_env(folder, TMPDIR=folder, TERM="xterm", **theirs)}
    assert service.connections == 0
    assert sorted(path.name for path in folder.iterdir()) == [".env", "tasks.py", "worker.py"]


def test_from_a_wheel_and_piped(source, install, project):
    run(sys.executable, "-m", "build", "--no-isolation", source)
    [wheel] = source.glob("dist/*.whl")
    shown = run(install(wheel), "demo", **project)
    assert [line for line in STORY if line not in shown] == []
    assert "\x1b" not in shown


def test_from_a_git_url_and_on_a_terminal(source, install, project):
    git = [require("git"), "-c", "user.name=test", "-c", "user.email=test@localhost"]
    for args in (["init"], ["add", "."], ["commit", "--message=All of it"]):
        run(*git, *args, cwd=source, env=clean_env(source))
    shown = run_on_a_terminal(install(f"git+{source.as_uri()}"), "demo", **project)
    assert [line for line in STORY if line not in shown] == []
    assert "\x1b" in shown


def test_an_interrupted_demo_fails_and_leaves_nothing_running(start, tmp_path, project):
    demo = start(Process([ASKRELAY, "demo"], tmp_path / "log", **project))
    [relay] = demo.wait_until(
        lambda: demo.logged("You ask:") and psutil.Process(demo.pid).children()
    )
    assert demo.stop() != 0
    assert not relay.is_running()
    assert "Traceback" not in demo.log
