"""Callers, their keys and their webhook secrets."""

import base64
import hashlib
import json
import secrets
import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from sqlalchemy import (
    ColumnElement,
    Connection,
    Table,
    bindparam,
    exists,
    insert,
    select,
    true,
    update,
)
from sqlalchemy.exc import IntegrityError

from worker.errors import SetupError
from worker.store import agents
from worker.store.database import Database
from worker.store.rows import AnyRow
from worker.store.tables import callers

KEYLESS_NUMBER = 0


@dataclass(frozen=True)
class Caller:
    number: int
    name: str
    admin: bool = False
    agent: int | None = None
    """None for a caller that asks under `ASK_A_HUMAN_AGENT_ID`."""
    created_at: float | None = None
    revoked_at: float | None = None

    def sees(self, table: Table) -> ColumnElement[bool]:
        return true() if self.admin else table.c.caller == self.number


@dataclass(frozen=True, repr=False)
class Credentials:
    key: str | None
    webhook_secret: str


KEYLESS = Caller(KEYLESS_NUMBER, "")

_HAS_KEY = callers.c.number != KEYLESS_NUMBER
_ANY_KEY = select(exists().where(_HAS_KEY))
_BY_HASH = select(callers).where(callers.c.key_hash.in_(bindparam("hashes")))
_BY_NUMBER = select(callers).where(callers.c.number.in_(bindparam("numbers")))


def add_keyless(connection: Connection) -> None:
    if not connection.execute(_BY_NUMBER, {"numbers": [KEYLESS_NUMBER]}).first():
        row = _new_row(KEYLESS.name, Credentials(None, _new_secret()))
        connection.execute(insert(callers).values(number=KEYLESS_NUMBER, admin=False, **row))


def identify(db: Database, keys: Sequence[str | None]) -> list[Caller | None]:
    """Whose each key is. No key at all is the keyless caller, until a first key has been made."""
    hashes = [None if key is None else _hashed(key) for key in keys]
    with db.read() as connection:
        known: dict[str | None, Caller] = {}
        if given := list(filter(None, set(hashes))):
            rows = connection.execute(_BY_HASH, {"hashes": given})
            known = {row.key_hash: _caller(row) for row in rows}
        if None in hashes and not connection.scalar(_ANY_KEY):
            known[None] = KEYLESS
    return [known.get(each) for each in hashes]


def keyed(db: Database) -> list[Caller]:
    with db.read() as connection:
        rows = connection.execute(select(callers).where(_HAS_KEY).order_by(callers.c.name))
        return [_caller(row) for row in rows]


def create(db: Database, name: str, *, agent_id: str | None, admin: bool) -> Credentials:
    made = Credentials(_new_key(), _new_secret())
    agent = agents.register(db, agent_id) if agent_id else None
    try:
        with db.write() as connection:
            row = _new_row(name, made)
            connection.execute(insert(callers).values(agent=agent, admin=admin, **row))
    except IntegrityError:
        raise SetupError(
            f"{name} exists: `askrelay keys rotate {name}` gives it a new key"
        ) from None
    return made


def revoke(db: Database, name: str) -> None:
    with db.write() as connection:
        _change(connection, _named(connection, name), key_hash=None, revoked_at=time.time())


def rotate(db: Database, name: str, *, overlap: float, keep_key: bool) -> Credentials:
    """Replace the webhook secret, whose old value signs too for `overlap` seconds, and the key."""
    made, now = Credentials(None if keep_key else _new_key(), _new_secret()), time.time()
    with db.write() as connection:
        row = _named(connection, name)
        retiring = {row.webhook_secret: now + overlap} | {
            secret: min(until, now + overlap) for secret, until in _retiring(row, now).items()
        }
        key = {"key_hash": _hashed(made.key), "revoked_at": None} if made.key else {}
        _change(
            connection,
            row,
            webhook_secret=made.webhook_secret,
            retiring_secrets=json.dumps(retiring),
            **key,
        )
    return made


def signing_secrets(
    connection: Connection, numbers: Iterable[int], now: float
) -> dict[int, Sequence[str]]:
    """Each caller's current webhook secret, then any that are still in their overlap."""
    rows = connection.execute(_BY_NUMBER, {"numbers": list(numbers)})
    return {row.number: [row.webhook_secret, *_retiring(row, now)] for row in rows}


def keyless_secrets(db: Database) -> Sequence[str]:
    with db.read() as connection:
        return signing_secrets(connection, [KEYLESS_NUMBER], time.time())[KEYLESS_NUMBER]


def _caller(row: AnyRow) -> Caller:
    return Caller(row.number, row.name, row.admin, row.agent, row.created_at, row.revoked_at)


def _named(connection: Connection, name: str) -> AnyRow:
    query = select(callers).where(callers.c.name == name, _HAS_KEY).with_for_update()
    if row := connection.execute(query).first():
        return row
    raise SetupError(f"no key is named {name}: `askrelay keys list` shows the names")


def _change(connection: Connection, row: AnyRow, **values: object) -> None:
    connection.execute(update(callers).where(callers.c.number == row.number).values(**values))


def _retiring(row: AnyRow, now: float) -> dict[str, float]:
    return {old: until for old, until in json.loads(row.retiring_secrets).items() if until > now}


def _new_row(name: str, made: Credentials) -> dict[str, object]:
    return {
        "name": name,
        "key_hash": made.key and _hashed(made.key),
        "webhook_secret": made.webhook_secret,
        "retiring_secrets": "{}",
        "created_at": time.time(),
    }


def _new_key() -> str:
    return f"ark_{secrets.token_hex(24)}"


def _new_secret() -> str:
    return f"whsec_{base64.b64encode(secrets.token_bytes(24)).decode()}"


def _hashed(key: str) -> str:
    # A key is 192 random bits, so a fast hash leaves nothing to guess.
    return hashlib.sha256(key.encode()).hexdigest()
