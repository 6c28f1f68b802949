"""Logging: one line an entry, as text or as JSON."""

import json
import logging
import time
from collections.abc import Sequence
from datetime import UTC, datetime

from worker.asks.changes import Change
from worker.asks.outcomes import Refused
from worker.messages.tries import MessageState, described
from worker.ops import lines
from worker.settings import Settings
from worker.webhooks.attempts import DeliveryChange

log = logging.getLogger(__name__)


class TextLines(logging.Formatter):
    def formatMessage(self, record: logging.LogRecord) -> str:
        line = f"{_time(record)} {record.levelname:<7} {record.message}"
        # Ids and error messages can come from outside, and must not forge a line of their own.
        return line if line.isprintable() else line.encode("unicode_escape").decode()


class JsonLines(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        entry = {
            "time": _time(record),
            "level": record.levelname.lower(),
            "message": record.getMessage(),
            "ask_id": getattr(record, "ask_id", None),
            "status": getattr(record, "status", None),
            "traceback": record.exc_info and self.formatException(record.exc_info),
        }
        return json.dumps({name: value for name, value in entry.items() if value})


def configure(settings: Settings) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(JsonLines() if settings.log_format == "json" else TextLines())
    # Libraries stay at WARNING whatever the level: below it they log URLs and message bodies.
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    for ours in ("tasks", "worker"):
        logging.getLogger(ours).setLevel(settings.log_level.upper())


def log_changes(changes: Sequence[Change]) -> list[Change]:
    """Log each new status, event, failed call and wait for the owner. Returns the changes."""
    for change in changes:
        ask, failed = change.ask, lines.call_trouble(change)
        if failed or change.event or ask.state != change.before.state:
            level = logging.WARNING if failed else logging.INFO
            about = {"ask_id": ask.id, "status": ask.status}
            log.log(level, "%s: %s", ask.id, lines.changed(change, time.time()), extra=about)
        if failed or isinstance(change.outcome, Refused):
            log.debug("%s: %s", ask.id, change.outcome)
    return list(changes)


def log_attempts(changes: list[DeliveryChange]) -> list[DeliveryChange]:
    for change in changes:
        _log_try(change.ask_id, change.status == "delivered", lines.attempted(change, time.time()))
    return changes


def log_messages(messages: list[MessageState]) -> list[MessageState]:
    for message in messages:
        # A team may do without a channel, and just keep its page open.
        fine = (message.recipient, message.status) == ("team", "unsent")
        _log_try(
            message.ask_id, fine or message.status == "delivered", described(message, time.time())
        )
    return messages


def _log_try(ask_id: str, fine: bool, line: str) -> None:
    level = logging.INFO if fine else logging.WARNING
    log.log(level, "%s: %s", ask_id, line, extra={"ask_id": ask_id})


def _time(record: logging.LogRecord) -> str:
    moment = datetime.fromtimestamp(record.created, UTC)
    return moment.isoformat(timespec="milliseconds").replace("+00:00", "Z")
