"""A process that outlives a `migrate` by a later release must not go on."""

from tests.durability.helpers import AGREED, database, fields
from tests.harness import Relay

WHY = "the database's schema (9999) is from a newer askrelay: upgrade"


def test_web_and_worker_stop_with_one_line_and_do_not_start_again(start, service, postgres, redis):
    relay = start(Relay.split(service, postgres, redis))
    ask = relay.ask(**fields(service, *AGREED))
    relay.workers[0].wait_until(lambda: relay.workers[0].logged(f"{ask['id']}: consensus"))
    logged = {process: process.log for process in relay.processes}
    with database(relay) as connection:
        connection.execute("UPDATE askrelay_version SET version_num = '9999'")

    for process, before in logged.items():
        assert process.wait(15) == 1
        (line,) = process.log.removeprefix(before).splitlines()
        assert line.endswith(f"ERROR   stopping: {WHY}")
    for command in "web", "worker":
        again = relay.run(command)
        assert (again.returncode, again.stdout + again.stderr) == (1, f"askrelay: {WHY}\n")
