"""Putting an ask into a state with no worker, and reading a page as a person would."""

import html
import re
import time

from sqlalchemy import select

from worker.asks import lifecycle
from worker.asks.outcomes import Created, Seen
from worker.db import tables
from worker.steps import transitions


def move(api, ask_id, rule, now=None):
    with api.db.write() as connection:
        row = connection.execute(select(tables.asks).where(tables.asks.c.id == ask_id)).one()
        transitions.apply(api.db, connection, [(row, rule)], now or time.time())


def posted(api, headers=None, **fields):
    ask_id, timing = api.ask(headers, **fields), api.context.relay.timing
    created = Created("q_1", None)
    move(api, ask_id, lambda ask: lifecycle.after_submit(ask, created, time.time(), timing))
    return ask_id


def read(api, ask_id, *answers):
    """Record a read. A number selects an option, and a string is a text answer."""
    responses = [
        {"answer" if isinstance(each, str) else "selected_option": each, "confidence": 4}
        for each in answers
    ]
    seen = Seen(responses=responses, closed=False, expired=False)
    now, timing = time.time(), api.context.relay.timing
    move(api, ask_id, lambda ask: lifecycle.after_read(ask, seen, now, now, timing), now)


def submit(api, action, headers=None, **fields):
    token = re.search(r'name="csrf" value="(\w+)"', api.get("/", headers=headers).text)[1]
    return api.post(action, data={"csrf": token, **fields}, headers=headers)


def text(reply, section=None):
    page = reply.text.partition("<main")[2]
    if section:
        page = re.search(rf'<(section|li) [^>]*id="{section}".*?</\1>', page, re.DOTALL)[0]
    return " ".join(html.unescape(re.sub("<[^>]*>", "", page)).split())


def result_and_row(api, ask_id):
    return text(api.get(f"/asks/{ask_id}"), "result"), text(api.get("/"), f"row-{ask_id}")
