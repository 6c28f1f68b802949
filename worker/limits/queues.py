"""What the limits and the window allow each agent id's line just now.

All agent ids are looked at in the same few statements. Only one that has an ask to post costs more.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from sqlalchemy import Connection

from askrelay.models import Wait
from worker.db.database import Database
from worker.limits import agents, line, places, window
from worker.limits.agents import Agent
from worker.limits.allowance import Limits, Usage, submit_room
from worker.limits.order import Ticket, urgency
from worker.limits.window import Post, Window

CANDIDATES = 100
"""How far down each part of the line the window looks for an ask that may pass the others."""


@dataclass(frozen=True)
class Queue:
    agent: Agent
    usage: Usage
    window: Window | None
    firsts: Sequence[Ticket]
    """The asks that stand for the whole line: see `line.firsts`."""
    room: int
    wait: Wait
    """What an ask beyond `room` is waiting for."""
    posts: Sequence[Post]
    """The asks that may be posted now, in order."""


def waiting(db: Database, limits: Limits, now: float) -> list[Queue]:
    """The lines that have an ask that is due."""
    with db.read() as connection:
        return survey(connection, agents.with_work(connection, "submit", now), limits, now)


def survey(
    connection: Connection, whose: Sequence[Agent], limits: Limits, now: float
) -> list[Queue]:
    if not (numbers := [agent.number for agent in whose]):
        return []
    usages = agents.usages(connection, numbers, limits, now)
    uses, firsts = {}, {}
    if limits.max_undecided:
        uses = places.window_uses(connection, numbers, limits, now)
        firsts = line.firsts(connection, numbers, now)

    def queue(agent: Agent) -> Queue:
        usage, first = usages[agent.number], firsts.get(agent.number, [])
        its_window = uses[agent.number].window if uses else None
        room, wait = submit_room(agent.allowance, usage, limits, now)
        posts = _posts(connection, agent, its_window, first, room, now) if room else []
        return Queue(agent, usage, its_window, first, room, wait, posts)

    return [queue(agent) for agent in whose]


def _posts(
    connection: Connection,
    agent: Agent,
    its_window: Window | None,
    firsts: Sequence[Ticket],
    room: int,
    now: float,
) -> list[Post]:
    if agent.allowance.probing:
        # Probes go round the backlog, so that an outage does not use up any one ask's tries.
        return [Post(ask) for ask in line.least_tried(connection, agent.number, room, now)]
    if not its_window:
        return [Post(ask) for ask in line.head(connection, agent.number, room, now)[:room]]
    if not any(_worth_a_look(its_window, ask) for ask in firsts):
        return []
    head = {*firsts, *line.head(connection, agent.number, max(room, CANDIDATES), now)}
    return window.choose(its_window, sorted(head, key=lambda ask: ask.rank(now)), room)


def _worth_a_look(its_window: Window, ask: Ticket) -> bool:
    """Could the window let out this ask, or one behind it that it stands for?"""
    in_a_hurry = urgency(ask.decide_by, its_window.now) < math.inf or its_window.is_lone(ask)
    return its_window.has_place(ask) and (ask.held or its_window.turns > 0 or in_a_hurry)
