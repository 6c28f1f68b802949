"""Group commit: whatever arrives while one transaction runs shares the next."""

import queue
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from typing import Generic, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")


class Batcher(Generic[Item, Result]):
    """Hands items to `handle` in lists, on a thread of its own.

    `handle` returns a result for each item; one that is an exception is raised to that item's
    sender alone. `linger` says how long to wait for company before each list.
    """

    def __init__(
        self,
        name: str,
        handle: Callable[[list[Item]], Sequence[Result | Exception]],
        *,
        most: int = 200,
        linger: Callable[[], float] = lambda: 0,
    ) -> None:
        self._handle, self._most, self._linger = handle, most, linger
        self._queue: queue.SimpleQueue[tuple[Item, Future[Result]]] = queue.SimpleQueue()
        threading.Thread(target=self._run, name=name, daemon=True).start()

    def submit(self, item: Item) -> Future[Result]:
        future: Future[Result] = Future()
        self._queue.put((item, future))
        return future

    def _run(self) -> None:
        while True:
            batch = [self._queue.get()]
            if pause := self._linger():
                time.sleep(pause)
            while len(batch) < self._most and not self._queue.empty():
                batch.append(self._queue.get())
            if wanted := [each for each in batch if each[1].set_running_or_notify_cancel()]:
                self._settle(wanted)

    def _settle(self, batch: list[tuple[Item, Future[Result]]]) -> None:
        try:
            results = self._handle([item for item, _ in batch])
        except Exception as error:
            results = [error] * len(batch)
        for (_, future), result in zip(batch, results, strict=True):
            if isinstance(result, Exception):
                future.set_exception(result)
            else:
                future.set_result(result)
