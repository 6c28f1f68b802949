"""Behind a proxy: paths, prefixes, and which requests count as local."""

import pytest
from sqlalchemy import select

from worker.db.tables import asks


@pytest.mark.parametrize("prefix", ["/tools/relay", "/asks"])
def test_routes_answer_with_or_without_the_prefix_and_never_redirect(serve, prefix):
    api = serve(ASKRELAY_PUBLIC_URL=f"https://example.com{prefix}/")
    ask_id = api.ask()
    for path in ("/", "/v1/asks", "/v1/asks/", f"/asks/{ask_id}", "/static/base.css", "/healthz/"):
        assert [api.get(each).status_code for each in (path, prefix + path)] == [200, 200], path
    assert api.get(f"{prefix}healthz").status_code == 404
    assert api.put(f"{prefix}/v1/events").status_code == 405
    assert api.get("/openapi.json").json()["servers"] == [{"url": prefix}]
    receipt = api.post(f"{prefix}/agent/questions/", json={"prompt": "Which?"}).json()
    assert receipt["poll_url"] == f"{prefix}/agent/questions/{receipt['question_id']}"
    assert api.post(f"{prefix}/agent/questions", json={}).status_code == 400


@pytest.mark.parametrize(
    ("path", "body"),
    [
        ("/v1/asks", {"prompt": "Which?"}),
        ("/v1/asks/batch", {"asks": [{"prompt": "Which?"}]}),
        ("/agent/questions", {"prompt": "Which?"}),
    ],
)
def test_a_key_does_not_make_a_proxied_request_local(api, path, body):
    key = api.key("agent")
    for proxied in ({}, {"X-Forwarded-For": "203.0.113.9"}, {"Host": "example.com"}):
        api.post(path, json=body, headers=key | proxied).raise_for_status()
    with api.db.read() as connection:
        local = connection.scalars(select(asks.c.local).order_by(asks.c.number)).all()
    assert local == [True, False, False]
