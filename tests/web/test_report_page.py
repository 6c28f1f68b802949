"""The report's page, and recall with its default setting."""

import re

from tests.web.console_helpers import posted, read, text


def decided(api, option, headers=None, **fields):
    ask_id = posted(api, headers, options=["Plain", "Warm"], min_responses=3, **fields)
    read(api, ask_id, *[option] * 3)
    return ask_id


def test_a_topics_bar_is_of_the_fallbacks_that_people_judged_and_the_worst_is_first(api):
    for option in (0, 1):
        decided(api, option, topic="half", fallback="Plain")
    for fallback in ("Plain", None):
        decided(api, 1, topic="always", fallback=fallback)
    page = api.get("/report").text
    assert re.findall(r"<bdi>(\w+)</bdi></a></b>", page) == ["always", "half"]
    overruled = re.findall(r'"colour-1" height="100%" width="([\d.]+)%"', page)
    assert overruled == ["66.7", "100.0", "50.0"]


def test_a_lesson_gives_the_question_after_its_context_the_leader_and_the_note(api):
    prompt = "We sell furniture. " * 60 + "What do we call the sofa?"
    ask_id = posted(api, prompt=prompt, fallback="Sofa", min_responses=3)
    read(api, ask_id, "Cloud", "Cloud", "Nest")
    api.post(f"/v1/asks/{ask_id}/correct", json={"answer": "Oslo", "note": "Cloud is taken"})
    shown = text(api.get("/report"))
    for part in ("What do we call the sofa?", "Most votes went to “Cloud”", "Cloud is taken"):
        assert part in shown


def test_recall_is_not_shared_by_default(api):
    ann, bob = api.key("ann"), api.key("bob", admin=True)
    decided(api, 0, ann, prompt="Giraffe poster?")
    replies = [api.get("/v1/recall?q=giraffe", headers=key).json()["asks"] for key in (ann, bob)]
    assert list(map(len, replies)) == [1, 0]
