"""SIGTERM finishes the calls in flight, and the process exits in time whatever hangs."""

import signal
import time
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest

from tests.durability.helpers import (
    AGREED,
    database,
    fields,
    in_mid_delivery,
    in_mid_read,
    in_mid_submit,
    outlast,
)
from tests.harness import Drip, Postgres, Receiver, Redis, Relay, eventually

EXITS_WITHIN = 25
SHORT_CALL = 4
GAVE_UP = "so exiting now"
STORED = (
    "SELECT id, asks.state, uncertain_submits, leased_until"
    " FROM asks JOIN questions ON questions.number = question"
)


@pytest.fixture(scope="module")
def terminate():
    """Sends SIGTERM, and gives a future of the exit code and the seconds that it took."""

    def exit_of(process, began):
        return process.wait(EXITS_WITHIN + 5), time.monotonic() - began

    def send(process, number=signal.SIGTERM):
        process.send_signal(number)
        return pool.submit(exit_of, process, time.monotonic())

    with ThreadPoolExecutor(8) as pool:
        yield send


@pytest.fixture(scope="module", autouse=True)
def nothing_answers(service, terminate):
    options = {"may_degrade": True, "ASKRELAY_CALL_SECONDS": SHORT_CALL}
    with (
        Postgres() as postgres,
        Redis() as redis,
        Relay.split(service, postgres, redis, **options) as relay,
    ):
        in_mid_submit(relay, service)
        postgres.freeze()
        redis.freeze()
        relay.http.get("/readyz")  # which leaves a thread waiting on the database
        processes = {"worker": relay.workers[0], "web": relay.server}
        yield {name: (process, terminate(process)) for name, process in processes.items()}


@pytest.fixture(scope="module", autouse=True)
def service_drips(service, terminate):
    with Relay(service, ASKRELAY_CALL_SECONDS=SHORT_CALL) as relay:
        ask = relay.ask(**fields(service, post=[Drip()]))
        service.question(ask["prompt"])
        yield SimpleNamespace(relay=relay, exit=terminate(relay.server))


@pytest.mark.parametrize("command", ["up", "worker"])
def test_calls_in_flight_are_finished_and_recorded(
    command, service, postgres, redis, start, terminate
):
    relay = start(Relay(service) if command == "up" else Relay.split(service, postgres, redis))
    submit, submit_hold = in_mid_submit(relay, service)
    read, read_hold = in_mid_read(relay, service, *AGREED)
    _, delivery_hold = in_mid_delivery(relay, service, start(Receiver()))
    process = relay.server if command == "up" else relay.workers[0]

    exit = terminate(process, signal.SIGINT if command == "up" else signal.SIGTERM)
    eventually(lambda: process.logged("Warm shutdown"))
    outlast(1.5, since=time.time())
    too_late = relay.ask(**fields(service))
    for hold in (submit_hold, read_hold, delivery_hold):
        hold.release()

    code, seconds = exit.result()
    assert code == 0 and seconds < EXITS_WITHIN and GAVE_UP not in process.log
    with database(relay) as connection:
        rows = connection.execute(STORED)
        stored = {ask_id: rest for ask_id, *rest in rows}
        assert connection.execute("SELECT status FROM deliveries").fetchall() == [("delivered",)]
    assert stored[submit["id"]] == ["open", 0, None]
    assert stored[read["id"]] == ["consensus", 0, None]
    assert stored[too_late["id"]] == ["queued", 0, None]


def test_a_call_that_never_ends_is_cut_off_and_recorded(service_drips):
    code, seconds = service_drips.exit.result()
    assert code == 0 and seconds < SHORT_CALL + 5
    assert not list(service_drips.relay.folder.glob("data/*-wal"))
    with database(service_drips.relay) as connection:
        assert [rest for _, *rest in connection.execute(STORED)] == [["queued", 1, None]]


def test_frozen_servers_do_not_hold_up_a_workers_exit(nothing_answers):
    process, exit = nothing_answers["worker"]
    code, seconds = exit.result()
    assert code == 1 and seconds < SHORT_CALL + 5 and GAVE_UP in process.log


def test_frozen_servers_do_not_hold_up_the_web_process(nothing_answers):
    """Its wait on the database times out about when it would give up, so either may come first."""
    process, exit = nothing_answers["web"]
    code, seconds = exit.result()
    assert code == (1 if GAVE_UP in process.log else 0) and seconds < SHORT_CALL + 5
