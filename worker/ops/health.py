"""What is wrong with a running relay and how to mend it, for the doctor and the console alike."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from askrelay.words import counted, span
from worker.db.faults import Unsuitable
from worker.ops.agent_uses import AgentUse
from worker.ops.lines import BROKER_FAULTS
from worker.ops.overview import Overview

STUCK_SECONDS = 60
FAULT_FOR_SECONDS = 24 * 3600
"""A delivery that failed longer ago is only a warning, since its receiver may be gone for good."""

Level = Literal["ok", "warning", "fault"]

_STEPS = {
    "submit": "submit",
    "poll": "read",
    "deliver": "delivery",
    "notify": "message to the owner",
    "deadline": "deadline",
}
_PAUSES: dict[int | None, tuple[Level, str]] = {
    401: ("fault", "Check the agent id: ASK_A_HUMAN_AGENT_ID, or the key's own."),
    403: ("fault", "Check the agent id, and that ASKRELAY_MAX_OPEN is within its quota."),
    429: (
        "warning",
        "It ends by itself. If it recurs, lower ASKRELAY_SUBMIT_LIMIT or ASKRELAY_READ_LIMIT.",
    ),
}
_CHECK_THE_SERVICE = "Check ASKRELAY_SERVICE_URL, and the network on the way."
_OUTAGE: tuple[Level, str] = "fault", _CHECK_THE_SERVICE


@dataclass(frozen=True)
class Finding:
    check: str
    status: Level
    message: str
    fix: str | None = None
    ask_id: str | None = None
    """An ask that shows the trouble."""

    @classmethod
    def of(cls, check: str, fault: Unsuitable) -> "Finding":
        return cls(check, "fault", _sentence(fault.problem), _sentence(fault.remedy))


def findings(seen: Overview) -> list[Finding]:
    agents = list(_agents(seen)) or [Finding("agents", "ok", "None is paused.")]
    fine = Finding("deliveries", "ok", f"None has failed; {seen.deliveries['pending']} pending.")
    deliveries = list(_deliveries(seen)) or [fine]
    storage = [Finding.of("database", seen.cannot_write)] if seen.cannot_write else []
    return [
        *storage,
        _workers(seen),
        _broker(seen),
        _work(seen),
        *agents,
        *deliveries,
        *_owner(seen),
    ]


def _sentence(words: str) -> str:
    return f"{words[0].upper()}{words[1:]}."


def _workers(seen: Overview) -> Finding:
    if seen.live_workers:
        return Finding("workers", "ok", f"{counted(seen.live_workers, 'worker')} running.")
    if seen.cannot_write:
        message = "No worker can record its work, or its heartbeat."
        return Finding("workers", "fault", message, "It resumes when the database takes writes.")
    message = "No worker is running, so nothing is submitted, read or delivered."
    if last := max((worker.seen_at for worker in seen.workers), default=0):
        message += f" The last was seen {span(seen.now - last)} ago."
    return Finding("workers", "fault", message, "Start `askrelay worker`, or `askrelay up`.")


def _broker(seen: Overview) -> Finding:
    if not (degraded := seen.degraded_workers):
        return Finding("broker", "ok", "No worker is running tasks without it.")
    why = BROKER_FAULTS[degraded[0].broker_fault or ""]
    message = (
        f"{counted(len(degraded), 'worker is', 'workers are')} degraded: {why}. Asks go on, a"
        " little late, but Flower does not show their tasks and Celery producers' asks wait."
    )
    return Finding("broker", "fault", message, "Check Redis, REDIS_URL and the workers' logs.")


def _work(seen: Overview) -> Finding:
    stuck = [
        f"a {_STEPS[step]} by {span(late)}"
        for step, late in seen.overdue.items()
        if late >= STUCK_SECONDS
    ]
    if not stuck:
        return Finding("work", "ok", "Nothing is stuck.")
    fix = (
        "Look for errors in the workers' logs. If there are none, add a worker."
        if seen.live_workers
        else "It resumes when a worker can run."
    )
    return Finding("work", "fault", f"Work is overdue: {', '.join(stuck)}.", fix)


def _agents(seen: Overview) -> Iterator[Finding]:
    for agent in seen.agents:
        for kind, pause in agent.pauses.items():
            level, fix = _PAUSES.get(pause.status, _OUTAGE)
            left = span(pause.until - seen.now)
            message = f"Agent {agent.number}'s {kind} are paused for {left}: {pause.why}"
            yield Finding("agents", level, message, fix)
        yield from _failing_calls(agent)


def _failing_calls(agent: AgentUse) -> Iterator[Finding]:
    if (submits := agent.failing.get("submits")) and "submits" not in agent.pauses:
        message = (
            f"Agent {agent.number} is retrying {counted(submits.count, 'ask')}"
            f" that the service has not taken: {submits.why}"
        )
        _, fix = _PAUSES.get(agent.refusal, _OUTAGE)
        yield Finding("agents", "warning", message, fix, submits.ask_id)
    if (reads := agent.failing.get("reads")) and "reads" not in agent.pauses:
        message = (
            f"Agent {agent.number}'s reads are failing for {counted(reads.count, 'ask')},"
            f" such as {reads.ask_id}, so answers may go unseen: {reads.why}"
        )
        level: Level = "fault" if reads.reads_stopped else "warning"
        yield Finding("agents", level, message, _CHECK_THE_SERVICE, reads.ask_id)


def _deliveries(seen: Overview) -> Iterator[Finding]:
    if seen.deliveries_retrying:
        count = counted(seen.deliveries_retrying, "delivery is", "deliveries are")
        ask_id = seen.retrying_ask_id
        fix = f"Check the receiver and its secret. `askrelay show {ask_id}` lists each reply."
        yield Finding("deliveries", "warning", f"{count} being retried after failing.", fix, ask_id)
    if seen.latest_failures:
        yield _failed_for_good(seen)


def _owner(seen: Overview) -> Iterator[Finding]:
    trouble, fix = seen.owner_messages, "Check that target in ASKRELAY_OWNER_NOTIFY."
    if trouble.unsent:
        message = f"The owner was not told of {counted(trouble.unsent, 'waiting ask')}."
        yield Finding("owner", "warning", message, "Set ASKRELAY_OWNER_NOTIFY.")
    if trouble.retrying:
        count = counted(trouble.retrying, "message to the owner is", "messages to the owner are")
        yield Finding("owner", "warning", f"{count} being retried: {trouble.why}.", fix)
    elif (last := trouble.last_unanswered_at) and (age := seen.now - last) < FAULT_FOR_SECONDS:
        count = counted(trouble.unanswered, "message")
        message = f"{count} to the owner failed for good, the last {span(age)} ago: {trouble.why}."
        yield Finding("owner", "fault", message, fix)


def _failed_for_good(seen: Overview) -> Finding:
    last = seen.latest_failures[0]
    age = seen.now - last.failed_at
    return Finding(
        "deliveries",
        "fault" if age < FAULT_FOR_SECONDS else "warning",
        f"{counted(seen.deliveries['failed'], 'delivery', 'deliveries')} failed for good,"
        f" the last {span(age)} ago, to {last.receiver}.",
        "Mend the receiver, then redeliver from the console or with `askrelay redeliver`.",
        last.ask_id,
    )
