"""Waiting on a condition."""

import inspect
import time


def eventually(check, timeout=30, *, ignoring=()):
    """Call `check` until it returns something true, and return that.

    Exceptions of the types in `ignoring` count as "not yet".
    """
    deadline = time.monotonic() + timeout
    pause = 0.01
    while True:
        try:
            if last := check():
                return last
        except ignoring as error:
            last = error
        if time.monotonic() > deadline:
            raise AssertionError(f"still {last!r} after {timeout} s: {_source(check)}")
        time.sleep(pause)
        pause = min(pause * 1.5, 0.1)


def _source(check):
    return inspect.getsource(check).strip() if inspect.isfunction(check) else repr(check)
