"""Giving up on store work that another thread runs, and knowing that it will not commit."""

from collections.abc import Callable
from concurrent.futures import Future
from contextvars import ContextVar
from typing import TypeVar

from worker.errors import DatabaseDown

Result = TypeVar("Result")

_commit: ContextVar[Future[None]] = ContextVar("commit")


def run_unless_abandoned(work: Callable[[], Result], commit: Future[None]) -> Result:
    """`commit.cancel()` abandons the work. It returns False if the work has begun to commit."""
    token = _commit.set(commit)
    try:
        return work()
    finally:
        _commit.reset(token)


def before_commit() -> None:
    commit = _commit.get(None)
    if commit and not (commit.running() or commit.set_running_or_notify_cancel()):
        raise DatabaseDown("the request gave up waiting, so nothing was stored")
