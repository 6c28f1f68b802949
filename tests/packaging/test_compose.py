"""The container files are validated, not run: the tests have no Docker engine."""

import json
import re
import shutil
import subprocess
import sys

import pytest
from typer.main import get_command

from tests.harness import ROOT, Relay, clean_env, require
from worker.cli.main import app
from worker.settings import Settings

LIVE = ["migrate", "web", "worker", "flower"]


def resolved(folder, settings):
    shutil.copy(ROOT / "docker-compose.yml", folder)
    (folder / ".env").write_text("\n".join(settings.split()))
    command = [require("docker-compose"), "--profile=sandbox", "config", "--format=json"]
    return subprocess.run(command, cwd=folder, env=clean_env(folder), capture_output=True)


@pytest.fixture(scope="module")
def services(tmp_path_factory):
    """As Compose resolves them, beside a .env that was written for use outside containers."""
    outside = "ASK_A_HUMAN_AGENT_ID=real DATABASE_URL=sqlite:///x.db PORT=1 ASKRELAY_SANDBOX=true"
    done = resolved(tmp_path_factory.mktemp("compose"), f"{outside} POSTGRES_PASSWORD=ours")
    assert (done.returncode, done.stderr) == (0, b"")
    return json.loads(done.stdout)["services"]


def test_every_command_is_one_that_askrelay_parses(services):
    commands = [each["command"] for each in services.values() if "build" in each]
    commands.append(json.loads(re.search("^CMD (.*)", (ROOT / "Dockerfile").read_text(), re.M)[1]))
    assert len(commands) == 7
    for program, name, *args in commands:
        assert program == "askrelay"
        get_command(app).commands[name].make_context(name, args)


def test_ports_are_on_loopback_and_servers_restart(services):
    ports = [port for each in services.values() for port in each.get("ports", [])]
    assert {port["host_ip"] for port in ports} == {"127.0.0.1"}
    assert [name for name, each in services.items() if each["restart"] == "no"] == ["migrate"]


def test_processes_wait_for_healthy_servers_and_the_migration(services):
    for name in ("postgres", "redis"):
        assert services[name]["healthcheck"]["test"] and services[name]["volumes"]
    assert services["migrate"]["depends_on"]["postgres"]["condition"] == "service_healthy"
    for name in ("web", "worker"):
        waits = {other: wait["condition"] for other, wait in services[name]["depends_on"].items()}
        assert waits == {"migrate": "service_completed_successfully", "redis": "service_healthy"}


def test_simulated_and_real_asks_share_nothing(services, monkeypatch):
    def settings(name):
        monkeypatch.setattr("os.environ", services[name]["environment"])
        return Settings(_env_file=None)

    for live in map(settings, LIVE):
        assert (live.sandbox, live.agent_id, live.port) == (False, "real", 8750)
        assert live.database_url.endswith("@postgres/askrelay")
    simulated = settings("sandbox-relay")
    assert (simulated.sandbox, simulated.service_url) == (True, "http://sandbox:8751")
    [published] = services["sandbox"]["ports"]
    assert simulated.app_url == f"http://{published['host_ip']}:{published['published']}"
    assert (simulated.agent_id, simulated.database_url, simulated.redis_url) == (None, None, None)


def test_no_password_has_a_default(services, tmp_path):
    assert services["flower"]["environment"]["ASKRELAY_FLOWER_AUTH"] == "askrelay:ours"
    done = resolved(tmp_path, "ASK_A_HUMAN_AGENT_ID=real")
    assert done.returncode and b"POSTGRES_PASSWORD" in done.stderr


def test_the_recall_model_outlasts_its_containers(services):
    for name in ("web", "worker"):
        assert [each["target"] for each in services[name]["volumes"]] == ["/data"]


def test_a_health_check_ignores_the_proxy(services, service, start):
    check = services["web"]["healthcheck"]["test"][2:-1]
    command = [sys.executable, *check, f"{start(Relay(service)).url}/readyz"]
    assert subprocess.run(command, env={"http_proxy": service.url}).returncode == 0


def test_the_image_does_not_run_as_root():
    last_stage = (ROOT / "Dockerfile").read_text().rpartition("\nFROM ")[2]
    assert int(re.findall(r"^USER (\d+)$", last_stage, re.M)[-1]) > 0
