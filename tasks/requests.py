"""What happens to a message between its arrival and its task."""

from typing import Any

from celery import Task
from celery.worker.request import Request


class WakeUp(Request):
    """Acknowledged on arrival, since the database holds the work.

    A countdown that is held unacknowledged would be sent again at every visibility timeout.
    """

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.acknowledge()


class Discreet(Request):
    """Shows Flower and the logs the ask's id in place of its prompt, whatever the sender chose."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._argsrepr, self._kwargsrepr = repr([f"ask_{self.id}"]), "{}"
        self.request_dict.update(argsrepr=self._argsrepr, kwargsrepr=self._kwargsrepr)

    def reject(self, requeue: bool = False) -> None:
        # Celery drops a message whose retry it could not publish, and this is the only copy.
        super().reject(requeue=True)

    def info(self, safe: bool = False) -> Any:
        return super().info(safe=True)


class AnyKeywords(Task):  # type: ignore[type-arg]
    """With Celery's own `__call__`, a keyword named "self" fails before the task can refuse it."""

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        return self.run(*args, **kwargs)
