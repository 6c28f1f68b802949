"""Which service and which database the settings mean, with the checks that stop a bad start."""

from importlib.util import find_spec
from pathlib import Path

from worker.callers import keys
from worker.db import schema
from worker.db.database import Database
from worker.errors import SetupError
from worker.messages.notifier import check_targets
from worker.settings import LIVE_SERVICE, Settings, load_settings
from worker.steps.service import is_sandbox

SANDBOX_AGENT_ID = "sandbox"
SANDBOX_PORT = 8751


def server_settings(settings: Settings) -> Settings:
    """Settle whether asks are real or simulated, and under which agent id."""
    for setting, urls in settings.notify.values():
        check_targets(setting, urls)
    if settings.recall_model and not find_spec("fastembed"):
        raise SetupError("ASKRELAY_RECALL_MODEL needs an extra: pip install 'askrelay[meaning]'")
    live = settings.service_url == LIVE_SERVICE
    if settings.sandbox or (not live and is_sandbox(settings.service_url)):
        return settings.but(
            sandbox=True,
            agent_id=settings.agent_id or SANDBOX_AGENT_ID,
            service_url=f"http://127.0.0.1:{SANDBOX_PORT}" if live else settings.service_url,
        )
    return settings


def operator_settings(*, sandbox: bool = False) -> Settings:
    """For commands that open the database beside a server: which default file is meant?

    The only one there is. Or else, with no agent id, the only one that a server has open. Or else
    the one that the same settings would start a server on.
    """
    real = load_settings()
    simulated = real.but(sandbox=True)
    if sandbox or real.sandbox:
        return simulated
    if real.database_url:
        return real
    there = [each for each in (real, simulated) if each.default_file.exists()]
    if there[1:] and not real.agent_id:
        there = [each for each in there if Path(f"{each.default_file}-wal").exists()]
    return there[0] if len(there) == 1 else server_settings(real)


def open_database(settings: Settings) -> Database:
    return Database(
        settings.database_url or _default_database(settings),
        simulated=settings.sandbox,
        app_url=settings.app_url,
        vote_url=f"{settings.base_url}/vote",
        can_notify=bool(settings.owner_notify),
    )


def _default_database(settings: Settings) -> str:
    file = settings.default_file
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        if not file.exists():
            # It holds agent ids and webhook secrets.
            file.touch(mode=0o600)
    except OSError as error:
        raise SetupError(f"ASKRELAY_DATA_DIR: cannot write {file}: {error.strerror}") from None
    return f"sqlite:///{file}"


def ready_database(settings: Settings) -> Database:
    """The database, migrated if it is new. Upgrading one in use is left to `migrate` and `up`."""
    db = open_database(settings)
    if schema.is_new(db):
        schema.migrate(db)
    schema.check_version(db)
    return db


def keyless_secret(settings: Settings) -> str:
    """The first is enough to verify with, since a webhook is signed with every one."""
    given = settings.webhook_secrets
    return given[0] if given else keys.keyless_secret(ready_database(settings))
