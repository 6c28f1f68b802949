"""The client against things that are not a working relay."""

import asyncio
import json
import threading
import time

import httpx
import pytest
from pydantic import ValidationError

import askrelay
from askrelay import AsyncClient, Client, LocalFallback, verify_webhook
from tests.callers.asks import a_verdict, an_ask, signed
from tests.harness import SECRET, Drip, Drop, Hold, Reply, free_port

NO_EVENTS = Reply(200, {"events": [], "next_cursor": "7", "added_later": True})
BUSY = Reply.error(429, "TOO_MANY", headers={"Retry-After": "600"})
QUEUED = an_ask().model_dump(mode="json")
OTHER_SECRET = "whsec_" + "QUJD" * 8


@pytest.fixture
def nowhere():
    return f"127.0.0.1:{free_port()}"


def test_passing_faults_are_retried(receiver):
    receiver.reply(Drop(), Reply(502, "<html>"), NO_EVENTS)
    assert Client(receiver.url).events().next_cursor == "7"


def test_retry_after_is_obeyed_or_else_reported(receiver):
    def busy(seconds):
        return Reply.error(429, "TOO_MANY", headers={"Retry-After": seconds})

    receiver.reply(busy(1), busy(3600))
    began = time.monotonic()
    with pytest.raises(askrelay.TooMany):
        Client(receiver.url).events()
    assert len(receiver.received) == 2
    assert time.monotonic() - began >= 1


@pytest.mark.parametrize("reply", [Reply(200, "<html>"), Reply(404, "<html>"), Reply(302)])
def test_another_programs_reply_is_named_as_such(receiver, reply):
    receiver.reply(reply)
    with pytest.raises(askrelay.AskRelayError, match="as a relay does") as error:
        Client(receiver.url).get("ask_1")
    assert error.type is askrelay.AskRelayError


def test_an_absent_relay_is_named_without_its_password(nowhere):
    with pytest.raises(askrelay.Unavailable, match=nowhere) as error:
        Client(f"http://me:hunter2@{nowhere}", retry_for=0).ask("Anyone there?")
    assert "hunter2" not in str(error.value)


def test_bad_asks_are_refused_before_anything_is_sent(receiver):
    client = Client(receiver.url)
    with pytest.raises(askrelay.InvalidRequest, match="fallbak: is not a known field"):
        client.ask("Which?", fallbak="A")
    with pytest.raises(askrelay.InvalidRequest, match="options"):
        client.ask("Which?", "AB")
    with pytest.raises(askrelay.InvalidRequest, match=r"asks\[1500\].prompt: must not be blank"):
        client.ask_many([{"prompt": "Fine?"}] * 1500 + [{"prompt": " "}])
    with pytest.raises(askrelay.InvalidRequest):
        client.get("")
    for search in ("\udcff", "long" * 20_000):
        with pytest.raises(askrelay.InvalidRequest, match="cannot be sent"):
            next(client.list(search=search))
    assert client.ask_many([]) == receiver.received == []


def test_the_url_and_the_key_come_from_the_environment(receiver, monkeypatch):
    monkeypatch.setenv("ASKRELAY_URL", f"{receiver.url}/behind/a/proxy")
    monkeypatch.setenv("ASKRELAY_API_KEY", "key-1\n")
    receiver.reply(NO_EVENTS)
    Client().events()
    [request] = receiver.received
    assert request.path.endswith("/behind/a/proxy/v1/events")
    assert request.headers["Authorization"] == "Bearer key-1"


@pytest.mark.parametrize("kind", [Client, AsyncClient])
@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("ASKRELAY_URL", "localhost:8750"),
        ("ASKRELAY_URL", "http://relay..example"),
        ("ASKRELAY_URL", "http://my relay"),
        ("ASKRELAY_URL", "http://relay.example/?key=hunter2"),
        ("ASKRELAY_URL", "http://me:hunter2@relay.example"),
        ("ASKRELAY_API_KEY", "hunter2 hunter2"),
        ("HTTPS_PROXY", "ftp://me:hunter2@proxy.example"),
        ("HTTPS_PROXY", "http://me:hunter2"),
        ("NO_PROXY", "[::1"),
        ("SSL_CERT_FILE", "/no/such/file.pem"),
        ("SSL_CERT_FILE", __file__),
    ],
)
def test_a_setting_that_cannot_be_honoured_is_one_line(kind, name, value, monkeypatch):
    settings = {"ASKRELAY_URL": "https://relay.example", "ASKRELAY_API_KEY": "key", name: value}
    monkeypatch.setattr("os.environ", settings)
    with pytest.raises(askrelay.InvalidRequest, match=name) as error:
        kind()
    assert "\n" not in str(error.value)
    assert "hunter2" not in str(error.value)


def decide_blocking(url, **arguments):
    with Client(url, timeout=3600, retry_for=3600) as client:
        return client.decide("Which?", ["A", "B"], **arguments)


def decide_async(url, **arguments):
    async def decide():
        async with AsyncClient(url, timeout=3600, retry_for=3600) as client:
            return await client.decide("Which?", ["A", "B"], **arguments)

    return asyncio.run(decide())


@pytest.mark.parametrize("decide", [decide_blocking, decide_async])
@pytest.mark.parametrize("fault", [None, Hold(), Drip(), Reply(404, "<html>"), BUSY])
def test_the_fallback_comes_back_from_a_relay_that_would_never_answer(
    decide, fault, receiver, nowhere, caplog
):
    receiver.reply(fault, forever=True)
    url = receiver.url if fault else f"http://{nowhere}"
    result = decide(url, within=1, fallback="B", on_error="fallback")
    assert isinstance(result, LocalFallback)
    assert (result.answer, result.selected_option, result.source) == ("B", 1, "fallback")
    assert result.ask_id is None
    assert f"no verdict from the relay: {result.error.message}" in caplog.text


def test_the_fallback_names_an_ask_that_was_stored_before_the_relay_hung():
    def relay(request):
        if request.method == "GET":
            over.wait()
        return httpx.Response(202, json=QUEUED)

    over = threading.Event()
    client = Client(transport=httpx.MockTransport(relay))
    result = client.decide("Which?", within=2, fallback="Mine", on_error="fallback")
    over.set()
    assert (result.answer, result.ask_id) == ("Mine", QUEUED["id"])


def test_the_fallback_gives_way_to_votes_that_are_about_to_be_counted(monkeypatch):
    monkeypatch.setattr("askrelay.operations.VERDICT_GRACE", 120)
    monkeypatch.setattr("askrelay.operations.SETTLES_WITHIN", 240)
    monkeypatch.setattr("askrelay.operations.LAST_REPLY", 180)  # so the first wait is one read
    voted = an_ask(status="open", responses=[{"answer": "Theirs"}] * 2)
    settled = an_ask(status="expired", latest=a_verdict(answer="Theirs", by="crowd"))
    asks = iter([QUEUED, voted.model_dump(mode="json"), settled.model_dump(mode="json")])
    client = Client(transport=httpx.MockTransport(lambda _: httpx.Response(200, json=next(asks))))
    result = client.decide("Which?", within=30, fallback="Mine", on_error="fallback")
    assert (result.answer, result.source) == ("Theirs", "crowd")


@pytest.mark.parametrize(
    ("reply", "given", "error"),
    [
        (Reply.error(401, "UNAUTHORIZED"), {}, askrelay.Unauthorized),
        (Reply.error(409, "IDEMPOTENCY_CONFLICT"), {}, askrelay.Conflict),
        (Reply.error(422, "VALIDATION_ERROR"), {}, askrelay.InvalidRequest),
        (None, {"fallback": "C"}, askrelay.InvalidRequest),
        (None, {"fallback": None}, askrelay.InvalidRequest),
        (None, {"within": None}, askrelay.InvalidRequest),
        (None, {"on_error": "ignore"}, askrelay.InvalidRequest),
    ],
)
def test_the_fallback_does_not_hide_the_callers_mistake(receiver, reply, given, error):
    receiver.reply(reply)
    with pytest.raises(error):
        decide_blocking(
            receiver.url, **{"within": 60, "fallback": "A", "on_error": "fallback"} | given
        )


@pytest.mark.filterwarnings("error::UserWarning")
def test_values_from_a_newer_relay_are_kept_but_the_models_stay_strict(receiver):
    paused = QUEUED | {"status": "paused", "type": "ranking", "audience": ["legal"]}
    latest = a_verdict().model_dump() | {"by": "panel", "strength": "overwhelming"}
    done = paused | {"status": "archived", "stop": "never", "min_strength": "any", "latest": latest}
    event = {"id": "evt_1", "type": "x", "timestamp": done["created_at"], "sequence": 1}
    delivery = {"status": "parked", "attempts": [], "next_attempt_at": None}
    events = {"events": [event | {"data": done, "delivery": delivery}]}
    receiver.reply(Reply(200, paused), Reply(200, done), Reply(200, events))
    client = Client(receiver.url)
    assert client.wait("ask_1").model_dump(mode="json") == done
    assert client.events_of("ask_1")[0].delivery.status == "parked"
    body = json.dumps(event | {"data": done})
    assert verify_webhook(body, signed(body), SECRET).data.latest.by == "panel"
    with pytest.raises(ValidationError):
        askrelay.Ask.model_validate(paused)
    assert "queued" in askrelay.Ask.model_json_schema()["properties"]["status"]["enum"]


def test_a_client_that_is_upgraded_first_reads_its_relays_verdict(receiver):
    owners = {"strength": "split", "owner": {"note": "Safer."}}
    latest = a_verdict(answer="B", by="owner").model_dump(
        exclude={"strength", "overruled", "note", "revision"}
    )
    sent = {"latest": latest, "result": {"strength": "weak"}, "revised_result": owners}
    receiver.reply(Reply(200, QUEUED | sent | {"fallback": "A"}))
    now = Client(receiver.url).get("ask_1").latest
    assert (now.answer, now.overruled, now.note, now.revision) == ("B", True, "Safer.", 1)


def test_a_short_page_is_not_the_last(receiver):
    event = {"id": "evt_1", "type": "x", "timestamp": QUEUED["created_at"], "sequence": 1}
    event |= {"data": QUEUED, "delivery": None}
    pages = [{"asks": [QUEUED], "events": [event], "next_cursor": at} for at in ("7", None)]
    receiver.reply(*[Reply(200, page) for page in pages * 2])
    client = Client(receiver.url)
    assert len(list(client.list())) == len(client.events_of("ask_1")) == 2


def test_a_wait_that_finds_no_room_still_returns_the_ask(receiver):
    receiver.fault = lambda request: BUSY if "wait=" in request.path else Reply(200, QUEUED)
    assert Client(receiver.url).wait(an_ask(), timeout=0.2).status == "queued"
    assert len(receiver.received) == 2


def test_callback_headers_are_sent_and_never_shown(receiver, caplog):
    caplog.set_level("DEBUG")
    given = {"callback_url": receiver.url, "callback_headers": {"Authorization": "hunter2"}}
    receiver.reply(Reply(500), Reply(202, QUEUED))
    client = Client(receiver.url)
    client.ask("Which?", **given)
    assert receiver.received[1].json["callback_headers"] == given["callback_headers"]
    with pytest.raises(askrelay.InvalidRequest) as error:
        client.ask("Which?", callback_url=receiver.url, callback_headers={"Host": "hunter2"})
    request = askrelay.AskRequest(prompt="Which?", **given)
    assert "hunter2" not in f"{request} {request!r} {error.value!r} {caplog.text}"


@pytest.mark.parametrize(
    ("secret", "age", "body", "reason"),
    [
        (OTHER_SECRET, 0, "{}", "No matching signature"),
        (SECRET, 0, "{ }", "No matching signature"),
        (SECRET, 600, "{}", "too old"),
        (SECRET, 0, "{}", "not an askrelay event"),
    ],
)
def test_a_bad_webhook_is_refused_with_the_reason(secret, age, body, reason):
    with pytest.raises(askrelay.InvalidWebhook, match=reason):
        verify_webhook(body, signed("{}", secret, age), SECRET)


def test_an_empty_secret_is_not_mistaken_for_a_bad_request():
    with pytest.raises(askrelay.AskRelayError, match="secret") as error:
        verify_webhook(b"{}", {}, "")
    assert error.type is not askrelay.InvalidWebhook


def test_a_lost_reply_does_not_make_a_delete_or_a_resolve_look_failed(receiver):
    statuses, gone = iter([504, 404, 404]), Reply.error(404, "NOT_FOUND").body
    wire = httpx.MockTransport(lambda _: httpx.Response(next(statuses), json=gone))
    client = Client(transport=wire)
    client.delete("ask_1")
    with pytest.raises(askrelay.NotFound):
        client.delete("ask_1")

    settled = an_ask(status="completed", latest=a_verdict(answer="Yes", by="owner"))
    lost = Drop(), Reply.error(409, "ALREADY_SETTLED"), Reply(200, settled.model_dump(mode="json"))
    receiver.reply(*lost, *lost)
    client = Client(receiver.url)
    assert client.resolve("ask_1", "yes") == settled
    with pytest.raises(askrelay.Conflict):
        client.resolve("ask_1", "No")
