"""Sign-ins to the console. Only hashes are stored, so a backup holds no usable session."""

import secrets

from sqlalchemy import delete, insert
from sqlmodel import col, select

from worker.callers.keys import Caller, hash_key
from worker.db.database import Database
from worker.db.tables import CallerRow, console_sessions

SESSION_SECONDS = 12 * 3600


def begin(db: Database, key: str, now: float) -> str:
    """Returns the token for the browser to keep."""
    token = secrets.token_hex(24)
    row = insert(console_sessions).values(
        token_hash=hash_key(token), key_hash=hash_key(key), expires_at=now + SESSION_SECONDS
    )
    with db.write() as connection:
        connection.execute(delete(console_sessions).where(console_sessions.c.expires_at <= now))
        connection.execute(row)
    return token


def holder(db: Database, token: str, now: float) -> Caller | None:
    """Found through the key's hash, so revoking or rotating the key ends its sessions."""
    query = (
        select(CallerRow)
        .join(console_sessions, console_sessions.c.key_hash == col(CallerRow.key_hash))
        .where(console_sessions.c.token_hash == hash_key(token))
        .where(console_sessions.c.expires_at > now)
    )
    with db.session() as session:
        row = session.exec(query).first()
        return Caller.of(row) if row else None


def end(db: Database, token: str) -> None:
    with db.write() as connection:
        connection.execute(
            delete(console_sessions).where(console_sessions.c.token_hash == hash_key(token))
        )
