"""The promises, held against the API's, the service's and the receiver's records."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from itertools import accumulate

from tests.chaos.callers import FILLER, OPTIONS, OWNERS_ANSWER
from tests.chaos.faults import CLOCK_STEP

ENDINGS = {
    "agrees": {"consensus"},
    "agrees in a hurry": {"consensus"},
    "has a minute": {"expired", "consensus"},
    "is split": {"completed"},
    "is silent": {"expired"},
    "is late": {"expired", "consensus"},
    "is cancelled on": {"cancelled"},
    "is shared": {"consensus"},
    "is shared in a hurry": {"expired", "consensus"},
    "races the owner": {"expired", "consensus"},
    "advises the owner": {"expired"},
    "is not asked": {"expired"},
    "is corrected": {"expired", "consensus"},
}
ENDINGS_OF_ACTS = {"cancel": "cancelled", "delete": "cancelled", "resolve": "completed"}
LATE_BY_AT_MOST = 5
PROBES = 2
RECOVERY = 15
"""How long after a fault in the relay or its database a deadline may still be waiting."""


@dataclass
class Evidence:
    """`feed` was read at the end, and `followed` as it grew."""

    world: object
    asks: list
    feed: list
    followed: list

    @cached_property
    def orders(self):
        """By id, those that were not deleted."""
        return {order.id: order for order in self.world.orders if "delete" not in order.acts}

    def settled(self):
        """Each ask that has settled, with its order."""
        known = (ask for ask in self.asks if ask["latest"] and ask["id"] in self.orders)
        return [(ask, self.orders[ask["id"]]) for ask in known]

    def by_prompt(self):
        groups = defaultdict(list)
        for ask in self.asks:
            groups[ask["prompt"]].append(ask)
        return groups

    def unsettled(self):
        return [ask for ask in self.asks if not ask["latest"]]

    def kept_waiting(self):
        """Those of the batch that filled the window that were posted after its first vote."""
        posted = self.world.service.questions.values()
        batch = [it for it in posted if it.body["prompt"].startswith(FILLER)]
        voted_at = min(at for it in batch for at, _ in it.arrivals)
        return [it for it in batch if it.created_at > voted_at]

    def most_undecided(self):
        """The most ordinary questions at once that were posted, and not yet read as decided."""
        service, steps, read_at = self.world.service, [], defaultdict(list)
        for call in service.reads():
            read_at[call.question_id].append(call.time)
        for ask, order in self.settled():
            if order.crowd == "agrees" and ask["responses"] and not ask["uncertain_submits"]:
                question = service.questions[ask["question_id"]]
                voted_at = max(at for at, _ in question.arrivals)
                seen_at = min((at for at in read_at[question.id] if at >= voted_at), default=0)
                steps += [(question.created_at, 1), (max(seen_at, voted_at), -1)]
        return max(accumulate(step for _, step in sorted(steps)), default=0)


def each_accepted_ask_is_stored_once(evidence):
    stored = Counter((ask["id"], ask["prompt"]) for ask in evidence.asks)
    ordered = Counter((order.id, order.prompt) for order in evidence.orders.values())
    yield from (f"{ask_id} is missing" for ask_id, _ in ordered - stored)
    yield from (f"{ask_id} was never accepted, or was deleted" for ask_id, _ in stored - ordered)


def each_ask_settles(evidence):
    yield from (f"{ask['id']} is still {ask['status']}" for ask in evidence.unsettled())


def each_verdict_is_the_crowds(evidence):
    for ask, order in evidence.settled():
        endings = ENDINGS[order.crowd] | {ENDINGS_OF_ACTS.get(act) for act in order.acts}
        if ask["status"] not in endings and not _gave_up(ask):
            yield f"{ask['id']} is {ask['status']} though the crowd {order.crowd}"
        elif ask["status"] == "consensus" and ask["latest"]["answer"] != OPTIONS[order.votes[0]]:
            yield f"{ask['id']} has the wrong answer"
        elif ask["status"] == "expired" and _was_early(ask, evidence.world):
            yield f"{ask['id']} expired early"


def the_owners_answer_counts_if_it_was_taken(evidence):
    for ask, order in evidence.settled():
        reply, result = order.replies.get("resolve", "none"), ask["latest"]
        theirs = (ask["status"], result["answer"]) == ("completed", OWNERS_ANSWER)
        if reply and (reply == 200) != bool(theirs and result["owner"]):
            yield f"{ask['id']} is {ask['status']}, and the reply to its owner was {reply}"


def strangers_never_decide_for_the_owner(evidence):
    for ask, _ in evidence.settled():
        if ask["owner_role"] != "backup" and ask["latest"]["by"] == "crowd":
            yield f"{ask['id']} was decided by the crowd"
        if ask["owner_role"] == "only" and evidence.world.service.asked(ask["prompt"]):
            yield f"{ask['id']} was posted"


def a_correction_is_the_last_word(evidence):
    deciders = defaultdict(list)
    for event in evidence.feed:
        deciders[event["data"]["id"]].append(event["data"]["latest"]["by"])
    for ask, order in evidence.settled():
        by = deciders[ask["id"]]
        stands = ask["latest"]["answer"] == OWNERS_ANSWER and by[-1:] == ["owner"]
        reply = order.replies.get("correct")
        if reply and (reply == 200) != (stands and by.count("owner") == 1):
            yield f"{ask['id']} was decided by {by}, and the reply to its correction was {reply}"


def each_deadline_is_kept(evidence):
    """Or else the relay or its database was out for all the time in between."""
    harmless = ("service", "receiver")
    outages = sorted((o.began, o.ended) for o in evidence.world.outages if o.part not in harmless)
    for ask, order in evidence.settled():
        if within := ask["decide_within_seconds"]:
            created, settled = _times(ask)
            if order.placed_at - created > CLOCK_STEP / 2:
                continue
            excused_until = created + within + LATE_BY_AT_MOST
            for began, ended in outages:
                if began <= excused_until:
                    excused_until = max(excused_until, ended + RECOVERY)
            if settled > excused_until:
                yield f"{ask['id']} settled {settled - created - within:.1f} s after its deadline"


def each_ask_has_one_settling_event(evidence):
    settling = defaultdict(list)
    for event in evidence.feed:
        if event["type"] != "ask.revised":
            settling[event["data"]["id"]].append((event["type"], event["data"]["latest"]))
    for ask in evidence.asks:
        if ask["latest"] and settling[ask["id"]] != [(f"ask.{ask['status']}", ask["latest"])]:
            yield f"{ask['id']} is {ask['status']}, with the events {settling[ask['id']]}"


def the_feed_skips_nothing(evidence):
    followed = [event for event in evidence.followed if event["data"]["id"] in evidence.orders]
    if followed[: len(evidence.feed)] != evidence.feed:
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
    """Asks that share a question count as one."""
    for prompt, asks in evidence.by_prompt().items():
        questions = {question.id for question in evidence.world.service.asked(prompt)}
        named = {ask["question_id"] for ask in asks} - {None}
        # An ask that comes after the others have given up starts afresh.
        together = sum if any(map(_gave_up, asks)) else max
        uncertain = together(ask["uncertain_submits"] for ask in asks)
        first = asks[0]["id"]
        if all(ask["latest"] for ask in asks) and len(questions) > bool(named) + uncertain:
            yield f"{first} made {len(questions)}, {uncertain} uncertain"
        if named - questions:
            yield f"{first} names a question that is not its own"


def what_was_never_posted_is_not_at_the_service(evidence):
    for prompt, asks in evidence.by_prompt().items():
        if all(map(never_posted, asks)) and evidence.world.service.asked(prompt):
            yield f"{asks[0]['id']} says that it was never posted"


def the_window_keeps_asks_back(evidence):
    """The probe that ends an outage goes whether there is a slot or not, hence the margin."""
    if window := evidence.world.window:
        if not evidence.kept_waiting():
            yield "no ask waited for a slot, so the run says nothing about the window"
        if (most := evidence.most_undecided()) > window + PROBES:
            yield f"{most} ordinary questions were undecided at once"


def no_process_fails(evidence):
    yield from evidence.world.surprises


CHECKS = [
    each_accepted_ask_is_stored_once,
    each_ask_settles,
    each_verdict_is_the_crowds,
    the_owners_answer_counts_if_it_was_taken,
    strangers_never_decide_for_the_owner,
    a_correction_is_the_last_word,
    each_deadline_is_kept,
    each_ask_has_one_settling_event,
    the_feed_skips_nothing,
    each_event_reaches_the_receiver,
    each_webhook_is_signed_and_keeps_its_id,
    each_extra_question_is_declared,
    what_was_never_posted_is_not_at_the_service,
    the_window_keeps_asks_back,
    no_process_fails,
]


def broken_promises(evidence):
    """For each check that fails, what it found."""
    return {check.__name__: found for check in CHECKS if (found := list(check(evidence)))}


def never_posted(ask):
    return any(warning["code"] == "NOT_POSTED" for warning in ask["warnings"])


def _gave_up(ask):
    return ask["status"] == "failed" and ask["uncertain_submits"] >= 3


def _times(ask):
    return [datetime.fromisoformat(ask[name]).timestamp() for name in ("created_at", "settled_at")]


def _was_early(ask, world):
    """One whose last read was recorded after the clock went back seems to end before it began."""
    created, settled = _times(ask)
    if ask["owner_role"] != "backup":
        within = ask["ask_owner_seconds"]
    elif not (within := ask["decide_within_seconds"]):
        # A timeout that began while the clock was back runs out when it steps forward.
        steps = (each for each in world.outages if each.part == "clock")
        within = 0 if any(it.began < settled < it.ended for it in steps) else ask["timeout_seconds"]
    return 0 <= settled - created < within - 0.001
