"""The promises, held against the API's, the service's and the receiver's records."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from datetime import datetime

from tests.chaos.callers import OPTIONS

ENDINGS = {
    "agrees": {"consensus"},
    "is split": {"completed"},
    "is silent": {"expired"},
    "is late": {"expired", "consensus"},
    "is cancelled on": {"cancelled"},
}


@dataclass
class Evidence:
    """`feed` was read at the end, and `followed` as it grew."""

    world: object
    orders: list
    asks: list
    feed: list
    followed: list

    def extra_questions(self, ask):
        return max(len(self.world.service.asked(ask["prompt"])) - 1, 0)

    def unsettled(self):
        return [ask for ask in self.asks if not ask["result"]]


def each_accepted_ask_is_stored_once(evidence):
    stored = Counter((ask["id"], ask["prompt"]) for ask in evidence.asks)
    ordered = Counter((order.id, order.prompt) for order in evidence.orders)
    yield from (f"{ask_id} is missing" for ask_id, _ in ordered - stored)
    yield from (f"{ask_id} was never accepted" for ask_id, _ in stored - ordered)


def each_ask_settles(evidence):
    yield from (f"{ask['id']} is still {ask['status']}" for ask in evidence.unsettled())


def each_verdict_is_the_crowds(evidence):
    orders = {order.id: order for order in evidence.orders}
    for ask in evidence.asks:
        if not ask["result"] or not (order := orders.get(ask["id"])):
            continue
        gave_up = ask["status"] == "failed" and ask["uncertain_submits"] >= 3
        if ask["status"] not in ENDINGS[order.crowd] and not gave_up:
            yield f"{ask['id']} is {ask['status']} though the crowd {order.crowd}"
        elif ask["status"] == "consensus" and ask["result"]["answer"] != OPTIONS[order.votes[0]]:
            yield f"{ask['id']} has the wrong answer"
        elif ask["status"] == "expired" and _age(ask) < ask["decide_within_seconds"] - 0.001:
            yield f"{ask['id']} expired early"


def each_ask_has_one_settling_event(evidence):
    settling = defaultdict(list)
    for event in evidence.feed:
        if event["type"] != "ask.revised":
            settling[event["data"]["id"]].append((event["type"], event["data"]["result"]))
    for ask in evidence.asks:
        if ask["result"] and settling[ask["id"]] != [(f"ask.{ask['status']}", ask["result"])]:
            yield f"{ask['id']} is {ask['status']}, with the events {settling[ask['id']]}"


def the_feed_skips_nothing(evidence):
    if evidence.followed[: len(evidence.feed)] != evidence.feed:
        yield "a reader that followed the feed saw other events than one that came later"


def each_event_reaches_the_receiver(evidence):
    taken = {request.headers["webhook-id"]: request.json for request in evidence.world.taken}
    yield from (f"{e['id']} was not delivered" for e in evidence.feed if taken.get(e["id"]) != e)


def each_webhook_is_signed_and_keeps_its_id(evidence):
    yield from (f"{request.json['id']} is badly signed" for request in evidence.world.forged)
    forms = defaultdict(set)
    for request in list(evidence.world.receiver.received):
        which = request.json["data"]["id"], request.json["sequence"]
        forms[which].add((request.headers["webhook-id"], request.body))
    yield from (f"{which} came in {len(f)} forms" for which, f in forms.items() if len(f) > 1)


def each_extra_question_is_declared(evidence):
    for ask in evidence.asks:
        questions = {question.id for question in evidence.world.service.asked(ask["prompt"])}
        unknown = questions - {ask["question_id"]}
        if ask["result"] and len(unknown) > ask["uncertain_submits"]:
            yield f"{ask['id']} made {len(questions)}, {ask['uncertain_submits']} uncertain"
        if ask["question_id"] not in {None, *questions}:
            yield f"{ask['id']} names a question that is not its own"


def no_process_fails(evidence):
    yield from evidence.world.surprises


CHECKS = [
    each_accepted_ask_is_stored_once,
    each_ask_settles,
    each_verdict_is_the_crowds,
    each_ask_has_one_settling_event,
    the_feed_skips_nothing,
    each_event_reaches_the_receiver,
    each_webhook_is_signed_and_keeps_its_id,
    each_extra_question_is_declared,
    no_process_fails,
]


def broken_promises(evidence):
    """For each check that fails, what it found."""
    return {check.__name__: found for check in CHECKS if (found := list(check(evidence)))}


def _age(ask):
    created, settled = (datetime.fromisoformat(ask[name]) for name in ("created_at", "settled_at"))
    return (settled - created).total_seconds()
