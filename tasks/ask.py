from typing import Any

from celery import current_task

from tasks.requests import Discreet
from worker.celery import app, crew
from worker.engine import messages
from worker.errors import DatabaseDown
from worker.store.intake import AlreadyStored


@app.task(
    name="askrelay.ask",
    Request=Discreet,
    acks_late=True,
    autoretry_for=(DatabaseDown, AlreadyStored),
    default_retry_delay=2,
    max_retries=None,
)
def ask(*args: object, **fields: Any) -> str:
    """Store an ask sent with `send_task`. Until then the message is the only copy."""
    return messages.receive(crew().relay, str(current_task.request.id), args, fields)
