"""`/metrics`. Every figure comes from the database, so any web process gives the same ones."""

import math
import time
from collections.abc import Iterator, Mapping, Sequence
from operator import attrgetter
from types import SimpleNamespace
from typing import Any

from fastapi import APIRouter, Request, Response
from prometheus_client.exposition import CONTENT_TYPE_PLAIN_0_0_4, generate_latest
from prometheus_client.metrics_core import Metric

from worker.callers.keys import Caller
from worker.history import totals
from worker.ops import snapshot
from worker.relay import Relay
from worker.web.access import Who
from worker.web.context import blocking, context

router = APIRouter(tags=["probes"])

QUANTILES = 0.5, 0.9, 0.99


@router.get("/metrics", response_class=Response, responses={200: {"content": {"text/plain": {}}}})
async def metrics(request: Request, caller: Who) -> Response:
    """For Prometheus. An admin's key sees the whole relay, and any other its own share."""
    collector = SimpleNamespace(collect=lambda: collected(context(request).relay, caller))
    text = await blocking(generate_latest, collector)
    return Response(text, media_type=CONTENT_TYPE_PLAIN_0_0_4)


def collected(relay: Relay, caller: Caller) -> Iterator[Metric]:
    seen = snapshot.take(relay.db, caller, relay.limits, time.time(), relay.default_agent)
    yield from of_health(seen)
    yield from of_verdicts(totals.settled_since(relay.db, caller, seen.now - 86400), seen.now)
    yield _metric("asks", "Stored asks.", totals.by_status(relay.db, caller), "status")


def of_verdicts(asks: Sequence[Any], now: float) -> Iterator[Metric]:
    asks = [ask for ask in asks if ask.state not in ("failed", "cancelled")]
    waits = sorted(ask.settled_at - ask.created_at for ask in asks if ask.settled_at > now - 3600)
    times = {q: waits[math.ceil(q * len(waits)) - 1] if waits else math.nan for q in QUANTILES}
    yield _metric("time_to_verdict_seconds", "Over the last hour.", times, "quantile", "summary")
    decided = [ask for ask in asks if ask.decided_by == "crowd"]
    tried = [ask for ask in decided if ask.has_fallback]
    overruled = sum(ask.against_guess == "verdict" for ask in tried)
    fallbacks = {"agreed": len(tried) - overruled, "disagreed": overruled}
    yield _metric("recent_fallbacks", "Put to the crowd in the last day.", fallbacks, "crowd")


def of_health(seen: snapshot.Snapshot) -> Iterator[Metric]:
    yield _metric("workers", "Workers with a recent heartbeat.", {(): len(seen.live_workers)})
    yield _metric("degraded_workers", "Those in degraded mode.", {(): len(seen.broker_faults)})
    yield _metric("database_writable", "0 if its disk is full, say.", {(): not seen.cannot_write})
    yield _metric("oldest_overdue_seconds", "How late the oldest step is.", seen.overdue, "step")
    webhooks = {"pending": seen.webhooks.pending, "failed": seen.webhooks.failed}
    yield _metric("deliveries", "Webhooks not delivered.", webhooks, "status")
    for recipient, trouble in seen.messages.items():
        counts = {"retrying": trouble.retrying, "failed": trouble.failed}
        yield _metric(f"{recipient}_messages", "Messages not delivered.", counts, "status")

    gauges = {(a.number, kind): it for a in seen.agents for kind, it in a.gauges.items()}
    calls = {(a.number, kind): it for a in seen.agents for kind, it in a.calls.items()}
    for name, about, records, field, kind in (
        ("allowance_used", "What counts against a limit now.", gauges, "used", "gauge"),
        ("allowance_limit", "The limit, if there is one.", gauges, "limit", "gauge"),
        ("paused_seconds", "What is left of a pause.", calls, "paused_for", "gauge"),
        ("failing_asks", "Asks whose latest call failed.", calls, "failing.questions", "gauge"),
        ("service_errors", "Calls to the service that failed.", calls, "errors", "counter"),
    ):
        values = {labels: attrgetter(field)(record) for labels, record in records.items()}
        yield _metric(name, about, values, "agent kind", kind)


def _metric(
    name: str, about: str, values: Mapping[Any, float | None], labels: str = "", kind: str = "gauge"
) -> Metric:
    """`values` are by the value of the one label, or by a tuple with one for each label."""
    metric = Metric(f"askrelay_{name}", about, kind)
    sample = f"{metric.name}_total" if kind == "counter" else metric.name
    for key, value in values.items():
        if value is not None:
            parts = map(str, key if isinstance(key, tuple) else [key])
            metric.add_sample(sample, dict(zip(labels.split(), parts, strict=True)), value)
    return metric
