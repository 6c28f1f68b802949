import json

import pytest
from ask_a_human import AskHumanClient

both = pytest.mark.parametrize("behaviour", ["observed", "documented"])


@both
def test_a_question_goes_from_open_to_closed(sandbox, behaviour):
    box = sandbox(behaviour)
    question_id = box.ask(min_responses=2)
    statuses = [box.read(question_id)["status"]]
    for _ in range(2):
        assert box.respond(question_id, selected_option=1, confidence=4).status_code == 201
        statuses.append(box.read(question_id)["status"])
    assert statuses == ["OPEN", "PARTIAL", "CLOSED"]
    assert box.read(question_id)["responses"] == [{"selected_option": 1, "confidence": 4}] * 2
    assert box.read(question_id)["closed_at"] == "2027-01-15T08:00:00+00:00"
    assert box.respond(question_id, selected_option=1).json()["error"]["code"] == "QUESTION_CLOSED"


@both
def test_the_official_client_works_against_it(sandbox, behaviour):
    box = sandbox(behaviour)
    with AskHumanClient(base_url=box.url, agent_id="official") as client:
        made = client.submit_question(prompt="Name a ferry, please.", type="text", min_responses=1)
        box.respond(made.question_id, answer="Søløven")
        read = client.get_question(made.question_id)
    assert (read.status, read.responses[0].answer) == ("CLOSED", "Søløven")


def test_it_always_says_that_it_is_the_sandbox(sandbox):
    box = sandbox()
    assert box.http.get("/sandbox").json() == {"simulated": True}
    paths = ["/agent/questions/q_none", "/agent/questions", "/agent/other"]
    replies = [box.post(), box.post(prompt=""), *map(box.http.get, paths)]
    assert [reply.status_code for reply in replies] == [201, 400, 404, 405, 404]
    assert all(reply.headers["X-Askrelay-Sandbox"] == "true" for reply in replies)


def test_a_bad_question_is_refused_by_field(sandbox):
    box = sandbox()
    for field, values in {
        "prompt": ["", "x" * 2001, None],
        "type": [None, "poll"],
        "options": [None, ["one"], list("abcdefghijk")],
        "min_responses": [0, 51, "3"],
        "timeout_seconds": [59, 86401],
    }.items():
        for value in values:
            reply = box.post(**{field: value})
            assert (reply.status_code, reply.json()["error"]["details"]["field"]) == (400, field)


def test_a_bad_body_is_refused(sandbox):
    box = sandbox()
    bodies = [b"{", b"[]", b"\xff", b"[" * 100_000, b" " * 300_000]
    statuses = [box.http.post("/agent/questions", content=body).status_code for body in bodies]
    assert statuses == [400, 400, 400, 400, 413]


def test_a_bad_response_is_refused_by_field(sandbox):
    box = sandbox()
    choice, text = box.ask(), box.ask(type="text")
    for question_id, fields, blamed in [
        (choice, {"selected_option": 3}, "selected_option"),
        (choice, {"selected_option": "1"}, "selected_option"),
        (choice, {"answer": "Swift"}, "selected_option"),
        (choice, {"selected_option": 0, "confidence": 6}, "confidence"),
        (text, {"selected_option": 0}, "answer"),
        (text, {"answer": "x" * 5001}, "answer"),
    ]:
        assert box.respond(question_id, **fields).json()["error"]["details"]["field"] == blamed
    assert box.read(choice)["responses"] == box.read(text)["responses"] == []


@pytest.mark.parametrize(
    ("behaviour", "after_expiry", "late_answer"),
    [("observed", "OPEN", 201), ("documented", "EXPIRED", 410)],
)
def test_only_a_documented_question_expires(sandbox, behaviour, after_expiry, late_answer):
    box = sandbox(behaviour)
    question_id = box.ask(timeout_seconds=60)
    box.now += 60
    assert box.read(question_id)["status"] == after_expiry
    assert box.respond(question_id, selected_option=0).status_code == late_answer


@pytest.mark.parametrize(("behaviour", "made"), [("observed", 3), ("documented", 1)])
def test_only_documented_keys_dedupe_and_for_a_day(sandbox, behaviour, made):
    box = sandbox(behaviour)
    ids = {box.ask(idempotency_key="k"), box.ask(idempotency_key="k")}
    ids.add(box.ask(headers={"X-Idempotency-Key": "k"}))
    assert len(ids) == made
    assert box.ask(idempotency_key="k", headers={"X-Agent-ID": "another"}) not in ids
    box.now += 24 * 3600
    assert box.ask(idempotency_key="k") not in ids


@pytest.mark.parametrize(
    ("behaviour", "summary"),
    [("observed", None), ("documented", {"Swift": 0, "Steady": 1, "Salty": 0})],
)
def test_only_a_documented_question_has_a_summary(sandbox, behaviour, summary):
    box = sandbox(behaviour)
    box.respond(question_id := box.ask(), selected_option=1)
    assert box.read(question_id).get("summary") == summary


@pytest.mark.parametrize(
    ("behaviour", "statuses"), [("observed", [201, 201, 201, 500]), ("documented", [400] * 4)]
)
def test_the_observed_service_checks_less(sandbox, behaviour, statuses):
    box = sandbox(behaviour)
    odd = [{"prompt": "Hm?"}, {"audience": ["sailors"]}, {"options": [1, None]}, {"prompt": 12}]
    assert [box.post(**fields).status_code for fields in odd] == statuses


def test_the_observed_service_echoes_odd_answers_in_any_order(sandbox):
    box = sandbox()
    box.respond(choice := box.ask(), selected_option=True, confidence=True)
    assert box.read(choice)["responses"][0]["selected_option"] is True

    text, sent = box.ask(type="text", min_responses=9), ["a\0b", " ", "<i>", "⛴", "e", "f"]
    for answer in sent:
        box.respond(text, answer=answer)
    echoed = [response["answer"] for response in box.read(text)["responses"]]
    assert echoed != sent
    assert sorted(echoed) == sorted(sent)


def test_a_lone_surrogate_breaks_neither_a_read_nor_the_page(sandbox):
    box = sandbox()
    body = json.dumps({"prompt": "Which?", "type": "multiple_choice", "options": ["\ud800", "b"]})
    question_id = box.http.post("/agent/questions", content=body).json()["question_id"]
    assert box.read(question_id)["options"] == ["\ud800", "b"]
    assert question_id in box.http.get("/").text


def test_documented_limits_hold_for_each_agent(sandbox):
    box = sandbox("documented")
    first, *_ = [box.ask(timeout_seconds=86400) for _ in range(60)]
    box.now += 600
    refused = box.post()
    assert (refused.status_code, refused.headers["Retry-After"]) == (429, "3000")
    assert refused.headers["X-RateLimit-Reset"] == str(int(box.now) + 3000)
    assert box.post(headers={"X-Agent-ID": "another"}).status_code == 201

    box.now += 3000
    assert [box.post().status_code for _ in range(41)] == [201] * 40 + [403]
    reads = [box.http.get(f"/agent/questions/{first}").status_code for _ in range(601)]
    assert reads == [200] * 600 + [429]


def test_observed_limits_are_not_enforced(sandbox):
    box = sandbox()
    assert len({box.ask() for _ in range(101)}) == 101
