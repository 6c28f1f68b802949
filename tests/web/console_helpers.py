"""Putting an ask into a state with no worker, and reading a page as a person would."""

import html
import re
import time
from contextlib import contextmanager
from dataclasses import replace

from sqlalchemy import select, update

from worker.asks import replies
from worker.asks.outcomes import Created, Seen
from worker.callers.keys import Caller
from worker.db import tables
from worker.history import listing
from worker.steps import transitions

ADMIN = Caller(0, "admin", admin=True)


@contextmanager
def editing(api, ask_id, now=None):
    """The ask's question, locked. Then its asks are judged as of `now`."""
    now, number = now or time.time(), listing.state(api.db, ADMIN, ask_id).question.number
    with api.db.write() as connection:
        (locked,) = transitions.lock(connection, [number], now).values()
        yield locked
        transitions.save(api.context.relay.store, connection, [locked], now)


def judge(api, ask_id, in_seconds):
    with editing(api, ask_id, time.time() + in_seconds):
        pass


def set_on_ask(api, ask_id, **columns):
    with api.db.write() as connection:
        connection.execute(update(tables.asks).where(tables.asks.c.id == ask_id), columns)


def set_on_question(api, ask_id, **fields):
    with editing(api, ask_id) as locked:
        locked.question = replace(locked.question, **fields)


def posted(api, headers=None, **fields):
    ask_id, timing = api.ask(headers, **fields), api.context.relay.timing
    with editing(api, ask_id, now := time.time()) as locked:
        locked.question = replies.after_submit(locked.question, Created("q_1", None), now, timing)
    return ask_id


def read(api, ask_id, *answers):
    """Record a read. A number selects an option, and a string is a text answer."""
    responses = [
        {"answer" if isinstance(each, str) else "selected_option": each, "confidence": 4}
        for each in answers
    ]
    seen = Seen(responses=responses, closed=False, expired=False)
    with editing(api, ask_id, now := time.time()) as locked:
        locked.question = replies.after_read(locked.question, seen, now, now)


def waiting(api, headers=None, votes=(0, 1), **fields):
    """An ask that the crowd has left to the owner, and its link."""
    usual = {"options": ["Keep", "Drop"], "fallback": "Keep", "min_responses": len(votes)}
    ask_id = posted(api, headers, ask_owner_seconds=600, **usual | fields)
    read(api, ask_id, *votes)
    return ask_id, newest_link(api)


def newest_link(api):
    sent = tables.messages.c
    tokens = select(sent.token).where(sent.recipient == "owner").order_by(sent.ask.desc())
    with api.db.read() as connection:
        return f"/owner/{connection.scalar(tokens)}"


def submit(api, action, headers=None, **fields):
    token = re.search(r'name="csrf" value="(\w+)"', api.get("/", headers=headers).text)[1]
    return api.post(action, data={"csrf": token, **fields}, headers=headers)


def text(reply, section=None):
    page = reply.text.partition("<main")[2]
    if section:
        page = re.search(rf'<(section|li|p|pre) [^>]*id="{section}".*?</\1>', page, re.DOTALL)[0]
    return " ".join(html.unescape(re.sub("<[^>]*>", "", page)).split())


def correction(page):
    """What the page's "Send as a correction" button adds to its form."""
    return {"correct": re.search(r'name="correct" value="(\d+)"', page.text)[1]}


def result_and_row(api, ask_id):
    return text(api.get(f"/asks/{ask_id}"), "result"), text(api.get("/"), f"row-{ask_id}")


def visit(page, api, path="/"):
    page.goto(str(api.base_url.join(path)))


def question(page):
    return page.get_by_label("Question", exact=True)


@contextmanager
def next_page(page):
    """Act once this page has run its scripts, and then wait until the next one has."""
    page.wait_for_load_state()
    with page.expect_event("load"):
        yield


def press(page, button):
    with next_page(page):
        page.get_by_role("button", name=button, exact=True).click()
