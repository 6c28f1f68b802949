"""What the commands and the MCP tools say while a relay's limits hold asks up."""

import csv
import io
import re
import time
from datetime import datetime, timedelta, timezone
from pathlib import Path

import pytest

from tests.callers.test_mcp import over_http
from tests.harness import Relay

ZONE, TZ = timezone(timedelta(hours=5, minutes=30)), "IST-5:30"
ONE_AN_HOUR = {"ASKRELAY_SUBMIT_LIMIT": "1/3600", "ASKRELAY_READ_LIMIT": "1/3600"}
UNDECIDED = {"min_responses": 50, "stop": "complete"}
UNDECIDED_FLAGS = ("--min-responses=50", "--stop=complete")


@pytest.fixture(scope="module")
def relay(service):
    with Relay(service, args=["--sandbox"], **ONE_AN_HOUR) as running:
        yield running


@pytest.fixture(scope="module")
def unread(relay):
    """The ask that used the hour's submit and the hour's read."""
    ask_id = relay.ask(timeout_seconds=86400, **UNDECIDED)["id"]
    return relay.until(ask_id, lambda ask: ask["last_read_at"] and ask["waiting_for"])


@pytest.fixture(scope="module")
def queued(relay, unread):
    relay.ask()
    return relay.get(relay.ask()["id"])


@pytest.fixture(scope="module")
def one_at_a_time(service):
    with Relay(service, args=["--sandbox"], ASKRELAY_MAX_UNDECIDED=1) as running:
        yield running


@pytest.fixture(autouse=True)
def in_another_time_zone():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TZ", TZ)
        time.tzset()
        yield
    time.tzset()


def local(moment):
    return f"{datetime.fromisoformat(moment).astimezone(ZONE):%H:%M}"


def test_show_says_how_many_wait_and_when_the_next_goes_in_local_time(cli, queued):
    shown = cli("show", queued["id"]).out
    assert (
        f"Waiting: 2 asks wait; the next goes at {local(queued['waiting_for']['until'])}" in shown
    )
    assert "(ASKRELAY_SUBMIT_LIMIT)" in shown


def test_show_says_where_to_answer_and_when_reads_are_made(cli, unread):
    *_, waiting, where, reads = cli("show", unread["id"]).out.splitlines()
    assert waiting.startswith(
        f"Waiting: checks for votes wait; the next is at {local(unread['next_read_at'])}"
    )
    assert where == f"Anyone can answer at {unread['answer_url']}"
    assert reads.startswith(f"The next check for votes is at {local(unread['next_read_at'])}")


def test_a_wait_in_the_queue_says_when_and_then_that_it_was_never_posted(cli, queued):
    ran = cli("ask", "Tea?", "--within", 3, "--wait")
    assert f"3 asks wait; the next goes at {local(queued['waiting_for']['until'])}" in ran.err
    assert "Warning: the question was never posted" in ran.out


def test_a_wait_gives_the_link_once_and_no_line_for_a_read_with_no_news(
    cli, one_at_a_time, monkeypatch
):
    relay = one_at_a_time
    monkeypatch.setenv("ASKRELAY_URL", relay.url)
    ran = cli("ask", "Coffee?", *UNDECIDED_FLAGS, "--within", 5, "--wait")
    ask = relay.get(ran.out.split()[0])
    link = f"Anyone can answer at {ask['answer_url']}"
    assert ran.err.count(link) == 1
    counts = re.findall(r"open, (\d+) of 50 responses", ran.err)
    assert 0 < len(counts) == len(set(counts))
    assert link in cli("show", ask["id"]).out


def test_a_wait_for_a_file_says_what_holds_it_up(cli, one_at_a_time, monkeypatch):
    relay = one_at_a_time
    monkeypatch.setenv("ASKRELAY_URL", relay.url)
    relay.opened(relay.ask(**UNDECIDED)["id"])
    Path("asks.csv").write_text("prompt,options\nOne?,A|B\nTwo?,A|B\nThree?,A|B")
    ran = cli("ask", "--file", "asks.csv", *UNDECIDED_FLAGS, "--within", 10, "--wait")
    said = ran.err.splitlines()
    assert any(line.startswith("Waiting: 2 asks wait; the next goes at ") for line in said)
    assert said[-1].startswith("Warning for 2 asks: the question was never posted")
    assert [len(line.split("\t")) for line in ran.out.splitlines()] == [5, 5, 5]

    _, unposted, posted, *_ = csv.DictReader(io.StringIO(cli("export").out))
    assert (unposted["answer_url"], posted["answer_url"]) == (
        "",
        relay.get(posted["id"])["answer_url"],
    )
    assert (unposted["warnings"], posted["warnings"]) == ("NOT_POSTED", "")


@pytest.mark.anyio
@pytest.mark.parametrize("anyio_backend", ["asyncio"])
async def test_an_agent_is_told_the_same(relay, unread, queued):
    async with over_http(relay) as agent:

        async def call(tool, **arguments):
            return (await agent.call_tool(tool, arguments)).structured_content

        seen = await call("check_human_responses", question_id=unread["id"])
        for name in ("answer_url", "last_read_at", "next_read_at", "waiting_for"):
            assert seen[name] == unread[name]
        assert "checks for votes wait; the next is at " in seen["next_step"]

        seen = await call("check_human_responses", question_id=queued["id"])
        until = queued["waiting_for"]["until"][:19]
        assert f"2 asks wait; the next goes at {until}Z" in seen["next_step"]

        seen = await call("ask_human", question="Milk?", decide_within_seconds=1, wait_seconds=30)
        assert [warning["code"] for warning in seen["warnings"]] == ["NOT_POSTED"]
        assert "a longer decide_within_seconds helps" in seen["next_step"]
