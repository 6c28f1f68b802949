"""`askrelay doctor`: each check in turn, going on for as long as there is something to check."""

import os
import time
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path
from urllib.parse import urlsplit

from askrelay.words import counted
from worker.callers.keys import Caller
from worker.db import schema
from worker.db.database import Database
from worker.db.faults import CannotWrite, Unsuitable
from worker.errors import SetupError
from worker.history import meaning, sentences
from worker.ops import health, snapshot, startup, upkeep
from worker.ops.health import Finding
from worker.settings import Settings
from worker.team import members

OPERATOR = Caller(0, "", admin=True)

_MEND_REDIS = (
    "Start Redis, or point REDIS_URL at a single server that takes writes."
    " For a private CA, add ?ssl_ca_certs=FILE."
)


def examine(*, sandbox: bool) -> Iterator[Finding]:
    try:
        settings = startup.server_settings(startup.operator_settings(sandbox=sandbox))
    except SetupError as error:
        yield Finding("settings", "fault", str(error), "Set it in the environment or in .env.")
        return
    yield Finding("settings", "ok", "Valid.")
    for whom, (_, urls) in settings.notify.items():
        if urls and not settings.public_url:
            message = f"The {whom}'s link is to this machine, so a phone cannot open it."
            yield Finding(whom, "warning", message, "Set ASKRELAY_PUBLIC_URL.")
    if settings.recall_model:
        try:
            sentences.SentenceModel(settings.recall_model)
            yield Finding("recall", "ok", f"It goes by meaning too, with {settings.recall_model}.")
        except Exception as error:
            yield Finding("recall", "warning", meaning.TROUBLE.format(error), meaning.FIX)
    yield _redis(settings)
    try:
        yield from _database(settings)
    except Unsuitable as fault:
        yield Finding.of("schema" if isinstance(fault, schema.WrongSchema) else "database", fault)
    except SetupError as error:
        fix = "Start the database, or correct DATABASE_URL."
        yield Finding("database", "fault", str(error), fix)


def _redis(settings: Settings) -> Finding:
    if not settings.redis_url:
        message = "REDIS_URL is not set, which suits `askrelay up` but not web, worker or flower."
        return Finding("redis", "ok", message)
    # Imported here since Celery and its transports take a good part of a second.
    from worker import celery
    from worker.broker.usable import cause_of, check_usable

    where = urlsplit(settings.redis_url).netloc.rpartition("@")[2]
    try:
        celery.configure(settings)
        with celery.app.connection_for_read() as connection:
            check_usable(connection)
    except Exception as error:
        return Finding("redis", "fault", f"{where} cannot be used: {cause_of(error)}", _MEND_REDIS)
    return Finding("redis", "ok", f"{where} answers.")


def _database(settings: Settings) -> Iterator[Finding]:
    url = settings.database_url or f"sqlite:///{settings.default_file}"
    file = url.removeprefix("sqlite:///").partition("?")[0]
    # Opening a SQLite file that is absent or empty would make a database of it.
    if url.startswith("sqlite:") and not (os.access(file, os.R_OK) and Path(file).stat().st_size):
        fix = "`askrelay up` makes it. If it is elsewhere, set ASKRELAY_DATA_DIR or DATABASE_URL."
        yield Finding("database", "fault", f"There is no database to read at {file}.", fix)
        return
    with closing(startup.open_database(settings)) as db:
        schema.check_version(db)
        # The snapshot reports a failure.
        with suppress(CannotWrite):
            upkeep.check_writable(db)
            yield Finding("database", "ok", f"{db.name} answers.")
        yield Finding("schema", "ok", f"Version {schema.revisions()[-1]}, the latest.")
        yield _mode(db)
        yield _voters(settings, db)
        yield from health.findings(snapshot.take(db, OPERATOR, settings.limits, time.time()))


def _voters(settings: Settings, db: Database) -> Finding:
    team = f"The team has {counted(size := len(members.names(db)), 'member')}"
    if settings.agent_id or settings.sandbox:
        return Finding("voters", "ok", f"{team}, and the crowd can be asked.")
    if size:
        return Finding("voters", "ok", f"{team}. With no agent id, the crowd cannot be asked.")
    fix = "Run `askrelay team add NAME`, or set ASK_A_HUMAN_AGENT_ID to ask the crowd."
    return Finding("voters", "fault", "There is no team and no agent id, so nobody can vote.", fix)


def _mode(db: Database) -> Finding:
    wanted, other = ("simulated", "real") if db.simulated else ("real", "simulated")
    if (stamp := schema.stamped_simulated(db)) in (None, db.simulated):
        return Finding("mode", "ok", f"The database is for {wanted} asks.")
    message = f"The database holds {other} asks, but the settings are for {wanted} ones."
    fix = f"Set another DATABASE_URL, or run {'with' if stamp else 'without'} --sandbox."
    return Finding("mode", "fault", message, fix)
