"""`GET /v1/events?wait=`."""

from concurrent.futures import ThreadPoolExecutor

from tests.harness import eventually


def test_a_wait_ends_with_the_callers_next_event_and_nobody_elses(api):
    ann, bob = api.key("ann"), api.key("bob")
    anns, bobs = api.ask(ann), api.ask(bob)
    with ThreadPoolExecutor() as threads:
        waiting = threads.submit(api.get, "/v1/events?wait=60&cursor=now", headers=ann)
        eventually(lambda: api.context.waiters._waiting)
        api.post(f"/v1/asks/{bobs}/cancel", headers=bob)
        assert api.get("/v1/events?wait=0.3", headers=ann).json()["events"] == []
        assert not waiting.done()
        api.post(f"/v1/asks/{anns}/cancel", headers=ann)
        page = waiting.result(30).json()
    assert [event["data"]["id"] for event in page["events"]] == [anns]
    assert api.get("/v1/events?wait=60", headers=ann).json() == page


def test_a_wait_that_runs_out_gives_the_cursor_back_and_a_long_one_is_refused(api):
    assert api.get("/v1/events?wait=0.1&cursor=7").json() == {"events": [], "next_cursor": "7"}
    assert api.get("/v1/events?wait=61").status_code == 422
