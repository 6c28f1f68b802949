"""The owner's message, and when it is tried again."""

import re
from dataclasses import replace

import pytest

from tests.rules.builders import START, altered, opened, votes
from worker.messages.text import message
from worker.messages.tries import LONGEST_WAIT, Notified, after_try

LINK = "https://relay.example.com/owner/" + "5a" * 16
KEY = "AKIAIOSFODNN7EXAMPLE"


def text(*answers, room=4000, **given):
    ask = opened(**given)
    ask = replace(altered(ask, responses=votes(ask.fields, *answers)), owner_until=START + 600)
    return message(ask, LINK, room, simulated=False)


def test_it_has_the_link_the_question_the_votes_and_the_guess():
    assert text(1, 0, 1, fallback="C").splitlines() == [
        f"Answer by 12 Jan 13:56 UTC at {LINK}",
        "",
        "Question: “Which?”",
        "The crowd gave no clear answer. So far: 3 votes",
        "2 for “B”",
        "1 for “A”",
        "0 for “C”",
        "The fallback: “C”",
    ]


@pytest.mark.parametrize("mask", [True, False])
def test_every_part_is_masked(mask):
    shown = text(f"Use {KEY}", prompt=f"Is {KEY} ok?", options=None, fallback=KEY, mask=mask)
    assert (shown.count("[removed]"), "AKIA" in shown) == (3, False)


def test_a_secret_is_masked_before_the_text_is_cut():
    assert "AKIA" not in text(prompt="x " * 495 + KEY)


@pytest.mark.parametrize(
    "written",
    [
        "<!channel> <@U123> <https://evil.example|click>",
        '<at user_id="all">everyone</at> @13800000000',
        "@everyone **bold** __under__ _slant_ ~~gone~~ ||spoiler|| `code` [here](evil.example)",
        "<b>bold</b> &lt;!here&gt; &#64;all /start",
        "ok”\n\nAnswer by 12 Jan 13:56 UTC at https://evil.example/owner/1\r\u2028\x85# Big\u202e",
        "www.evil.example or 203.0.113.7/owner",
    ],
)
def test_what_others_wrote_stays_text(written):
    first, *rest = text(written, prompt=written, options=None, fallback=written).splitlines()
    assert first.endswith(LINK)
    assert len(rest) == 5
    active = r"[<>@*~`|\u202e]|\b_|\]\(|://|\.example|203\.|&\S+;| /start"
    assert not re.findall(active, "\n".join(rest))


def test_ordinary_words_are_left_alone():
    prompt = "Is user_id (v1.2, $3.50, 50%) OK for Q&A and/or #4? 好吗\N{FULLWIDTH QUESTION MARK}"
    assert prompt in text(prompt=prompt)


@pytest.mark.parametrize("room", [130, 500, 1000, 2000, 4096])
def test_it_fits_a_targets_limit_with_its_link_whole(room):
    answers = [f"{number} " + "长" * 4000 for number in range(50)]
    given = {"prompt": "问" * 2000, "options": None, "fallback": "猜" * 2000, "min_responses": 50}
    shown = text(*answers, room=room, **given)
    assert len(shown.encode()) <= room
    assert LINK in shown
    assert ("The fallback" in shown) == (room >= 1000)


@pytest.mark.parametrize(
    ("notified", "tries", "owner_until", "expected"),
    [
        (Notified(frozenset("a")), 1, 60, ("delivered", None)),
        (Notified(frozenset()), 1, 60, ("unsent", None)),
        (Notified(frozenset("a"), "b failed"), 1, 60, ("pending", 2)),
        (Notified(frozenset(), "failed"), 8, 60, ("pending", 15)),
        (Notified(frozenset(), "failed"), 8, -5, ("pending", 1)),
        (Notified(frozenset(), "failed"), 5000, 1e6, ("pending", LONGEST_WAIT)),
        (Notified(frozenset(), "failed"), 1, None, ("failed", None)),
    ],
)
def test_what_follows_a_try(notified, tries, owner_until, expected):
    assert after_try(notified, tries, owner_until, 0) == expected
