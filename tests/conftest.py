"""Fixtures over the harness, and what becomes of a test whose programs are missing."""

import gc
import os
import time
from contextlib import ExitStack

import pytest

from tests.harness import MissingProgram, Postgres, Process, Receiver, Redis, Relay, Service

IN_CI = os.environ.get("CI", "").lower() == "true"
MISSING = "not installed: "
SLOW_FOLDERS = {"chaos", "durability", "packaging", "upgrade"}


@pytest.fixture(scope="session")
def postgres():
    """Shared. A test that stops or freezes Postgres starts its own."""
    with Postgres() as server:
        yield server


@pytest.fixture
def database_url(postgres):
    return postgres.new_database()


@pytest.fixture
def redis():
    with Redis() as server:
        yield server


@pytest.fixture(scope="module")
def service():
    with Service() as fake:
        yield fake


@pytest.fixture
def receiver():
    with Receiver() as server:
        yield server


@pytest.fixture(scope="module")
def relay(service):
    """`askrelay up` on SQLite, shared by the module."""
    with Relay(service) as running:
        yield running


@pytest.fixture(scope="module")
def split_relay(service, postgres):
    """`web` and one `worker` on Postgres and Redis, shared by the module."""
    with Redis() as broker, Relay.split(service, postgres, broker) as running:
        yield running


@pytest.fixture(scope="module", params=["relay", "split_relay"], ids=["embedded", "split"])
def any_relay(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def start():
    """`start(Relay(...))` runs anything from the harness until the test ends.

    Unlike a `with` block, it leaves a relay's logs there to be shown if the test fails.
    """
    with ExitStack() as stack:
        yield stack.enter_context


@pytest.fixture(autouse=True)
def empty_window(request):
    """What one test leaves unanswered on a shared relay must not keep the next one's asks back.

    Beside a slow test, other tests' relays are in the middle of their faults.
    """
    began = time.time()
    yield
    for relay in [] if request.node.get_closest_marker("slow") else Relay.in_use:
        if relay.server.alive:
            relay.cancel_waiting(began)


def pytest_itemcollected(item):
    """A test that drives a browser or types out a how-to is slow too."""
    if item.path.parent.name in SLOW_FOLDERS or {"browser", "reader"} & set(item.fixturenames):
        item.add_marker("slow")


def pytest_collection_finish():
    """What has been imported lives for good, and walking it would make each collection slow."""
    gc.freeze()


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup(item):
    """A slow test has the time to start the executable itself."""
    Process.forks = not item.get_closest_marker("slow")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call():
    """The sweeper's fallback must not hide a broken path through the broker, in any test."""
    yield
    assert not any(relay.degraded for relay in Relay.in_use if not relay.may_degrade)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    report = yield
    if call.excinfo and call.excinfo.errisinstance(MissingProgram):
        report.outcome = "skipped"
        report.longrepr = (str(item.path), item.location[1], f"{MISSING}{call.excinfo.value}")
    if report.failed:
        for process in (process for relay in Relay.in_use for process in relay.processes):
            report.sections.append((process.log_file.name, process.log[-6000:]))
    return _no_skips_in_ci(report)


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return _no_skips_in_ci((yield))


def _no_skips_in_ci(report):
    if IN_CI and report.skipped and not hasattr(report, "wasxfail"):
        report.outcome = "failed"
        report.longrepr = f"Nothing may be skipped in CI: {report.longrepr[2]}"
    return report


def pytest_terminal_summary(terminalreporter):
    reasons = [report.longrepr[2] for report in terminalreporter.stats.get("skipped", [])]
    missing = [reason.removeprefix(MISSING) for reason in reasons if reason.startswith(MISSING)]
    if missing:
        terminalreporter.write_line(
            f"Skipped {len(missing)} tests for want of {', '.join(sorted(set(missing)))}: "
            "put them on PATH, or run scripts/install-test-tools with micromamba or as root.",
            yellow=True,
        )
