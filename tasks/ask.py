import logging
from typing import Any

from celery import current_task

from tasks.requests import AnyKeywords, Discreet
from worker.celery import app, crew
from worker.engine import messages
from worker.errors import DatabaseDown

log = logging.getLogger(__name__)

RETRY_SECONDS = 2


@app.task(name="askrelay.ask", base=AnyKeywords, Request=Discreet, acks_late=True, max_retries=None)
def ask(*args: object, **fields: Any) -> str:
    """Store an ask sent with `send_task`. Until then the message is the only copy."""
    try:
        return messages.receive(crew().relay, str(current_task.request.id), args, fields)
    except Exception as error:
        if not isinstance(error, DatabaseDown):
            log.exception("ask_%s: not stored yet", current_task.request.id)
        raise current_task.retry(exc=error, countdown=RETRY_SECONDS) from None
