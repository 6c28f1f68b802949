"""Tasks that wait for a lock leave the sweeper its connections."""

import time

from tests.durability.helpers import AGREED, LEASE, database, fields, in_mid_submit, outlast
from tests.harness import Relay


def test_a_lease_is_renewed_while_many_tasks_wait(start, service, postgres, redis):
    relay = start(Relay.split(service, postgres, redis, ASKRELAY_LEASE_SECONDS=LEASE))
    ask, hold = in_mid_submit(relay, service, *AGREED)
    with database(relay) as connection:
        connection.execute("SELECT FROM agents FOR NO KEY UPDATE")
        for _ in range(20):
            relay.ask(**fields(service, *AGREED))
        outlast(LEASE + 1, since=time.time())
        lease = connection.execute("SELECT due_at FROM asks WHERE id = %s", [ask["id"]])
        assert lease.fetchone()[0] > time.time()
    hold.release()
    assert relay.settled(ask["id"])["uncertain_submits"] == 0
