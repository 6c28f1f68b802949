"""The team's members. Each has one token, which is their link, and only its hash is stored."""

import secrets
from dataclasses import dataclass

from sqlalchemy import Connection, insert, select, update

from worker.asks.votes import folded
from worker.callers.keys import hash_key
from worker.db.database import Database
from worker.db.rows import AnyRow
from worker.db.tables import members
from worker.errors import SetupError

MOST_MEMBERS = 50
"""As many as an ask can have responses."""


@dataclass(frozen=True)
class Member:
    number: int
    name: str
    removed: bool


def names(db: Database) -> list[str]:
    query = select(members.c.name).where(~members.c.removed)
    with db.read() as connection:
        return sorted(connection.scalars(query), key=folded)


def holder(db: Database, token: str) -> Member | None:
    """A removed member is still found, so that they can be told."""
    query = select(members).where(members.c.token_hash == hash_key(token))
    with db.read() as connection:
        row = connection.execute(query).first()
    return Member(row.number, row.name, row.removed) if row else None


def add(db: Database, name: str) -> tuple[str, str]:
    """Returns their name and token. One who was removed comes back as the same voter."""
    with db.write() as connection:
        everyone = _lock(connection)
        known = everyone.get(folded(name))
        if known and not known.removed:
            again = f"`askrelay team rotate {known.name}` gives them a new link"
            raise SetupError(f"{known.name} is in the team already: {again}")
        if sum(not row.removed for row in everyone.values()) >= MOST_MEMBERS:
            raise SetupError(f"a team has at most {MOST_MEMBERS} members")
        if not known:
            connection.execute(insert(members), {"name": name, "token_hash": "", "removed": True})
        return _admit(connection, known.name if known else name)


def rotate(db: Database, name: str) -> tuple[str, str]:
    """Returns their name and a new token. The old link stops working, in every browser."""
    with db.write() as connection:
        return _admit(connection, _present(connection, name))


def remove(db: Database, name: str) -> None:
    with db.write() as connection:
        theirs = members.c.name == _present(connection, name)
        connection.execute(update(members).where(theirs).values(removed=True))


def _admit(connection: Connection, name: str) -> tuple[str, str]:
    token = f"arm_{secrets.token_hex(24)}"
    theirs = update(members).where(members.c.name == name)
    connection.execute(theirs.values(token_hash=hash_key(token), removed=False))
    return name, token


def _present(connection: Connection, name: str) -> str:
    row = _lock(connection).get(folded(name))
    if not row or row.removed:
        raise SetupError(f"{name} is not in the team: `askrelay team list` shows the names")
    return str(row.name)


def _lock(connection: Connection) -> dict[str, AnyRow]:
    """Everyone who has ever been a member, by their name in any letter case."""
    return {folded(row.name): row for row in connection.execute(select(members).with_for_update())}
