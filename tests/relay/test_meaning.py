"""ASKRELAY_RECALL_MODEL on a running relay: with a model, without one, and without the extra."""

import json
import subprocess
import sys

import pytest

from tests.harness import Relay, Reply, eventually
from tests.harness.model import model_folder
from tests.store.test_meaning import CARD, REWORDED

WITHOUT_THE_EXTRA = """
import sys
sys.modules.update(dict.fromkeys(["fastembed", "huggingface_hub", "numpy", "onnxruntime"]))
from worker.cli.main import main
main()
"""


def answered(relay, service):
    service.answer(CARD, 0, 0, 0)
    return relay.settled(relay.ask(prompt=CARD, options=["Yes", "No"], min_responses=3)["id"])["id"]


def recalled(relay, query):
    return [ask["id"] for ask in relay.http.get("/v1/recall", params={"q": query}).json()["asks"]]


def doctors_finding(relay):
    checks = json.loads(relay.run("doctor", "--json").stdout)["checks"]
    return next(each for each in checks if each["check"] == "recall")


@pytest.mark.slow
def test_the_extra_is_needed_only_with_the_setting_which_indexes_the_history(service):
    with Relay(service) as relay:
        relay.stop()
        whole = relay.server.command[:]
        relay.server.command[:1] = [sys.executable, "-c", WITHOUT_THE_EXTRA]
        relay.start()
        card = answered(relay, service)
        assert (recalled(relay, "declined card"), recalled(relay, REWORDED)) == ([card], [])
        relay.stop()

        relay.env["ASKRELAY_RECALL_MODEL"] = str(model_folder())
        given = {"env": relay.env, "cwd": relay.folder, "capture_output": True, "text": True}
        refused = subprocess.run(relay.server.command, timeout=60, **given)
        [line] = refused.stderr.splitlines()
        assert refused.returncode == 1 and "askrelay[meaning]" in line

        relay.server.command[:] = whole
        relay.start()
        eventually(lambda: recalled(relay, REWORDED) == [card])
        assert doctors_finding(relay)["status"] == "ok"
        assert relay.stop() == [0]


def test_a_model_that_cannot_be_fetched_stops_nothing_and_is_reported(service, receiver):
    receiver.reply(Reply(404), forever=True)
    with Relay(service, ASKRELAY_RECALL_MODEL="no/such-model", HF_ENDPOINT=receiver.url) as relay:
        card = answered(relay, service)
        assert recalled(relay, "declined card") == [card]
        eventually(lambda: "Recall goes by words" in relay.log)
        for said in (relay.log, relay.http.get("/").text, doctors_finding(relay)["message"]):
            assert "Recall goes by words" in said and "tokenizer.json" in said
        assert relay.stop() == [0]
