"""`/metrics`. Every figure comes from the database, so any web process gives the same ones."""

import math
import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

from fastapi import APIRouter, Request, Response
from prometheus_client.exposition import CONTENT_TYPE_PLAIN_0_0_4, generate_latest
from prometheus_client.metrics_core import GaugeMetricFamily, Metric

from worker.callers.keys import KEYLESS, Caller
from worker.memory import totals
from worker.memory.totals import Verdict
from worker.ops.overview import Overview, overview
from worker.relay import Relay
from worker.web.access import Who
from worker.web.context import blocking, context

router = APIRouter(tags=["probes"])

QUANTILES = (0.5, 0.9, 0.99)
VERDICT_WINDOW_SECONDS = 3600


@router.get("/metrics", response_class=Response, responses={200: {"content": {"text/plain": {}}}})
async def metrics(request: Request, caller: Who) -> Response:
    """For Prometheus. An admin's key sees the whole relay, and any other its own share."""
    figures = await blocking(Figures.of, context(request).relay, caller)
    return Response(generate_latest(figures), media_type=CONTENT_TYPE_PLAIN_0_0_4)


@dataclass(frozen=True)
class Figures:
    """What the metrics, and the top of the console, are made from."""

    seen: Overview
    asks: dict[str, int]
    verdicts: list[Verdict]

    @classmethod
    def of(cls, relay: Relay, caller: Caller) -> "Figures":
        # The keyless caller is let in only while there is no other, so all there is is its own.
        caller, now = replace(caller, admin=True) if caller == KEYLESS else caller, time.time()
        return cls(
            overview(relay.db, caller, relay.limits, now, relay.default_agent),
            totals.by_status(relay.db, caller),
            totals.recent_verdicts(relay.db, caller),
        )

    @property
    def time_to_verdict(self) -> dict[float, float]:
        """Seconds by quantile, over the last hour. Not a number if nothing settled in it."""
        since = self.seen.now - VERDICT_WINDOW_SECONDS
        times = sorted(each.seconds for each in self.verdicts if each.settled_at > since)
        return {q: times[math.ceil(q * len(times)) - 1] if times else math.nan for q in QUANTILES}

    def collect(self) -> Iterator[Metric]:
        seen = self.seen
        yield _by("status", "asks", "Stored asks.", self.asks)
        yield _by("status", "deliveries", "Webhooks not delivered.", seen.deliveries)
        messages = {"retrying": seen.owner_messages.retrying, "failed": seen.owner_messages.failed}
        yield _by("status", "owner_messages", "Messages that a target has not taken.", messages)
        yield _by(
            "step",
            "oldest_overdue_seconds",
            "How late the oldest step is that no limit or pause holds back.",
            seen.overdue,
        )
        yield _by(
            "quantile",
            "time_to_verdict_seconds",
            "From acceptance to verdict, over the last hour.",
            {str(quantile): seconds for quantile, seconds in self.time_to_verdict.items()},
            kind="summary",
        )
        matches = [verdict.matches_fallback for verdict in self.verdicts]
        guesses = {"agreed": matches.count(True), "disagreed": matches.count(False)}
        yield _by("crowd", "recent_fallbacks", "Fallbacks put to the crowd lately.", guesses)
        yield _one("workers", "Workers with a recent heartbeat.", seen.live_workers)
        yield _one(
            "degraded_workers", "Workers that bypass the broker.", len(seen.degraded_workers)
        )
        yield _one("database_writable", "0 if its disk is full, say.", not seen.cannot_write)
        yield from _per_agent(seen)


def _one(name: str, about: str, value: float) -> Metric:
    return GaugeMetricFamily(f"askrelay_{name}", about, value)


def _by(
    label: str, name: str, about: str, values: Mapping[str, float], kind: str = "gauge"
) -> Metric:
    metric = Metric(f"askrelay_{name}", about, kind)
    for value, figure in values.items():
        metric.add_sample(metric.name, {label: value}, figure)
    return metric


def _per_agent(seen: Overview) -> list[Metric]:
    used = Metric("askrelay_allowance_used", "What counts against a limit now.", "gauge")
    limit = Metric("askrelay_allowance_limit", "The limit, if there is one.", "gauge")
    paused = Metric("askrelay_paused_seconds", "What is left of a pause.", "gauge")
    errors = Metric("askrelay_service_errors", "Calls to the service that failed.", "counter")
    failing = Metric("askrelay_failing_asks", "Asks whose latest call failed.", "gauge")
    for agent in seen.agents:
        labels = {kind: {"agent": str(agent.number), "kind": kind} for kind in agent.gauges}
        for kind, gauge in agent.gauges.items():
            if gauge.used is not None:
                used.add_sample(used.name, labels[kind], gauge.used)
            if gauge.limit:
                limit.add_sample(limit.name, labels[kind], gauge.limit)
        for kind, count in agent.errors.items():
            pause = agent.pauses.get(kind)
            paused.add_sample(paused.name, labels[kind], pause.until - seen.now if pause else 0)
            errors.add_sample(f"{errors.name}_total", labels[kind], count)
            asks = agent.failing.get(kind)
            failing.add_sample(failing.name, labels[kind], asks.count if asks else 0)
    return [used, limit, paused, errors, failing]
