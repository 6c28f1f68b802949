"""The verdict as it stands, and every surface that shows it."""

import html
import re
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from askrelay import Ask, Event
from askrelay.cli import asking_file, exporting, terminal
from askrelay.mcp import lists, replies
from askrelay.models import TOLERANT
from askrelay.probability import probability
from tests.rules.builders import START, answered, judged, opened, read, seeded, seen
from worker.asks import lifecycle
from worker.asks.ask import STRANGERS_TEXT
from worker.web.console.rendering import _templates

NAMES = ["Plain", "Jokey", "Stern"]
TWO = {"options": NAMES[:2], "fallback": "Jokey"}


def ended(votes, ending="expired", late=(), owner=None, runoff=False, **fields):
    """The ask as callers see it. The owner answers it, or corrects it if it has settled."""
    ask = opened(**fields)
    if runoff:
        ask = replace(ask, fields=ask.fields.model_copy(update={"runoff_of": "ask_0"}))
    ask = read(ask, seen(*votes))
    if owner and not ask.settled:
        ask = answered(ask, owner, None, START + 40)
    elif ending == "cancelled":
        ask = lifecycle.cancelled(ask, START + 40)
    while not ask.settled:
        ask = judged(ask, ask.settle_by)
    if late and ask.watching:
        ask = read(ask, seen(*votes, *late))
    if owner and not ask.owner_answered:
        ask = answered(ask, owner, None, START + 9000)
    return ask.view(simulated=False)


SOON = {"decide_within_seconds": 60}


@pytest.mark.parametrize(
    ("ask", "by", "summary"),
    [
        (
            ended([0, 0, 1, 0, 0], min_probability=0.9, **TWO),
            "fallback",
            "Your fallback stands. Plain led 4-1, so we are 89% sure of that lead."
            " That is short of the 90% that you asked for.",
        ),
        (
            ended([0, 0, 1, 0, 0], min_probability=0.8, **TWO),
            "crowd",
            "The crowd chose Plain over your fallback. It led 4-1, so we are 89% sure.",
        ),
        (
            ended([0, 0, 0], min_probability=0.94, min_responses=9, **TWO),
            "fallback",
            "Your fallback stands. Plain led 3-0, so we are 93.75% sure of that lead."
            " That is short of the 94% that you asked for.",
        ),
        (
            ended([1, 1, 1], late=[0, 0], **TWO),
            "crowd",
            "The crowd chose Jokey. It led 3-2, so we are 66% sure."
            " The count includes 2 late votes.",
        ),
        (
            ended([0] * 8 + [1] * 2, owner="Plain", min_probability=0.99, min_responses=20, **TWO),
            "owner",
            "The owner chose Plain. Plain led 8-2, so we are 97% sure of that lead.",
        ),
        (
            ended([0, 0, 0], owner="Jokey", **TWO),
            "owner",
            "The owner chose Jokey. Plain led 3-0, so we are 94% sure of that lead.",
        ),
        (
            ended([], late=[0, 0, 0], **TWO, **SOON),
            "crowd",
            "The crowd chose Plain over your fallback. It led 3-0, so we are 94% sure."
            " The count includes 3 late votes.",
        ),
        (
            ended([0, 0, 1], **TWO),
            "fallback",
            "Your fallback stands. Plain led 2-1, so we are 69% sure of that lead."
            " It takes 80% to replace a fallback.",
        ),
        (
            ended(["junk"] * 2, options=None, fallback="Save"),
            "fallback",
            "Your fallback stands. A stranger's answer led 2-0."
            " A stranger's words replace a fallback only through a runoff.",
        ),
        (ended([], **TWO), "fallback", "Your fallback stands. No votes are in."),
        (ended([0, 0, 1, 1, 2]), "none", "There is no verdict. The votes were tied, 2-2-1."),
        (ended(["a", "b"], options=None), "none", "There is no verdict. The 2 answers differ."),
        (
            ended(["Don't send", "Don\u2019t send"] * 2, options=None),
            "crowd",
            "The crowd chose a stranger's answer. It led 4-0.",
        ),
        (
            ended([0], "cancelled", **TWO),
            "fallback",
            "The ask was cancelled. Your fallback stands."
            " Plain led 1-0, so we are 75% sure of that lead. That is too few votes to count.",
        ),
    ],
)
def test_the_summary(ask, by, summary):
    assert (ask.latest.by, ask.latest.summary) == (by, summary)


def test_there_is_none_until_the_ask_settles():
    assert read(opened(), seen(0)).view(simulated=False).latest is None


def test_simulated_votes_are_marked():
    ask = read(opened(), seen(0, 0, 0))
    assert ask.view(simulated=True).latest.summary.endswith("The votes are simulated.")


def test_a_client_keeps_what_a_newer_relay_sends():
    sent = ended([0, 0, 0]).model_dump(mode="json")
    sent["latest"]["by"] = "panel"
    assert Ask.model_validate(sent, context=TOLERANT).latest.by == "panel"


@st.composite
def asks(draw):
    kind = draw(st.sampled_from(["choice", "text", "runoff"]))
    options = None if kind == "text" else NAMES[: draw(st.integers(2, 3))]
    votes = st.lists(st.sampled_from(range(len(options)) if options else NAMES), max_size=7)
    rules = [{}, {"stop": "complete"}, {"stop": "decisive"}, {"min_strength": "strong"}]
    rules += [{"min_probability": sure} for sure in (0.8, 0.9, 0.95) if options]
    rules += [{"owner_role": "final", "ask_owner_seconds": 10}]
    return ended(
        draw(votes),
        draw(st.sampled_from(["expired", "expired", "cancelled"])),
        late=draw(votes),
        owner=draw(st.sampled_from([None, None, None, "Jokey", "Plain" if options else "Mine"])),
        runoff=kind == "runoff",
        options=options,
        fallback="Jokey" if kind == "runoff" else draw(st.sampled_from([None, "Jokey"])),
        min_responses=draw(st.integers(5, 9)),
        **SOON,
        **draw(st.sampled_from(rules)),
    )


def over_mcp(ask):
    event = Event(id="e", type="ask.expired", timestamp=ask.created_at, sequence=1, data=ask)
    return replies.question(ask).model_dump(), lists.news(event)["question"], lists.recalled(ask)


def in_words(ask):
    yield "\n".join(terminal.described(ask, bars=False))
    yield "\n".join(terminal._recollection(ask))
    yield asking_file._added_cells(ask)["verdict"]
    yield exporting._values(ask)["verdict"]
    yield from (reply["latest"]["summary"] for reply in over_mcp(ask))
    if ask.status != "cancelled":
        yield html.unescape(_templates.get_template("parts.html").module.summary(ask))


@seeded
@given(asks())
def test_no_surface_names_a_figure_beside_an_answer_that_it_is_not_about(ask):
    now, cast = ask.latest, [each.answer for each in ask.responses]
    counts = {name: cast.count(name) for name in ask.options or NAMES}
    most = [name for name, count in counts.items() if count == max(counts.values())]
    assert now.leader == (most[0] if len(most) == 1 else None)
    assert now.probability == (probability(list(counts.values())) if ask.options else None)
    assert now.overruled == (ask.fallback not in (None, now.answer))

    if led := re.search(r"\. ([^.]+) led (\d+)-", now.summary):
        assert int(led[2]) == counts[now.leader]
        if led[1] in ("It", "Your fallback"):
            assert now.leader == (now.answer if led[1] == "It" else ask.fallback)
        else:
            assert led[1] in (now.leader, "A stranger's answer", "Another answer")
    assert bool(led) == bool(now.leader)
    for words in in_words(ask):
        assert now.summary in words
        assert not re.search("%|strong|weak", words.replace(now.summary, ""))

    assert now.leader == now.answer or not asking_file._added_cells(ask)["probability"]


@seeded
@given(asks())
def test_a_strangers_words_are_marked_wherever_an_agent_reads_them(ask):
    if ask.options and not ask.runoff_of:
        assert STRANGERS_TEXT not in ask.warnings
        return
    theirs = ask.latest.answer != "Jokey" if ask.runoff_of else ask.latest.by == "crowd"
    assert (STRANGERS_TEXT in ask.warnings) == theirs
    for reply in over_mcp(ask):
        assert not re.search("Plain|Stern", str(reply | {"untrusted": None}))
        assert not theirs or reply["untrusted"]["answer"] == ask.latest.answer
    if ask.responses:
        assert terminal.UNTRUSTED in terminal._recollection(ask)
        assert terminal._caution(ask)
