"""What a snapshot shows to be wrong and how to mend it, for the doctor and the console alike."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from askrelay.words import counted, span
from worker.db.faults import Unsuitable
from worker.ops.lines import BROKER_FAULTS
from worker.ops.snapshot import Snapshot

STUCK_SECONDS = 60
FAULT_FOR_SECONDS = 24 * 3600
"""A delivery that failed longer ago is only a warning, since its receiver may be gone for good."""

Level = Literal["ok", "warning", "fault"]

_STEPS = {"submit": "post", "poll": "check for votes", "deliver": "webhook", "notify": "message"}
_CALLS = {"submits": "Posting", "reads": "Checking for votes"}
_CHECK_THE_SERVICE = "Check ASKRELAY_SERVICE_URL, and the network on the way."
_FIXES: dict[int | None, str] = {
    401: "Check the agent id: ASK_A_HUMAN_AGENT_ID, or the key's own.",
    403: "Check the agent id, and that ASKRELAY_MAX_OPEN is within its quota.",
    429: "It ends by itself. If it recurs, lower ASKRELAY_SUBMIT_LIMIT or ASKRELAY_READ_LIMIT.",
}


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
        problem, remedy = (f"{it[0].upper()}{it[1:]}." for it in (fault.problem, fault.remedy))
        return cls(check, "fault", problem, remedy)


def findings(seen: Snapshot) -> Iterator[Finding]:
    if seen.cannot_write:
        yield Finding.of("database", seen.cannot_write)
    yield from (_workers(seen), _broker(seen), _work(seen))
    yield from list(_agents(seen)) or [Finding("agents", "ok", "None is paused.")]
    fine = Finding("deliveries", "ok", f"None has failed; {seen.webhooks.pending} pending.")
    yield from list(_deliveries(seen)) or [fine]
    yield from _messages(seen)


def _workers(seen: Snapshot) -> Finding:
    if seen.live_workers:
        return Finding("workers", "ok", f"{counted(len(seen.live_workers), 'worker')} running.")
    if seen.cannot_write:
        message = "No worker can record its work, or its heartbeat."
        return Finding("workers", "fault", message, "It resumes when the database takes writes.")
    message = "No worker is running, so no question is posted and no ask ends."
    if last := max((worker.seen_at for worker in seen.workers), default=0):
        message += f" The last was seen {span(seen.now - last)} ago."
    return Finding("workers", "fault", message, "Start `askrelay worker`, or `askrelay up`.")


def _broker(seen: Snapshot) -> Finding:
    if not (faults := seen.broker_faults):
        return Finding("broker", "ok", "No worker is running tasks without it.")
    message = (
        f"{counted(len(faults), 'worker is', 'workers are')} degraded: {BROKER_FAULTS[faults[0]]}."
        " Asks go on, but Flower does not show their tasks and Celery producers' asks wait."
    )
    return Finding("broker", "fault", message, "Check Redis, REDIS_URL and the workers' logs.")


def _work(seen: Snapshot) -> Finding:
    stuck = {_STEPS.get(step, step): by for step, by in seen.overdue.items() if by >= STUCK_SECONDS}
    if not stuck:
        return Finding("work", "ok", "Nothing is stuck.")
    what = ", ".join(f"a {step} by {span(by)}" for step, by in stuck.items())
    fix = "Look for errors in the workers' logs. If there are none, add a worker."
    return Finding("work", "fault", f"Work is overdue: {what}.", fix)


def _agents(seen: Snapshot) -> Iterator[Finding]:
    for agent in seen.agents:
        under = f" under agent id number {agent.number}" if len(seen.agents) > 1 else ""
        for kind, calls in agent.calls.items():
            what, failing = _CALLS[kind] + under, calls.failing
            fix = _FIXES.get(calls.pause_status, _CHECK_THE_SERVICE)
            if calls.paused_for:
                message = f"{what} is paused for {span(calls.paused_for)}: {calls.pause_reason}"
                level: Level = "warning" if calls.pause_status == 429 else "fault"
                yield Finding("agents", level, message, fix)
            elif failing.questions:
                asks = f"{counted(failing.questions, 'ask')}, such as {failing.ask_id}"
                message = f"{what} is failing for {asks}: {failing.why}"
                level = "fault" if kind == "reads" and failing.no_read_since else "warning"
                yield Finding("agents", level, message, fix, failing.ask_id)


def _deliveries(seen: Snapshot) -> Iterator[Finding]:
    if ask_id := seen.webhooks.retrying_ask_id:
        count = counted(seen.webhooks.retrying, "delivery is", "deliveries are")
        fix = f"Check the receiver and its secret. `askrelay show {ask_id}` lists each reply."
        yield Finding("deliveries", "warning", f"{count} being retried after failing.", fix, ask_id)
    for last in seen.webhooks.latest_failures[:1]:
        age = seen.now - last.failed_at
        count = counted(seen.webhooks.failed, "delivery", "deliveries")
        message = f"{count} failed for good, the last {span(age)} ago, to {last.receiver}."
        fix = "Mend the receiver, then redeliver from the console or with `askrelay redeliver`."
        level: Level = "fault" if age < FAULT_FOR_SECONDS else "warning"
        yield Finding("deliveries", level, message, fix, last.ask_id)


def _messages(seen: Snapshot) -> Iterator[Finding]:
    for whom, trouble in seen.messages.items():
        setting = f"ASKRELAY_{whom.upper()}_NOTIFY"
        fix, age = f"Check that target in {setting}.", seen.now - (trouble.last_unanswered_at or 0)
        if trouble.unsent:
            message = f"The {whom} was not told of {counted(trouble.unsent, 'waiting ask')}."
            yield Finding(whom, "warning", message, f"Set {setting}.")
        if trouble.retrying:
            count = counted(
                trouble.retrying, f"message to the {whom} is", f"messages to the {whom} are"
            )
            yield Finding(whom, "warning", f"{count} being retried: {trouble.why}.", fix)
        elif trouble.unanswered and age < FAULT_FOR_SECONDS:
            message = f"{counted(trouble.unanswered, 'message')} to the {whom} failed for good"
            yield Finding(
                whom, "fault", f"{message}, the last {span(age)} ago: {trouble.why}.", fix
            )
