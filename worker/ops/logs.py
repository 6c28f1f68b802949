"""Logging: one line an entry, as text or as JSON."""

import json
import logging
from datetime import UTC, datetime

from worker.settings import Settings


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


def _without_message_bodies(record: logging.LogRecord) -> bool:
    """Celery logs the whole of a message that it cannot run, prompt and all."""
    if str(record.funcName).startswith(("on_unknown_", "on_invalid_task", "on_decode_error")):
        record.msg = 'a message was dropped: send Celery tasks named "askrelay.ask", as JSON'
        record.args, record.exc_info = (), None
    return True


def configure(settings: Settings) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(JsonLines() if settings.log_format == "json" else TextLines())
    handler.addFilter(_without_message_bodies)
    # Libraries stay at WARNING whatever the level: below it they log URLs and message bodies.
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    logging.getLogger("worker").setLevel(settings.log_level.upper())


def _time(record: logging.LogRecord) -> str:
    moment = datetime.fromtimestamp(record.created, UTC)
    return moment.isoformat(timespec="milliseconds").replace("+00:00", "Z")
