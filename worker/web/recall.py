"""`/v1/recall`."""

from typing import Annotated

from fastapi import APIRouter, Query, Request

from askrelay.models import AskBatch
from worker.memory.recall import similar
from worker.web.access import Who
from worker.web.context import blocking, context

router = APIRouter(prefix="/v1/recall", tags=["asks"])


@router.get("")
async def recall(
    request: Request,
    caller: Who,
    q: Annotated[str, Query(min_length=1, max_length=2000, description="The decision at hand.")],
    limit: Annotated[int, Query(ge=1, le=100)] = 5,
) -> AskBatch:
    """Your past asks that people answered, the most similar first, and none that is unrelated."""
    return AskBatch(asks=await blocking(similar, context(request).db, caller, q, limit))
