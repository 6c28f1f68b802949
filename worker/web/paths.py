"""Serving a route under each spelling of its path, with no redirect.

Behind a proxy we do not know our own scheme, so a redirect would lead to http://. Nor do we know
whether the proxy has taken the public URL's prefix off the path.
"""

from starlette.routing import Router
from starlette.types import ASGIApp, Receive, Scope, Send


class PlainPaths:
    """Routes see a path that has no prefix and no trailing slash."""

    def __init__(self, app: ASGIApp, router: Router, prefix: str) -> None:
        self._app, self._router, self._prefix = app, router, prefix

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http":
            path = scope["path"].removesuffix("/")
            scope = {**scope, "path": path or "/"}
            if self._prefix and f"{path}/".startswith(f"{self._prefix}/"):
                # A prefix such as /asks also begins paths of ours, so see which has a route.
                stripped = {**scope, "path": path.removeprefix(self._prefix) or "/"}
                scope = max(stripped, scope, key=self._best_match)
        await self._app(scope, receive, send)

    def _best_match(self, scope: Scope) -> int:
        return max(route.matches(dict(scope))[0].value for route in self._router.routes)
