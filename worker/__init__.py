"""The askrelay server. Its Celery app is in `worker.celery`, so `celery -A worker` finds it."""
