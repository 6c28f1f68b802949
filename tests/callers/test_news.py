"""The thread that reports on a file's asks."""

import threading

from askrelay.cli import news


def test_a_wait_that_ends_at_once_leaves_no_thread_to_crash_the_exit(monkeypatch):
    monkeypatch.setattr(news, "LOOK_EVERY", 60)
    before = set(threading.enumerate())
    with news.reporting([], print):
        (reporter,) = set(threading.enumerate()) - before
    assert not reporter.is_alive()
