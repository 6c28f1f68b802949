from worker.broker.watch import BrokerWatch

PATIENCE = 2


def running():
    watch = BrokerWatch(PATIENCE)
    for _ in range(3 * PATIENCE):
        watch.check([], sends_fail=False)
    return watch


def faults(watch, work, *, hearing=False):
    found = []
    for each in work:
        if hearing:
            watch.heard()
        watch.check([each], sends_fail=False)
        found.append(watch.fault)
    return found


def test_silence_over_the_same_work_is_a_stalled_consumer_until_a_message_arrives():
    watch = running()
    assert faults(watch, "aaab") == [None, None, "stalled", "stalled"]
    assert faults(watch, "b", hearing=True) == [None]


def test_a_broker_that_is_busy_or_serves_another_worker_is_not_stalled():
    assert not any(faults(running(), "aaaaa", hearing=True))
    assert not any(faults(running(), "abcde"))


def test_a_consumer_gets_time_to_start():
    assert not any(faults(BrokerWatch(PATIENCE), "a" * 3 * PATIENCE))


def test_a_broker_that_delivers_but_takes_nothing_is_down():
    watch = running()
    watch.heard()
    watch.check([], sends_fail=True)
    assert watch.fault == "down"
