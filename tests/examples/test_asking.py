"""The README, the how-tos for callers and their examples, all against one sandbox relay."""

import csv
import json
import os
import re
import shutil
import subprocess
import sys

import anyio
import httpx
import mcp
import pytest
from dotenv import dotenv_values

from tests.callers.asks import signed
from tests.examples.pages import EXAMPLES, Reader
from tests.harness import ASKRELAY, ROOT, eventually, free_port, require
from worker.messages.notifier import check_targets
from worker.settings import Settings

OPENAI_AGENT = """
import asyncio
from agents import Agent, Runner, set_tracing_disabled
from agents.testing import ScriptedModel, assistant_message, function_call

async def main():
    longer_than_the_default = {"question": "Is anybody there?", "wait_seconds": 6}
    call = function_call("ask_human", longer_than_the_default, call_id="1")
    model = ScriptedModel([[call], [assistant_message("Nobody yet.")]])
    async with relay:
        run = await Runner.run(Agent("editor", model=model, mcp_servers=[relay]), "Ask them.")
    print(run.new_items[1].output)

set_tracing_disabled(True)
asyncio.run(main())
"""


def newest(relay, count=1):
    return relay.http.get("/v1/asks", params={"limit": count}).json()["asks"]


def test_the_readmes_ask(relay, sandbox, tmp_path, start, monkeypatch):
    monkeypatch.setattr(sandbox, "votes", 3)
    readme = Reader(ROOT / "README.md", tmp_path, relay.env, start)
    readme.swaps[".venv/bin"] = ASKRELAY.parent
    assert readme.block("Answer:") in readme.run('Delete forever" --fallback')
    assert readme.block("overruled") in readme.run("recall")

    asking = readme.start("team add")
    asking.wait_until(lambda: asking.logged("/vote"))
    vote(relay, re.search(r"/join/(\w+)", asking.log)[1], "Refund")
    assert asking.wait() == 0 and "The team chose Refund" in asking.log
    relay.run("team", "remove", "Ann")


def vote(relay, token, answer):
    path, bearer = f"/v1/asks/{newest(relay)[0]['id']}/vote", {"Authorization": f"Bearer {token}"}
    relay.http.post(path, json={"answer": answer}, headers=bearer).raise_for_status()


def test_the_clients_readme(relay, tmp_path, start):
    readme = Reader(ROOT / "client/README.md", tmp_path, relay.env, start)
    assert readme.python("decide") == "Delete forever crowd\n"


def test_get_a_verdict_from_python(reader, relay):
    assert reader.python("decide") == reader.block("from the crowd")

    assert reader.run("forget.py\n") == "Going ahead with 'Card declined.'\n"
    relay.settled(newest(relay)[0]["id"])
    *_, last = reader.run("review").splitlines()
    assert last == f"We chose 'Card declined.'. {newest(relay)[0]['latest']['summary']}"
    assert reader.run("review") == ""

    _, *verdicts = reader.run("defer.py").splitlines()
    asks = [(ask["metadata"]["subject"], ask["latest"]["answer"]) for ask in newest(relay, 3)]
    assert sorted(verdicts) == sorted(f"{subject}: {answer}" for subject, answer in asks)


def test_a_review_reports_what_only_the_owner_overruled(relay, sandbox, tmp_path, monkeypatch):
    def example(*args):
        command = [sys.executable, EXAMPLES / "fire_and_forget.py", *args]
        return subprocess.check_output(command, env=relay.env, cwd=tmp_path, text=True)

    monkeypatch.setattr(sandbox, "votes", 0)
    example()
    answer = {"answer": "Sorry, that card failed.", "note": "Be kind."}
    relay.http.post(f"/v1/asks/{newest(relay)[0]['id']}/resolve", json=answer).raise_for_status()
    reviewed = example("review")
    assert "The owner chose “Sorry, that card failed.”" in reviewed and "Be kind." in reviewed


def test_ask_over_http(reader):
    require("curl")
    require("jq")
    shown = '"The Potting Shed"\n'
    assert reader.run("curl") == reader.block(shown) == shown
    printed = reader.shell("sh examples/curl.sh")
    assert json.loads(printed) == {"answer": "No messages", "by": "fallback"}


@pytest.mark.slow
def test_typescript_with_types_from_the_schema(relay, tmp_path):
    def run(*command):
        subprocess.run(command, cwd=tmp_path, env=env, check=True)

    npm, env = require("npm"), os.environ | {"ASKRELAY_URL": relay.url}
    shutil.copy(EXAMPLES / "ask.mts", tmp_path)
    packages = "openapi-fetch@0.17", "openapi-typescript@7.13", "@types/node@20"
    run(npm, "install", "--prefix=.", "--prefer-offline", "--no-audit", *packages)
    run(npm, "exec", "--", "openapi-typescript", f"{relay.url}/openapi.json", "-o", "askrelay.d.ts")
    run(npm, "exec", "--", "tsc", "--strict", "--skipLibCheck", "--module", "nodenext", "ask.mts")
    printed = subprocess.check_output([require("node"), "ask.mjs"], cwd=tmp_path, env=env)
    assert printed == b"The Potting Shed\n"


def test_receive_a_webhook(reader, relay):
    require("node")
    for command in ("uvicorn", "node"):
        reader.swaps["8000"] = port = free_port()
        receiver = reader.start(command)
        verifies_and_ignores_repeats(reader, relay, receiver, f"http://127.0.0.1:{port}/hooks/ask")


def verifies_and_ignores_repeats(reader, relay, receiver, url):
    def post(body, headers):
        return httpx.post(url, content=body, headers=headers, trust_env=False).status_code

    def statuses():
        attempts = [a for event in relay.events(ask_id) for a in event["delivery"]["attempts"]]
        return [attempt["status_code"] for attempt in attempts]

    assert receiver.wait_until(lambda: post("{}", {}), ignoring=httpx.TransportError) == 401
    ask_id = reader.run("--callback-url").split()[0]
    eventually(lambda: statuses() == [204])
    [event] = relay.events(ask_id)
    relay.http.post(f"/v1/events/{event['id']}/redeliver")
    eventually(lambda: statuses() == [204, 204])

    body = json.dumps(event)
    assert post(body, signed(body)) == 204
    assert post(body + " ", signed(body)) == 401
    assert post(body, signed(body, age=600)) == 401
    assert post(body, signed(body, secret="whsec_" + "QUJD" * 8)) == 401
    [line] = [line for line in receiver.log.splitlines() if ask_id in line]
    assert line.replace('"', "'") == f"ask.consensus {ask_id} 'Café Compost'"


def test_ask_from_a_celery_chain(reader, relay):
    assert reader.quotes("ask.s(", "celery_chain.py")
    reader.swaps["redis://127.0.0.1:6379"] = relay.env["REDIS_URL"]
    reader.start("worker")
    assert reader.run("python") == reader.block("Published")


def test_ask_a_sheet(reader, relay):
    sheet = reader.folder / "sheet.csv"
    sheet.write_text(reader.block("ticket"))
    assert len(json.loads(reader.run("--dry-run"))["asks"]) == 2
    reader.run("--out")
    answered = sheet.read_text(encoding="utf-8-sig")
    rows = [(row["ticket"], row["answer"]) for row in csv.DictReader(answered.splitlines())]
    assert rows == [("41", "The Potting Shed"), ("42", "A new fee")]
    reader.run("--out")
    assert sheet.read_text(encoding="utf-8-sig") == answered


def test_give_an_agent_the_skill(reader):
    reader.run("askrelay skill")
    saved = reader.folder / ".claude/skills/askrelay/SKILL.md"
    assert saved.read_bytes() == (ROOT / "client/askrelay/SKILL.md").read_bytes()


def test_connect_over_mcp(reader, sandbox, monkeypatch):
    async def verdict(server):
        async with mcp.Client(server) as agent:
            reply = await agent.call_tool("ask_human", json.loads(reader.block("question")))
            return reply.structured_content["latest"]["answer"]

    http, stdio = (
        json.loads(reader.block(key))["mcpServers"]["askrelay"] for key in ('"type"', '"command"')
    )
    stdio["env"]["PATH"] = reader.env["PATH"]
    for server in (http["url"], mcp.StdioServerParameters(**stdio, cwd=reader.folder)):
        assert anyio.run(verdict, server) == "The Potting Shed"

    monkeypatch.setattr(sandbox, "votes", 0)
    assert '"status":"open"' in reader.python("agents", then=OPENAI_AGENT).replace(" ", "")


def test_ask_from_langgraph(reader, relay, sandbox, monkeypatch):
    assert reader.quotes("interrupt", "langgraph_defer.py")
    monkeypatch.setattr(sandbox, "votes", 0)
    graph = reader.start("langgraph_defer.py")
    graph.wait_until(lambda: graph.logged("Waiting for 3"))
    asks = [relay.opened(ask["id"]) for ask in newest(relay, 3)]
    first, *others = sorted(asks, key=lambda ask: "parcel" not in ask["prompt"])
    sandbox.vote(first, 1, 1, 1)
    graph.wait_until(lambda: graph.logged("Waiting for 2"))
    graph.kill()
    for ask in others:
        sandbox.vote(ask, 0, 0, 0)
    assert reader.run("langgraph_defer.py").splitlines() == [
        "Waiting for 2",
        "Waiting for 1",
        "Your parcel is on its way: No",
        "Last chance!: Yes",
        "A gift is waiting for you: Yes",
    ]
    assert [ask["id"] for ask in newest(relay, 3)] == [ask["id"] for ask in asks]


def test_ask_for_suggestions(reader, relay):
    require("jq")
    printed = reader.shell(reader.block("askrelay ask") + reader.block("askrelay runoff"))
    vote, first = newest(relay, 2)
    assert vote["runoff_of"] == first["id"]
    assert {*vote["options"]} == {"Add to list", *(each["answer"] for each in first["responses"])}
    assert printed.count("Strangers wrote these answers") == 2
    assert vote["latest"]["summary"] in printed


def test_choose_how_sure(reader, relay):
    assert "The crowd chose Time to bring it back" in reader.run("askrelay ask")
    assert newest(relay)[0]["latest"]["probability"] >= 0.9


def test_never_ask_twice(reader, relay):
    for _ in range(2):
        reader.run("--reuse-within")
    second, first = newest(relay, 2)
    assert (second["reused_from"], second["question_id"]) == (first["id"], first["question_id"])
    assert "A card was declined" in reader.run("recall")


def test_learn_from_verdicts(reader, relay, sandbox, monkeypatch):
    monkeypatch.setattr(sandbox, "votes", 0)
    waiting = reader.start("--fallback")
    ask = eventually(lambda: next((it for it in newest(relay) if it["topic"]), None))
    sandbox.vote(relay.opened(ask["id"]), 1, 1, 1, 1, 1)
    eventually(lambda: "over your fallback" in waiting.log)

    reader.run("report")
    assert reader.block("You guessed").strip() in (reader.folder / "lessons.md").read_text()
    assert "It overruled your guess: Error 402" in reader.run("recall")
    assert newest(relay)[0]["id"] == ask["id"]


def test_ask_the_owner(reader, relay, owner):
    require("jq")
    (env_file := reader.folder / "relay.env").write_text(reader.block("OWNER_NOTIFY"))
    settings = Settings.model_validate(dotenv_values(env_file))
    [target] = check_targets("ASKRELAY_OWNER_NOTIFY", settings.owner_notify)
    assert settings.public_url and "Slack" in target.name

    reader.env["id"] = ask_id = reader.shell(reader.block("--ask-owner") + "printf %s $id")
    [message] = eventually(lambda: owner.received)
    link = re.search(r"http\S+", message.json["message"])[0]
    assert "refund window" in relay.http.get(link).text
    reader.run("resolve")
    first, corrected = (event["data"]["latest"] for event in relay.events(ask_id))
    assert (first["answer"], first["note"]) == ("Refund", "They have been with us for years.")
    assert corrected["answer"] == "Decline"


def test_keep_secrets_out(reader, relay):
    require("jq")
    reader.run("--metadata")
    [ask] = newest(relay)
    assert [warning["code"] for warning in ask["warnings"]] == ["MASKED"]
    public = relay.http.get(ask["answer_url"]).text
    assert "postgres://app:[removed]@db/shop" in public
    assert "made-up" not in public and "customer" not in public
    reader.env["id"] = ask["id"]
    reader.run("delete")
    assert relay.http.get(f"/v1/asks/{ask['id']}").status_code == 404


def test_ask_your_team(reader, relay):
    ann, bob, _ = re.findall(r"/join/(\w+)", reader.run("team add"))
    asking = reader.start("askrelay ask")
    asking.wait_until(lambda: asking.logged("/vote"))
    for token in (ann, bob):
        vote(relay, token, "Refund")
    assert asking.wait() == 0 and reader.block("The team chose") in asking.log

    (env_file := reader.folder / "relay.env").write_text(reader.block("TEAM_NOTIFY"))
    [target] = check_targets(*Settings.model_validate(dotenv_values(env_file)).notify["team"])
    assert "Slack" in target.name


def test_find_out_what_is_wrong(reader, relay):
    ask = relay.settled(relay.ask()["id"])
    assert re.search(r"^ok +workers", reader.run("doctor"), re.M)
    assert ask["prompt"] in reader.run("askrelay show")


def test_send_task(relay):
    command = [sys.executable, EXAMPLES / "send_task.py"]
    ask_id = subprocess.check_output(command, env=relay.env, text=True).strip()
    assert relay.settled(ask_id)["latest"]["by"] == "crowd"
    assert "recipe" not in relay.log


@pytest.mark.parametrize(
    ("example", "setting"),
    [("send_task.py", "REDIS_URL"), ("receiver.mjs", "ASKRELAY_WEBHOOK_SECRET")],
)
def test_a_missing_setting_is_named(relay, example, setting):
    command = [sys.executable if example.endswith(".py") else require("node"), EXAMPLES / example]
    env = relay.env | {setting: "", "PORT": str(free_port())}
    ran = subprocess.run(command, env=env, capture_output=True, text=True, timeout=60)
    assert ran.returncode == 1
    assert ran.stderr.startswith(f"Set {setting} ")
