import pytest

from askrelay import Client


@pytest.mark.parametrize("database", ["sqlite", "postgres"])
def test_short_pages_lose_nothing(serve, monkeypatch, request, database):
    api = serve(request.getfixturevalue("database_url")) if database == "postgres" else serve()
    ids = [api.ask(metadata={"notes": "優" * 4000}) for _ in range(8)]
    for ask_id in ids:
        api.post(f"/v1/asks/{ask_id}/cancel")
    monkeypatch.setattr("worker.db.pages.PAGE_BYTES", 30_000)
    monkeypatch.setattr("worker.db.pages.ROWS_AT_ONCE", 2)

    assert len(api.get("/v1/asks").json()["asks"]) == 3
    with Client(str(api.base_url), api_key="") as client:
        assert [ask.id for ask in client.list()] == ids[::-1]
        pages = [client.events()]
        while pages[-1].events:
            pages.append(client.events(pages[-1].next_cursor))
    assert [len(page.events) for page in pages] == [3, 3, 2, 0]
    assert [event.data.id for page in pages for event in page.events] == ids
