"""The four Celery tasks, one to a file."""

from tasks import ask, deliver, poll, submit

__all__ = ["ask", "deliver", "poll", "submit"]
