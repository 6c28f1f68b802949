"""The probes, which need no key."""

from fastapi import APIRouter, Request

from worker.ops import upkeep
from worker.web.context import blocking, context

router = APIRouter(tags=["probes"])


@router.get("/healthz")
async def healthz() -> dict[str, str]:
    """The process is serving."""
    return {"status": "ok"}


@router.get("/readyz")
async def readyz(request: Request) -> dict[str, str]:
    """Asks can be taken, or else a 503 says why not. That needs a write, but not Redis."""
    await blocking(upkeep.check_writable, context(request).db)
    return {"status": "ready"}
