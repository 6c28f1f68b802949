"""DingTalk and WeCom refuse a message with HTTP 200 and an `errcode`, which Apprise does not read.

It shows us no reply either, so their two plugins get a `requests` whose `post` reads it.
"""

import re
import sys
from functools import partial
from types import SimpleNamespace
from typing import Any

LOGGED = r"errcode -?\d+"
_PLUGINS = ("apprise.plugins.dingtalk", "apprise.plugins.wecombot")


def watch(service: object) -> None:
    """From now on, such a refusal fails the try, and leaves `LOGGED` in its log."""
    if (name := type(service).__module__) not in _PLUGINS:
        return
    plugin: Any = sys.modules[name]
    requests = sys.modules["requests"]

    def check(reply: Any, **_: object) -> None:
        if code := re.search(rb'"errcode"\s*:\s*(-?[1-9]\d{0,9})', reply.content):
            sys.modules["apprise"].logger.warning(f"errcode {code[1].decode()}")
            raise requests.RequestException

    post = partial(requests.post, hooks={"response": check})
    plugin.requests = SimpleNamespace(**vars(requests) | {"post": post})
