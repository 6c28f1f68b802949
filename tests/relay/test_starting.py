"""What stops a start, and what the relay then says."""

import os
import socket
import subprocess

import pytest

from askrelay import AskRelayError, Client
from tests.harness import ASKRELAY, Relay, clean_env, free_port
from worker.broker.address import redis_address
from worker.errors import SetupError
from worker.ops.startup import operator_settings
from worker.settings import Settings, load_settings


@pytest.fixture
def unstarted(service):
    relay = Relay(service)
    yield relay
    relay.close()


def one_line(done):
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (1, "", 1), done.stderr
    return done.stderr


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("ASKRELAY_POLL_SCHEDULE", "30,soon"),
        ("ASKRELAY_POLL_SCHEDULE", "0"),
        ("ASKRELAY_LATE_SCHEDULE", "nan"),
        ("ASKRELAY_READ_LIMIT", "600"),
        ("ASKRELAY_SUBMIT_LIMIT", "-1/60"),
        ("ASKRELAY_MAX_OPEN", "-1"),
        ("ASKRELAY_WEBHOOK_SECRET", "hunter2"),
        ("ASKRELAY_CALLBACK_ALLOW", "10.0.0.0/99"),
        ("ASKRELAY_SERVICE_URL", "localhost:80"),
        ("ASK_A_HUMAN_AGENT_ID", "hunter2 é"),
        ("ASK_A_HUMAN_AGENT_ID", "hunter2-ark_" + "0f" * 24),
        ("DATABASE_URL", "mysql://me:hunter2@db/asks"),
        ("REDIS_URL", "redis://:hunter2@cache:port"),
        ("PORT", "70000"),
        ("ASKRELAY_SERVICE_URL", "https://example.com/?key=hunter2"),
        ("ASKRELAY_PUBLIC_URL", "https://me:hunter2@example.com"),
        ("ASKRELAY_PUBLIC_URL", "https://example.com//elsewhere.example"),
        ("ASKRELAY_PUBLIC_URL", "https://example.com/v1"),
    ],
)
def test_a_bad_setting_is_named_but_not_shown(name, value, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv(name, value)
    with pytest.raises(SetupError, match=f"^{name}: ") as refusal:
        load_settings()
    assert "hunter2" not in str(refusal.value)


def test_a_misspelt_setting_is_refused_and_a_foreign_one_is_not(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    for name in ("ASKRELAY_URL", "ASKRELAY_API_KEY", "ASKRELAY_SERVICE_HOST", "ASKRELAY_PORT"):
        monkeypatch.setenv(name, "ours for clients, or set by Kubernetes")
    load_settings()
    (tmp_path / ".env").write_text("ASKRELAY_SERVICE_ULR=http://127.0.0.1:8751")
    with pytest.raises(SetupError, match="did you mean ASKRELAY_SERVICE_URL"):
        load_settings()


SANDBOX_SLIPS = [
    "ASKRELAY_SANDBOX_MODE=true",
    "ASKRELAY_USE_SANDBOX=1",
    "askrelay_sandbx=yes",
    "ASK_RELAY_SANDBOX=true",
    "ASK_A_HUMAN_SANDBOX=true",
    "ASKRELAY_MODE=sandbox",
    "ASKRELAY_DRY_RUN=true",
]


@pytest.mark.parametrize("slip", SANDBOX_SLIPS)
def test_a_wrong_name_for_the_sandbox_stops_the_start(monkeypatch, tmp_path, slip):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("ASKRELAY_SANDBOX_PORT", "tcp://set-by-kubernetes:8751")
    load_settings()
    (tmp_path / ".env").write_text(slip)
    with pytest.raises(SetupError, match=r"did you mean ASKRELAY_SANDBOX\?"):
        load_settings()


def test_a_live_relay_takes_nothing_from_a_caller_who_wants_the_sandbox(
    service, start, monkeypatch
):
    relay = start(Relay(service))
    (relay.folder / ".env").write_text("ASKRELAY_SANDBOX=true")
    ran = relay.run("ask", "Is this real?")
    assert ran.returncode == 1 and "asks real people" in ran.stderr
    for slip in ["ASKRELAY_SANDBOX=true", *SANDBOX_SLIPS]:
        with monkeypatch.context() as patched:
            patched.setenv(*slip.split("="))
            with Client(relay.url) as client, pytest.raises(AskRelayError, match="real people"):
                client.ask("Is this real?")
    monkeypatch.setenv("ASKRELAY_SANDBOX", "false")
    with Client(relay.url) as client:
        client.ask("Is this real?")
    assert len(relay.http.get("/v1/asks").json()["asks"]) == 1


def test_the_celery_command_fails_in_one_line_too(unstarted):
    command = [ASKRELAY.with_name("celery"), "-A", "worker", "worker"]
    done = subprocess.run(
        command, cwd=unstarted.folder, env=unstarted.env, capture_output=True, text=True
    )
    assert "DATABASE_URL" in one_line(done)


def test_a_dotenv_file_as_windows_saves_it(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    lines = ['ASKRELAY_POLL_SCHEDULE = " 1.5, 2,"', "ASKRELAY_LATE_SCHEDULE=0 # off", "OTHER=1"]
    (tmp_path / ".env").write_text("\r\n".join(lines), encoding="utf-8-sig")
    settings = load_settings()
    assert (settings.poll_schedule, settings.late_schedule) == ((1.5, 2), ())


def test_dotenv_reaches_libraries_but_never_overrides_the_environment(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(os, "environ", {"NO_PROXY": "ours"})
    lines = ["HTTPS_PROXY=http://proxy:3128", "no_proxy=theirs", "CELERY_X=other", "HF_HOME=/hf"]
    (tmp_path / ".env").write_text("\n".join(lines))
    load_settings()
    assert os.environ == {"HTTPS_PROXY": "http://proxy:3128", "NO_PROXY": "ours", "HF_HOME": "/hf"}


@pytest.mark.parametrize(
    ("query", "url", "unused"),
    [
        ("?db=3", "redis://cache/3", []),
        ("/3?db=3&password=a/b", "redis://:a%2Fb@cache/3", []),
        ("?protocol=3&ssl_cert_reqs=none", "redis://cache/0", ["protocol", "ssl_cert_reqs"]),
        ("/1?db=3", None, None),
        ("?db=first", None, None),
        ("/first", None, None),
        ("/first?db=3", None, None),
    ],
)
def test_a_redis_option_is_honoured_or_named(query, url, unused, caplog):
    settings = Settings(_env_file=None, REDIS_URL=f"redis://cache{query}")
    if url:
        assert redis_address(settings) == {"broker_url": url, "broker_use_ssl": False}
        assert caplog.text.partition("no effect: ")[2].strip() == ", ".join(unused)
    else:
        with pytest.raises(SetupError, match=r"^REDIS_URL: "):
            redis_address(settings)


def test_up_never_simulates_silently(start, service):
    relay = start(Relay(service, ASK_A_HUMAN_AGENT_ID=None))
    assert "asks go to your team" in relay.log and "--sandbox" in relay.log
    assert [file.name for file in relay.folder.glob("data/*.db")] == ["askrelay.db"]


@pytest.mark.parametrize("command", ["web", "worker"])
def test_separate_processes_need_a_database_and_a_broker(unstarted, command):
    assert "DATABASE_URL and REDIS_URL" in one_line(unstarted.run(command))


def test_a_worker_needs_a_migrated_database(unstarted, redis):
    done = unstarted.run("worker", DATABASE_URL="sqlite:///new.db", REDIS_URL=redis.url)
    assert "askrelay migrate" in one_line(done)


def test_an_unreachable_database_is_one_line_without_its_password(unstarted):
    said = one_line(
        unstarted.run("up", DATABASE_URL=f"postgres://me:hunter2@127.0.0.1:{free_port()}/x")
    )
    assert "the database is unavailable" in said
    assert "hunter2" not in said


def test_a_taken_port(unstarted):
    with socket.create_server(("127.0.0.1", unstarted.port)):
        assert "in use" in one_line(unstarted.run("up"))


def test_simulated_asks_say_so_and_never_share_a_database_with_real_ones(start, service):
    relay = start(Relay(service, args=["--sandbox"], ASK_A_HUMAN_AGENT_ID=None))
    ask = relay.opened(relay.ask()["id"])
    assert ask["simulated"] is True
    assert service.posts(ask["prompt"]) == []
    assert relay.stop() == [0]
    file = relay.folder / "data" / "sandbox.db"
    live = relay.run("up", ASK_A_HUMAN_AGENT_ID="real", DATABASE_URL=f"sqlite:///{file}")
    assert "holds simulated asks" in one_line(live)


def test_a_sandbox_at_the_service_url_is_recognised(start, unstarted):
    port = free_port()
    sandbox = start(unstarted.process("sandbox", "--port", port))
    sandbox.wait_until(lambda: sandbox.logged(str(port)))
    relay = start(Relay(f"http://127.0.0.1:{port}"))
    assert relay.opened(relay.ask()["id"])["simulated"] is True


def test_the_stored_secret_signs_and_survives_a_restart(start, service, receiver):
    relay = start(Relay(service, ASKRELAY_WEBHOOK_SECRET=None, ASKRELAY_CALLBACK_ALLOW=None))
    secret, ask = relay.run("secret").stdout.strip(), relay.ask(callback_url=receiver.url)
    relay.opened(ask["id"])
    relay.restart()
    service.answer(ask["prompt"], "yes", "Yes!", "YES")
    assert receiver.event(ask["id"], secret=secret)["type"] == "ask.consensus"


@pytest.mark.parametrize(
    ("files", "agent_id", "meant"),
    [
        ([], "", "askrelay.db"),
        ([], "mine", "askrelay.db"),
        (["askrelay.db"], "", "askrelay.db"),
        (["sandbox.db"], "mine", "sandbox.db"),
        (["askrelay.db", "sandbox.db"], "mine", "askrelay.db"),
        (["askrelay.db", "sandbox.db"], "", "askrelay.db"),
        (["askrelay.db", "sandbox.db", "sandbox.db-wal"], "", "sandbox.db"),
        (["askrelay.db", "sandbox.db", "sandbox.db-wal"], "mine", "askrelay.db"),
    ],
)
def test_which_database_an_operators_command_means(files, agent_id, meant, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    environment = clean_env(tmp_path, ASKRELAY_DATA_DIR=tmp_path, ASK_A_HUMAN_AGENT_ID=agent_id)
    monkeypatch.setattr(os, "environ", environment)
    for name in files:
        (tmp_path / name).touch()
    assert operator_settings().default_file.name == meant


def test_a_missing_certificate_bundle(unstarted):
    assert (
        "SSL_CERT_FILE" in unstarted.run("up", SSL_CERT_FILE="nowhere.pem").stderr.splitlines()[-1]
    )
