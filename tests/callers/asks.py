"""What a relay would send, made without one."""

from datetime import UTC, datetime, timedelta

from standardwebhooks import Webhook

from askrelay import Ask, AskRequest, Latest
from tests.harness import SECRET


def an_ask(**given):
    nulls = dict.fromkeys(name for name, field in Ask.model_fields.items() if field.is_required())
    fields = dict(AskRequest(prompt="Which?", options=given.get("options")))
    queued = {"id": "ask_1", "status": "queued", "responses": [], "watching": False}
    rest = {"simulated": False, "uncertain_submits": 0, "created_at": "2026-01-01T00:00:00Z"}
    return Ask(**nulls | fields | {"voters": "crowd"} | queued | rest | given)


def a_verdict(**given):
    empty = {"by": "none", "strength": "insufficient", "tally": [], "summary": "It ended."}
    unrevised = {"overruled": False, "revision": 0}
    return Latest(**dict.fromkeys(Latest.model_fields) | empty | unrevised | given)


def signed(body, secret=SECRET, age=0):
    sent = datetime.now(UTC) - timedelta(seconds=age)
    return {
        "webhook-id": "evt_1",
        "webhook-timestamp": str(int(sent.timestamp())),
        "webhook-signature": f"v1,b2xk {Webhook(secret).sign('evt_1', sent, body)}",
    }
