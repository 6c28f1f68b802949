"""Callers, their keys and their webhook secrets.

Requests made without a key, and asks sent through Celery, belong to the "keyless caller": row 0,
which has a webhook secret and no key.
"""

import base64
import hashlib
import json
import secrets
import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from sqlalchemy import ColumnElement, Connection, Table, bindparam, insert, true
from sqlalchemy.exc import IntegrityError
from sqlmodel import Session, select

from worker.db.database import Database
from worker.db.rows import ASKS, AnyRow
from worker.db.tables import CallerRow, asks, callers
from worker.errors import NoSuchRecord, SetupError
from worker.limits import agents


@dataclass(frozen=True)
class Caller:
    number: int
    name: str
    admin: bool = False
    agent: int | None = None
    """None for a caller that asks under `ASK_A_HUMAN_AGENT_ID`."""
    created_at: float | None = None
    revoked_at: float | None = None

    @classmethod
    def of(cls, row: CallerRow) -> Self:
        return cls(row.number, row.name, row.admin, row.agent, row.created_at, row.revoked_at)

    def sees(self, table: Table) -> ColumnElement[bool]:
        return true() if self.admin else table.c.caller == self.number

    def sees_among_few(self, table: Table) -> ColumnElement[bool]:
        """For a query with a narrower index: "+ 0" keeps the planner off the caller's history."""
        return true() if self.admin else table.c.caller + 0 == self.number


@dataclass(frozen=True, repr=False)
class Credentials:
    key: str | None
    webhook_secret: str


KEYLESS = Caller(0, "")

_KEYED = select(CallerRow).where(CallerRow.number != KEYLESS.number)
_ASK = ASKS.where(asks.c.id == bindparam("id"))


def identify(db: Database, key: str | None) -> Caller | None:
    """The key's holder. With no key it is the keyless caller, until a first key has been made."""
    with db.session() as session:
        if key is None:
            return None if session.exec(_KEYED.limit(1)).first() else KEYLESS
        row = session.exec(_KEYED.where(CallerRow.key_hash == hash_key(key))).first()
        return Caller.of(row) if row else None


def visible_row(connection: Connection, caller: Caller, ask_id: str) -> AnyRow:
    row = connection.execute(_ASK, {"id": ask_id}).first()
    if row is None or not (caller.admin or row.caller == caller.number):
        raise NoSuchRecord("there is no such ask")
    return row


def keyed(db: Database) -> list[Caller]:
    with db.session() as session:
        return [Caller.of(row) for row in session.exec(_KEYED.order_by(CallerRow.name))]


def create(db: Database, name: str, *, agent_id: str | None, admin: bool) -> Credentials:
    key, secret = _new_key(), _new_secret()
    agent = agents.register(db, agent_id) if agent_id else None
    row = insert(callers).values(name=name, agent=agent, admin=admin, created_at=time.time())
    row = row.values(key_hash=hash_key(key), webhook_secret=secret, retiring_secrets="{}")
    try:
        with db.write() as connection:
            connection.execute(row)
    except IntegrityError:
        raise SetupError(
            f"{name} exists: `askrelay keys rotate {name}` gives it a new key"
        ) from None
    return Credentials(key, secret)


def revoke(db: Database, name: str) -> None:
    with db.session(write=True) as session:
        row = _lock(session, name)
        row.key_hash, row.revoked_at = None, time.time()


def rotate(db: Database, name: str, *, overlap: float, keep_key: bool) -> Credentials:
    """Replace the webhook secret, whose old value signs too for `overlap` seconds, and the key."""
    made, now = Credentials(None if keep_key else _new_key(), _new_secret()), time.time()
    with db.session(write=True) as session:
        row = _lock(session, name)
        retiring = {row.webhook_secret: now + overlap} | {
            secret: min(until, now + overlap) for secret, until in _retiring(row, now).items()
        }
        row.webhook_secret, row.retiring_secrets = made.webhook_secret, json.dumps(retiring)
        if made.key:
            row.key_hash, row.revoked_at = hash_key(made.key), None
    return made


def signing_secrets(row: CallerRow | AnyRow, now: float) -> Sequence[str]:
    """A caller's current webhook secret, then any that are still in their overlap."""
    return [row.webhook_secret, *_retiring(row, now)]


def keyless_secret(db: Database) -> str:
    with db.session() as session:
        return session.get_one(CallerRow, KEYLESS.number).webhook_secret


def hash_key(key: str) -> str:
    # A key is 192 random bits, so a fast hash leaves nothing to guess.
    return hashlib.sha256(key.encode()).hexdigest()


def _lock(session: Session, name: str) -> CallerRow:
    if row := session.exec(_KEYED.where(CallerRow.name == name).with_for_update()).first():
        return row
    raise SetupError(f"no key is named {name}: `askrelay keys list` shows the names")


def _retiring(row: CallerRow | AnyRow, now: float) -> dict[str, float]:
    return {old: until for old, until in json.loads(row.retiring_secrets).items() if until > now}


def _new_key() -> str:
    return f"ark_{secrets.token_hex(24)}"


def _new_secret() -> str:
    return f"whsec_{base64.b64encode(secrets.token_bytes(24)).decode()}"
