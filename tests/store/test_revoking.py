"""What becomes of a revoked caller's asks."""

import pytest

from tests.store.actions import at, claim, enqueue, record
from worker.asks.outcomes import Failed
from worker.callers import keys
from worker.errors import Forbidden
from worker.history import listing
from worker.steps import endings


def test_nothing_is_posted_again_or_accepted_once_the_key_is_revoked(db):
    ann = keys.identify(db, keys.create(db, "ann", agent_id=None, admin=False).key)
    (in_mid_submit,), out = enqueue(db, caller=ann), claim(db)
    queued = [enqueue(db, caller=ann)[0] for _ in range(endings.BATCH)]

    keys.revoke(db, "ann")
    assert endings.cancel_revoked(at(db)) == len(queued) + 1
    record(db, out, Failed("try again"))
    assert listing.state(db, ann, in_mid_submit).question.state == "dropped"
    ended = {listing.state(db, ann, ask_id).status for ask_id in [in_mid_submit, *queued]}
    assert ended == {"cancelled"}
    with pytest.raises(Forbidden):
        enqueue(db, caller=ann)
