"""Keys, the keyless rule, and what must not leak."""

import json

import httpx
import pytest
from standardwebhooks import WebhookVerificationError

from tests.harness import AGENT_ID, SECRET, Relay, Reply

GUARDED = ["/v1/asks", "/v1/events", "/agent/questions/x", "/metrics", "/openapi.json", "/mcp"]


def keys(relay, *args):
    done = relay.run("keys", *args, "--json")
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


class Holder:
    def __init__(self, relay, *create):
        self.relay = relay
        self.key, self.secret = keys(relay, "create", *create).values()

    def __call__(self, method, path, **options):
        headers = {"Authorization": f"Bearer {self.key}"}
        return self.relay.http.request(method, path, headers=headers, **options)

    def ended(self, **fields):
        ask = self("POST", "/v1/asks", json={"prompt": "Name?", **fields}).json()
        return self("POST", f"/v1/asks/{ask['id']}/cancel").json()["id"]


@pytest.fixture(scope="module")
def shared(service):
    with Relay(service, ASKRELAY_WEBHOOK_RETRY_SCHEDULE=0) as relay:
        relay.red = Holder(relay, "red", "--agent-id", "agent-of-red")
        relay.blue = Holder(relay, "blue")
        relay.admin = Holder(relay, "ops", "--admin")
        yield relay


@pytest.mark.parametrize(
    "headers",
    [
        {"X-Forwarded-For": "127.0.0.1"},
        {"Forwarded": "for=127.0.0.1"},
        {"X-Real-IP": "127.0.0.1"},
        {"Host": "rebound.example"},
        {"Host": "127.0.0.1.rebound.example"},
        {"Origin": "https://other.example"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
    ],
)
def test_keyless_is_only_for_direct_local_requests(relay, headers):
    assert {relay.http.get(path, headers=headers).status_code for path in GUARDED} == {403}
    assert relay.http.get("/readyz", headers=headers).status_code == 200


def test_keyless_admits_our_own_names_but_not_a_wrong_key(relay):
    for host in ("localhost:8750", "[::1]:8750", "127.0.0.1"):
        headers = {"Host": host, "Origin": f"http://{host}"}
        assert relay.http.get("/v1/asks", headers=headers).status_code == 200
    assert relay.http.get("/v1/asks", headers={"Authorization": "Bearer x"}).status_code == 401


def test_beyond_loopback_only_the_probes_answer_until_a_key_is_made(start, service):
    relay = start(Relay(service, args=["--host", "0.0.0.0"], ASKRELAY_CALLBACK_ALLOW=None))
    for path in [*GUARDED, "/", "/docs"]:
        reply = relay.http.get(path, follow_redirects=True)
        assert (reply.status_code, "askrelay keys create" in reply.text) == (401, True), path
    assert relay.http.get("/healthz").status_code == 200

    holder = Holder(relay, "first")
    local = holder("POST", "/v1/asks", json={"prompt": "Name?", "callback_url": relay.url})
    assert (local.status_code, "ASKRELAY_CALLBACK_ALLOW" in local.text) == (422, True)


def test_revoking_is_immediate_and_never_reopens_keyless_access(start, service):
    relay = start(Relay(service))
    holder = Holder(relay, "only")
    assert holder("GET", "/v1/asks").status_code == 200
    keys(relay, "revoke", "only")
    assert holder("GET", "/v1/asks").status_code == 401
    assert {relay.http.get(path).status_code for path in GUARDED} == {401}


def test_a_caller_sees_and_acts_on_only_its_own(shared, receiver):
    red, blue, admin = shared.red, shared.blue, shared.admin
    receiver.reply(410)
    ask_id = red.ended(idempotency_key="same", callback_url=receiver.url)
    assert blue.ended(idempotency_key="same") != ask_id
    event_id = receiver.event(ask_id, secret=red.secret)["id"]
    for method, path in [
        ("GET", f"/v1/asks/{ask_id}"),
        ("GET", f"/v1/asks/{ask_id}/events"),
        ("GET", f"/agent/questions/{ask_id}"),
        ("POST", f"/v1/asks/{ask_id}/cancel"),
    ]:
        assert [who(method, path).status_code for who in (red, blue, admin)] == [200, 404, 200]
    for path in ("/v1/asks", "/v1/events"):
        assert [ask_id in who("GET", path).text for who in (red, blue, admin)] == [
            True,
            False,
            True,
        ]
    assert blue("POST", f"/v1/events/{event_id}/redeliver").status_code == 404
    everything = {"since": "2000-01-01T00:00:00Z"}
    assert blue("POST", "/v1/events/redeliver", json=everything).json() == {"redelivered": 0}


def test_the_key_chooses_the_agent_id_and_the_caller_cannot(shared, service):
    headers = {"Authorization": f"Bearer {shared.blue.key}", "X-Agent-Id": "agent-of-red"}
    shared.http.post("/agent/questions", json={"prompt": "Blue?"}, headers=headers)
    shared.http.post(
        "/agent/questions", json={"prompt": "Red?"}, headers={"X-Agent-Id": shared.red.key}
    )
    assert service.question("Blue?").agent_id == AGENT_ID
    assert service.question("Red?").agent_id == "agent-of-red"
    assert shared.http.get("/v1/asks", headers={"X-Agent-Id": shared.red.key}).status_code == 401


def test_rotation_signs_with_both_secrets_until_the_overlap_ends(shared, receiver):
    holder = Holder(shared, "rotating")
    made = keys(shared, "rotate", "rotating")
    assert holder("GET", "/v1/asks").status_code == 401
    holder.key = made["key"]
    ask_id = holder.ended(callback_url=receiver.url)
    for secret in (holder.secret, made["webhook_secret"]):
        assert receiver.event(ask_id, secret=secret)["type"] == "ask.cancelled"

    newest = keys(shared, "rotate", "rotating", "--keep-key", "--overlap-hours", 0)
    ask_id = holder.ended(callback_url=receiver.url)
    receiver.event(ask_id, secret=newest["webhook_secret"])
    for secret in (holder.secret, made["webhook_secret"], SECRET):
        with pytest.raises(WebhookVerificationError):
            receiver.events(ask_id, secret)


def test_nothing_private_reaches_logs_metrics_or_listings(shared, service, receiver):
    service.on_post(
        "Private prompt", Reply.error(500, "SERVER_ERROR", "Private prompt agent-of-red")
    )
    service.answer("Private prompt", *["Private answer"] * 5)
    receiver.reply(500)
    url = httpx.URL(receiver.url).copy_with(username="me", password="hunter2")
    ask = shared.red(
        "POST", "/v1/asks", json={"prompt": "Private prompt", "callback_url": str(url)}
    )
    shared.server.wait_until(lambda: shared.server.logged(f"{ask.json()['id']}: webhook failed"))

    shown = shared.log + shared.admin("GET", "/metrics").text + shared.run("keys", "list").stdout
    for private in (
        shared.red.key,
        shared.red.secret,
        "agent-of-red",
        AGENT_ID,
        "hunter2",
        "Private",
    ):
        assert private not in shown
    stored = b"".join(file.read_bytes() for file in (shared.folder / "data").iterdir())
    assert shared.red.key.encode() not in stored
