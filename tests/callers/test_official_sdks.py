"""The service's own SDKs, unchanged, with their base URL pointing at a relay."""

import json
import shutil
import subprocess
from pathlib import Path

import pytest
from ask_a_human import AskHumanClient, AskHumanOrchestrator, exceptions

from tests.harness import AGENT_ID, Reply, eventually, require

CHOICE = {"type": "multiple_choice", "options": ["A", "B"]}


@pytest.fixture
def sdk(relay, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with AskHumanClient(base_url=relay.url, agent_id="my-agent") as client:
        yield client


@pytest.fixture
def orchestrator(sdk):
    return AskHumanOrchestrator(sdk, poll_interval=0.05, max_backoff=0.2)


def test_a_wait_survives_the_services_errors_and_gains_a_summary(orchestrator, service, prompt):
    service.on_get(prompt, 500, 502)
    service.answer(prompt, {"selected_option": 1, "confidence": 4}, 0, 1)
    question = orchestrator.submit_and_wait(prompt, **CHOICE, min_responses=3, wait_timeout=60)
    assert (question.status, question.summary) == ("CLOSED", {"A": 1, "B": 2})
    assert (1, 4) in [(r.selected_option, r.confidence) for r in question.responses]
    assert service.question(prompt).agent_id == AGENT_ID


def test_a_repeated_key_asks_once(sdk, relay, service, prompt):
    first, again = (sdk.submit_question(prompt, "text", idempotency_key=prompt) for _ in range(2))
    assert first.question_id == again.question_id
    assert sdk.get_question(first.question_id).status == "OPEN"
    relay.opened(first.question_id)
    assert len(service.asked(prompt)) == 1


def test_an_early_consensus_is_partial_until_the_rest_arrive(sdk, relay, service, prompt):
    service.answer(prompt, 1, 1, 1)
    ask_id = sdk.submit_question(prompt, **CHOICE).question_id
    assert relay.settled(ask_id)["status"] == "consensus"
    assert sdk.get_question(ask_id).status == "PARTIAL"
    service.answer(prompt, 0, 1)
    eventually(lambda: sdk.get_question(ask_id).status == "CLOSED")


@pytest.mark.parametrize("ending", ["expired", "failed", "cancelled"])
def test_every_other_ending_reads_as_expired(sdk, relay, service, prompt, ending):
    if ending == "expired":
        service.expire_in(prompt, 0.2)
    if ending == "failed":
        service.on_post(prompt, Reply.error(400, "VALIDATION_ERROR"))
    ask_id = sdk.submit_question(prompt, "text").question_id
    if ending == "cancelled":
        relay.cancel(ask_id)
    assert relay.settled(ask_id)["status"] == ending
    assert sdk.get_question(ask_id).status == "EXPIRED"


def test_a_queued_question_is_open_and_its_expiry_moves_on(sdk, service, prompt):
    service.on_post(prompt, *[503] * 20)
    first = sdk.submit_question(prompt, "text", timeout_seconds=60)
    later = sdk.get_question(first.question_id)
    assert later.status == "OPEN" and later.expires_at > first.expires_at


def test_errors_become_the_sdks_own(sdk, prompt):
    with pytest.raises(exceptions.QuestionNotFoundError):
        sdk.get_question("q_none")
    with pytest.raises(exceptions.ValidationError):
        sdk.submit_question(prompt, "multiple_choice", options=["Same", "Same"])


@pytest.mark.slow
def test_the_npm_sdk(relay, service, prompt, tmp_path):
    node, npm = require("node"), require("npm")
    shutil.copytree(Path(__file__).with_name("npm_sdk"), tmp_path, dirs_exist_ok=True)
    quietly = ["--prefer-offline", "--ignore-scripts", "--no-audit", "--no-fund"]
    subprocess.run([npm, "install", *quietly], cwd=tmp_path, check=True)
    service.answer(prompt, 1, 0, 1)
    command = [node, "ask.mjs", relay.url, prompt]
    seen = json.loads(subprocess.check_output(command, cwd=tmp_path, env=relay.env))
    assert seen["answered"]["questionId"] == seen["first"]["questionId"]
    assert (seen["answered"]["status"], seen["answered"]["summary"]) == ("CLOSED", {"A": 1, "B": 2})
    assert seen["errors"] == ["QuestionNotFoundError", "ValidationError"]
