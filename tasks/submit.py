from tasks.step import Outcomes, StepTask, outcomes
from worker.celery import app
from worker.ops.logs import log_changes
from worker.steps import submits


@app.task(name="askrelay.submit", base=StepTask)
def submit(ask_ids: list[str]) -> Outcomes:
    """Post those of these asks' questions that the limits let out. The others stay queued."""
    store, changes = app.relay.store, []
    with app.calls.slot("submit") as slot:
        claims = submits.claim(store, ask_ids)
        # No lingering: until a question's id is stored, a crash would post it a second time.
        for replies in slot.as_they_come(claims, app.service.submit):
            changes += log_changes(submits.record(store, replies))
    app.relay.follow_up(changes, backlog=any(claim.agent.backlog for claim in claims))
    return outcomes(ask_ids, changes)
