"""ASKRELAY_SHARED_RECALL, at every door that recalls."""

import json
import re

import anyio
import pytest

from askrelay import Client
from tests.callers.test_mcp import call, over_http
from tests.harness import Relay

QUESTION = "Should we refund the late piano?"
PROMPT = "We sell instruments in six countries. " * 30 + QUESTION
PRIVATE = {"metadata": {"order": "private-order"}, "idempotency_key": "private-key"}


@pytest.fixture(scope="module")
def relay(service):
    with Relay(service, ASKRELAY_SHARED_RECALL="true") as running:
        yield running


@pytest.fixture(scope="module")
def keys(relay):
    def created(*args):
        return json.loads(relay.run("keys", "create", *args, "--json").stdout)["key"]

    return {"ann": created("ann", "--admin"), "bob": created("bob")}


@pytest.fixture(scope="module")
def anns(relay, service, keys):
    service.answer(PROMPT, *[0] * 5)
    given = {"topic": "refunds", "callback_url": f"{service.url}/private-hook", **PRIVATE}
    with Client(relay.url, api_key=keys["ann"]) as ann:
        ask = ann.wait(ann.ask(PROMPT, ["Refund", "Decline"], fallback="Refund", **given))
        return ann.correct(ask, "Decline", note="Only perishable goods")


def get(relay, key, path, **params):
    return relay.http.get(path, params=params, headers={"Authorization": f"Bearer {key}"})


@pytest.mark.parametrize("query", [{"q": "late piano"}, {"topic": "refunds"}])
def test_another_callers_ask_comes_without_its_private_fields(relay, keys, anns, query):
    reply = get(relay, keys["bob"], "/v1/recall", **query)
    [ask] = reply.json()["asks"]
    assert (ask["id"], ask["from_another_caller"]) == (anns.id, True)
    assert ask["latest"]["note"] == "Only perishable goods"
    assert "private-" not in reply.text

    [own] = get(relay, keys["ann"], "/v1/recall", **query).json()["asks"]
    assert own.items() >= (PRIVATE | {"from_another_caller": False}).items()


def test_the_command_mcp_and_the_console_show_the_note_and_nothing_private(relay, keys, anns):
    async def over_mcp():
        async with over_http(relay, keys["bob"]) as agent:
            return json.dumps(await call(agent, "recall_verdicts", question="late piano"))

    csrf = re.search(r'name="csrf" value="(\w+)"', get(relay, keys["bob"], "/").text)[1]
    as_bob = {"Authorization": f"Bearer {keys['bob']}"}
    page = relay.http.post("/recall", data={"csrf": csrf, "prompt": "late piano"}, headers=as_bob)
    printed = relay.run("recall", "late piano", ASKRELAY_API_KEY=keys["bob"]).stdout
    for shown in (anyio.run(over_mcp), page.text, printed):
        assert QUESTION in shown and "Only perishable goods" in shown and "private-" not in shown
    assert f"/asks/{anns.id}" not in page.text


def test_no_other_route_opens_it(relay, keys, anns):
    for path in ("/v1/asks/{}", "/v1/asks/{}/events", "/asks/{}", "/agent/questions/{}"):
        assert get(relay, keys["ann"], path.format(anns.id)).status_code == 200, path
        assert get(relay, keys["bob"], path.format(anns.id)).status_code == 404, path
    for path in ("/v1/asks", "/v1/asks?search=piano", "/v1/events", "/v1/report", "/report", "/"):
        assert "instruments" in get(relay, keys["ann"], path).text, path
        assert "instruments" not in get(relay, keys["bob"], path).text, path
