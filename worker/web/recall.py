"""What people said before: `/v1/recall` and `/v1/report`."""

from typing import Annotated

from fastapi import APIRouter, Query, Request

from askrelay.models import Ask, AskBatch, Report
from worker.callers.keys import Caller
from worker.history import report as reporting
from worker.history.recall import similar
from worker.web.access import Who
from worker.web.asks import Topic
from worker.web.bodies import invalid
from worker.web.context import blocking, context

router = APIRouter(prefix="/v1", tags=["asks"])

Days = Annotated[int, Query(ge=0, le=36500, description="How far back. 0 gives only `recent`.")]


@router.get("/recall")
async def recall(
    request: Request,
    caller: Who,
    q: Annotated[str, Query(max_length=2000, description="The decision at hand.")] = "",
    topic: Topic = "",
    limit: Annotated[int | None, Query(ge=1, le=100, description="5, or 20 with no `q`.")] = None,
) -> AskBatch:
    """Your past asks that people answered, the best precedent first, and none that is unrelated.

    With a `topic` and no `q`, they are the newest under that topic. If the relay shares recall,
    they include other callers' asks.
    """
    if not q and not topic.strip():
        raise invalid("q", "is required, unless there is a topic")
    return AskBatch(asks=await recalled(request, caller, q, limit or (5 if q else 20), topic))


@router.get("/report")
async def report(request: Request, caller: Who, days: Days = 30, topic: Topic = "") -> Report:
    """How often people answered your settled asks, and where they overruled your guess."""
    return await blocking(reporting.report, context(request).db, caller, days, topic)


async def recalled(request: Request, caller: Caller, q: str, limit: int, topic: str) -> list[Ask]:
    ctx = context(request)
    model, shared = ctx.meaning.model, ctx.relay.settings.shared_recall
    return await blocking(similar, ctx.db, caller, q, limit, topic, model, shared)
