"""The callers' commands against a running relay."""

import csv
import io
import json
import os
import pty
import select
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from askrelay.cli import relay as connection
from askrelay.cli import waiting
from tests.harness import ASKRELAY, ROOT, Reply, eventually

AB = ("--option", "A", "--option", "B")
HOSTILE = "[bold]hi[/] \x1b]0;title\x07\x9b2J :smile:"


def test_every_field_has_a_flag(cli, receiver, prompt):
    fields = {
        "type": "multiple_choice",
        "min_responses": 7,
        "timeout_seconds": 120,
        "fallback": "B",
        "decide_within_seconds": 90,
        "stop": "decisive",
        "threshold": 0.8,
        "quorum": 2,
        "min_strength": "strong",
        "callback_url": receiver.url,
        "idempotency_key": prompt,
    }
    flags = [f"--{name.replace('_', '-')}={value}" for name, value in fields.items()]
    ran = cli("ask", prompt, *AB, *flags, "--audience=Ethics", '--metadata={"n": 1}', "--json")
    expected = {**fields, "options": ["A", "B"], "audience": ["ethics"], "metadata": {"n": 1}}
    assert {name: ran.json[name] for name in expected} == expected


def test_so_has_every_newer_field_and_headers_reach_only_the_receiver(cli, receiver, prompt):
    flags = "--min-probability=0.8", "--reuse-within=60", "--ask-owner-seconds=30", "--no-mask"
    callback = "--callback-url", receiver.url, '--callback-headers={"Authorization": "t0ken"}'
    ask = cli("ask", prompt, *AB, *flags, *callback, "--json").json
    names = "min_probability", "reuse_within_seconds", "ask_owner_seconds", "mask"
    assert [ask[name] for name in names] == [0.8, 60, 30, False]
    cli("cancel", ask["id"])
    assert eventually(lambda: receiver.received)[0].headers["Authorization"] == "t0ken"
    assert "t0ken" not in cli("show", ask["id"], "--json").out + cli("export").out


def test_resolve_and_delete(cli, prompt):
    ask_id = cli("ask", prompt, *AB, "--json").json["id"]
    assert cli("delete", ask_id).code == cli("resolve", ask_id, "C").code == 1
    resolved = cli("resolve", ask_id, "b", "--note", "Safer.").out
    assert "Answer: B\nThe owner chose B" in resolved
    assert "The owner's note: Safer." in resolved
    assert cli("resolve", ask_id, "A").code == 1
    assert cli("delete", ask_id, "--json").json == {"deleted": ask_id}
    assert cli("show", ask_id).code == 1


def test_recall_finds_what_people_said(cli, service):
    service.answer("Is a giraffe right for the poster?", 1, 1, 1)
    cli("ask", "Is a giraffe right for the poster?", *AB, "--fallback=A", "--wait")
    assert "It overruled your guess: A" in cli("recall", "poster giraffe").out
    assert cli("recall", "submarine").err == "People have answered nothing like it.\n"


def test_a_topic_is_filed_listed_and_recalled_but_never_posted(cli, client, service, prompt):
    service.answer(prompt, 1, 1, 1)
    ask = cli("ask", prompt, *AB, "--topic", "Zebra crossings", "--wait", "--json").json
    assert "Topic: Zebra crossings" in cli("show", ask["id"]).out
    assert "topic: Zebra crossings" in cli("recall", "--topic", "zebra  CROSSINGS").out
    for command in ("list", "recall", "export"):
        listed = cli(command, "--topic", "zebra crossings", "--json").json["asks"]
        assert [each["id"] for each in listed] == [ask["id"]]
    assert "Zebra" not in str([call.body for call in service.posts(prompt)])
    assert "--topic" in cli("recall").err
    assert "q: is required, unless there is a topic" in cli("recall", "--topic", " ").err
    assert "topic: " in cli("ask", prompt, "--topic", "x" * 101).err


def test_a_piped_wait_is_plain(cli, service, prompt):
    service.answer(prompt, 1, 0, 1, 1)
    ran = cli("ask", prompt, *AB, "--fallback", "A", "--wait")
    assert ran.code == 0
    assert ran.out.splitlines()[1:] == [
        prompt,
        "  1  A",
        "  3  B",
        "Answer: B",
        "The crowd chose B over your fallback. It led 3-1, so we are 81% sure.",
    ]
    assert "0 of 5 responses" in ran.err
    assert "\x1b" not in ran.out + ran.err


def test_a_wait_on_a_terminal_draws_bars_and_an_interrupt_keeps_the_id(relay, service, prompt):
    service.answer(prompt, 1, 1)
    ours, theirs = pty.openpty()
    screen = bytearray()

    def shows(text):
        while select.select([ours], [], [], 0)[0]:
            screen.extend(os.read(ours, 65536))
        return text.encode() in screen

    command = [ASKRELAY, "ask", prompt, *AB, "--wait"]
    env = relay.env | {"TERM": "xterm"}
    # A test run in the background ignores SIGINT, and a child would inherit that.
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    with subprocess.Popen(command, env=env, cwd=relay.folder, stderr=theirs) as running:
        signal.signal(signal.SIGINT, previous)
        try:
            eventually(lambda: shows("█" * 8))
        finally:
            running.send_signal(signal.SIGINT)
    assert running.returncode == 130
    assert shows("To wait again: askrelay show ask_")
    os.close(ours)
    os.close(theirs)


def test_exit_codes_tell_the_outcomes_apart(cli, service, prompt):
    assert cli("ask", prompt, "--within", 1, "--fallback", "Mine", "--wait").code == 0
    assert cli("ask", prompt, "--min-responses", 51).code == 1
    assert cli("show", "ask_none").code == 1
    assert cli("ask").code == cli("redeliver").code == cli("redeliver", "--since=soon").code == 2
    assert cli("ask", prompt, "--within", 1, "--wait").code == 3
    service.on_post(f"{prompt}!", Reply.error(400, "VALIDATION_ERROR", "Not today."))
    refused = cli("ask", f"{prompt}!", "--wait")
    assert refused.code == 4
    assert "Not today." in refused.out


def test_a_list_and_an_export_give_the_owners_correction(cli, service, prompt):
    service.answer(prompt, 1, 1, 1)
    ask_id = cli("ask", prompt, *AB, "--wait", "--json").json["id"]
    cli("correct", ask_id, "A", "--note", "Safer.")
    assert cli("list", "--search", prompt).out.split("\t")[3] == "A"
    [row] = csv.DictReader(io.StringIO(cli("export", "--search", prompt).out))
    assert (row["answer"], row["source"], row["note"]) == ("A", "owner", "Safer.")


def test_a_runoff_takes_only_the_responses_that_are_named(cli, service, prompt):
    service.answer(prompt, "Fern", "Junk", "Ivy")
    ask_id = cli("ask", prompt, "--min-responses=3", "--wait", "--json").json["id"]
    vote = cli("runoff", ask_id, "--only=Fern", "--only=Ivy", "--fallback=Moss", "--json").json
    assert sorted(vote["options"]) == ["Fern", "Ivy", "Moss"]


def test_a_dry_run_hides_a_callbacks_password(offline):
    ran = offline("ask", "Tea?", "--callback-url=https://me:hunter2@shop.example/in", "--dry-run")
    assert ran.json["asks"][0]["callback_url"] == "https://me@shop.example/in"
    assert "hunter2" not in ran.out + ran.err


def test_list_and_cancel(cli, prompt):
    older, newer = (cli("ask", prompt, "--json").json["id"] for _ in range(2))
    assert cli("cancel", older, "--json").json["status"] == "cancelled"
    assert cli("show", older, "--wait").code == 4
    assert [a["id"] for a in cli("list", "--limit", 2, "--json").json["asks"]] == [newer, older]
    listed = cli("list", "--status", "Cancelled", "--search", prompt)
    assert listed.out == f"{older}\tcancelled\t0/5\t-\t{prompt}\n"


def test_show_lists_every_attempt_and_redeliver_adds_one(cli, relay, receiver, prompt):
    receiver.reply(Reply(410, f"gone {HOSTILE}"), 410)
    ask_id = relay.cancel(relay.ask(callback_url=receiver.url)["id"])["id"]

    def after(attempts, status):
        [event] = cli("show", ask_id, "--json").json["events"]
        delivery = event["delivery"]
        return (len(delivery["attempts"]), delivery["status"]) == (attempts, status) and event

    event = eventually(lambda: after(1, "failed"))
    assert cli("redeliver", event["id"]).out == "1 webhook will be sent again.\n"
    eventually(lambda: after(2, "failed"))
    assert cli("redeliver", "--since", "2999-01-01", "--json").json == {"redelivered": 0}
    assert cli("redeliver", "--since", "1h", "--json").json == {"redelivered": 1}
    eventually(lambda: after(3, "delivered"))

    shown = cli("show", ask_id).out
    assert f"ask.cancelled  {event['id']}  webhook delivered" in shown
    assert (shown.count("HTTP 410"), shown.count("HTTP 200")) == (2, 1)
    assert "gone [bold]hi[/]" in shown
    assert "\x1b" not in shown


def test_strangers_text_stays_text(cli, service, prompt):
    service.answer(prompt, HOSTILE)
    asked = cli("ask", prompt, "--min-responses", 1, "--wait")
    for ran in (asked, cli("list", "--limit", 1), cli("export", "--search", prompt)):
        assert "[bold]hi[/]" in ran.out
        assert ":smile:" in ran.out
        assert not set("\x1b\x07\x9b") & set(ran.out)
    exact = cli("list", "--limit", 1, "--json")
    assert exact.out.isascii()
    assert exact.json["asks"][0]["latest"]["answer"] == HOSTILE


def test_a_piped_list_survives_an_odd_id_and_a_narrow_encoding(relay, receiver):
    ask = relay.ask(prompt="茶?") | {"id": f"ask_{HOSTILE}"}
    receiver.reply(Reply(200, {"asks": [ask], "next_cursor": None}))
    ran = relay.run("list", ASKRELAY_URL=receiver.url, PYTHONIOENCODING="ascii")
    assert ran.stdout.endswith("\t??\n"), ran.stderr
    assert "\x1b" not in ran.stdout


def test_a_wait_that_fails_names_the_ask(cli, relay, receiver, monkeypatch):
    ask = relay.ask()
    receiver.reply(Reply(202, ask), Reply.error(401, "UNAUTHORIZED"))
    monkeypatch.setenv("ASKRELAY_URL", receiver.url)
    ran = cli("ask", ask["prompt"], "--wait", "--json")
    assert ran.code == 1
    assert f"{ask['id']} was asked" in ran.err


@pytest.fixture
def stuck(cli, relay, receiver, monkeypatch):
    """An ask as a relay with no worker gives it. `receiver` stands in for that relay."""
    monkeypatch.setenv("ASKRELAY_URL", receiver.url)
    monkeypatch.setattr(waiting, "GRACE", -0.8)
    why = {"code": "TURN", "message": "it is in line"}
    ask = relay.ask(prompt="Tea?")
    return ask | {"decide_within_seconds": 1, "status": "queued", "waiting_for": why}


def test_a_wait_says_why_once_and_ends_if_no_worker_keeps_the_deadline(cli, stuck, receiver):
    receiver.reply(Reply(202, stuck), Reply(200, stuck | {"uncertain_submits": 1}), forever=True)
    ran = cli("ask", "Tea?", "--within", 1, "--wait")
    assert ran.code == 1
    *progress, failure = ran.err.replace(stuck["id"], "ID", 2).splitlines()
    assert progress == ["ID: queued, 0 of 5 responses", "ID: Waiting: it is in line"]
    assert f"no worker has kept the deadline of {stuck['id']}" in failure


def test_so_does_a_wait_for_a_file(cli, stuck, receiver):
    any_reply = stuck | {"asks": [stuck], "events": [], "next_cursor": "1"}
    receiver.reply(Reply(200, any_reply), forever=True)
    Path("asks.csv").write_text("prompt\nTea?")
    ran = cli("ask", "--file", "asks.csv", "--within", 1, "--wait")
    assert ran.code == 1
    assert "no worker has kept the deadline of 1 ask" in ran.err


@pytest.mark.parametrize(
    ("args", "advice"),
    [
        (["export", "--format=xlsx"], "'jsonl'"),
        (["ask", "Tea?", "--within=5m"], "whole seconds"),
    ],
)
def test_a_bad_flag_is_told_what_to_give(offline, args, advice):
    ran = offline(*args)
    assert ran.code == 2
    assert advice in ran.err


def test_a_url_that_is_not_a_relays_is_named(cli, relay, monkeypatch):
    monkeypatch.setenv("ASKRELAY_URL", f"{relay.url}/v1")
    assert f"Not Found (at {relay.url}/v1)" in cli("list").err


def test_export_keeps_formulas_as_text(cli, relay, service, prompt):
    answers = ["=1+1", "+1", "-1", "@SUM(A1)", 'a;b,"c"\nd']
    for answer in answers:
        service.answer(f" ={prompt} {answer}", answer)
    ids = [relay.ask(prompt=f" ={prompt} {each}", min_responses=1)["id"] for each in answers]
    asks = [relay.settled(ask_id) for ask_id in reversed(ids)]

    rows = list(csv.DictReader(io.StringIO(cli("export", "--search", prompt).out)))
    assert [row["answer"] for row in rows[::-1]] == [*(f"'{a}" for a in answers[:4]), answers[4]]
    assert all(row["prompt"].startswith("' =") for row in rows)
    lines = cli("export", "--format", "jsonl", "--search", prompt).out.splitlines()
    assert [json.loads(line) for line in lines] == asks
    assert cli("export", "--json", "--search", prompt).json == {"asks": asks}
    assert cli("export", "--json", "--search", f"not {prompt}").json == {"asks": []}


def test_export_writes_each_page_before_it_fetches_the_next(cli, relay, receiver, monkeypatch):
    ask = relay.ask()
    receiver.reply(
        Reply(200, {"asks": [ask], "next_cursor": "1"}), Reply.error(401, "UNAUTHORIZED")
    )
    monkeypatch.setenv("ASKRELAY_URL", receiver.url)
    ran = cli("export", "--format", "jsonl")
    assert (ran.code, ran.json) == (1, ask)


def test_running_a_file_again_asks_only_what_is_new(cli, prompt):
    def run(*rows, flags=()):
        Path("asks.csv").write_text("prompt\n" + "".join(f"{prompt} {row}\n" for row in rows))
        ran = cli("ask", "--file", "asks.csv", "--json", *flags)
        return [ask["id"] for ask in ran.json["asks"]], ran.err

    (a, b, second_a), said = run("a", "b", "a")
    assert a != second_a
    assert "1 repeated row" in said
    (c, *old), said = run("c", "b", "a", "a")
    assert old == [b, a, second_a]
    assert "Enqueued 1 ask. 3 had been asked before" in said
    [anew], _ = run("a", flags=["--idempotency-key", "week-2"])
    listed = cli("list", "--search", prompt, "--json").json["asks"]
    assert sorted(ask["id"] for ask in listed) == sorted([a, b, second_a, c, anew])


@pytest.mark.parametrize("bad", ["quorum\n{0},1\n{0},0", "idempotency_key\n{0},\n{0},{0}"])
def test_a_bad_row_enqueues_nothing_whoever_finds_it(cli, relay, prompt, bad):
    relay.ask(idempotency_key=prompt)
    Path("asks.csv").write_text("prompt," + bad.format(prompt))
    ran = cli("ask", "--file", "asks.csv")
    assert ran.code == 1
    assert f"line 3, column {bad.split()[0]}: " in ran.err
    assert prompt not in [ask["prompt"] for ask in cli("list", "--json").json["asks"]]


def test_a_file_on_standard_input_can_be_waited_for(relay, service):
    text = (ROOT / "examples/asks.csv").read_text()
    for row in csv.DictReader(io.StringIO(text)):
        service.answer(row["prompt"], *[1 if row["options"] else "All is well"] * 7)
    ran = relay.run("ask", "--file", "-", "--wait", input=text)
    assert ran.returncode == 0, ran.stderr
    answers = [line.split("\t")[3] for line in ran.stdout.splitlines()]
    assert answers == ["Just state it", "Skip the queue", "All is well"]


def test_the_address_and_key_can_be_in_dot_env(offline, receiver, monkeypatch):
    monkeypatch.delenv("ASKRELAY_URL")
    Path(".env").write_text(f"ASKRELAY_URL={receiver.url}\nASKRELAY_API_KEY=k1\nPORT=bad\n")
    receiver.reply(Reply(200, {"asks": [], "next_cursor": None}))
    assert offline("list", "--json").json == {"asks": []}
    assert receiver.received[0].headers["Authorization"] == "Bearer k1"


def test_with_no_relay_the_error_says_what_to_do(offline, monkeypatch):
    monkeypatch.setattr(connection, "RETRY_FOR", 0)
    ran = offline("export")
    assert (ran.code, ran.out) == (1, "")
    [line] = ran.err.splitlines()
    assert "askrelay up" in line and "ASKRELAY_URL" in line


def test_help_imports_nothing_heavy():
    heavy = "{'celery', 'fastapi', 'httpx', 'mcp', 'pydantic', 'sqlalchemy'}"
    code = f"import sys, worker.cli.main; print({heavy} & sys.modules.keys())"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


def test_the_shell_can_complete_flags(relay):
    typed = {"COMP_WORDS": "askrelay ask --fallb", "COMP_CWORD": 2}
    assert relay.run(_ASKRELAY_COMPLETE="complete_bash", **typed).stdout == "--fallback\n"
