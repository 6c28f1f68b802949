"""The promises, held against the API's, the service's and the receiver's records."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from itertools import accumulate

from tests.chaos.callers import FILLER
from tests.chaos.faults import CLOCK_STEP
from tests.chaos.orders import MEMBERS, OWNERS_ANSWER, PRIVATE

ENDINGS = {
    "agrees": {"consensus"},
    "agrees in a hurry": {"consensus"},
    "has a minute": {"expired", "consensus"},
    "is split": {"completed"},
    "leans": {"completed"},
    "is silent": {"expired"},
    "is late": {"expired", "consensus"},
    "is cancelled on": {"cancelled"},
    "is shared": {"consensus"},
    "is shared in a hurry": {"expired", "consensus"},
    "is shared with the owner": {"consensus", "completed"},
    "races the owner": {"expired", "consensus"},
    "advises the owner": {"expired"},
    "is not asked": {"expired"},
    "is corrected": {"expired", "consensus"},
    "suggests": {"completed"},
    "the team votes": {"consensus", "completed"},
    "the team hurries": {"consensus", "completed", "expired"},
    "the team suggests": {"completed"},
}
OWNERS = OWNERS_ANSWER, "owner"
ENDINGS_OF_ACTS = {"cancel": "cancelled", "delete": "cancelled", "resolve": "completed"}
QUORUM = 3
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

    @cached_property
    def events(self):
        """By the id of their ask, in the feed's order."""
        events = defaultdict(list)
        for event in self.feed:
            events[event["data"]["id"]].append(event)
        return events

    @cached_property
    def owners_replies(self):
        """By question, how the relay replied when the owner resolved or corrected an ask of it."""
        replies = defaultdict(dict)
        for ask, order in self.settled():
            replies[_question(ask)] |= order.replies
        return replies

    def history(self, ask):
        """The ask as each of its events showed it, and then as it stands."""
        return [*(event["data"] for event in self.events[ask["id"]]), ask]

    def deciders(self, ask):
        return [event["data"]["latest"]["by"] for event in self.events[ask["id"]]]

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
            if order.story == "agrees" and ask["responses"] and not ask["uncertain_submits"]:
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


def each_ask_ends_as_it_should(evidence):
    for ask, order in evidence.settled():
        endings = ENDINGS[order.story] | {ENDINGS_OF_ACTS.get(act) for act in order.acts}
        if ask["status"] not in endings and not _gave_up(ask):
            yield f"{ask['id']} is {ask['status']}, though its story is: {order.story}"
        elif ask["status"] == "expired" and _was_early(ask, evidence.world):
            yield f"{ask['id']} expired early"


def each_verdict_is_the_crowds(evidence):
    """The crowd's votes come all at once. Only three alike decide, so a thin lead does not."""
    for ask, order in evidence.settled():
        if order.ballots or ask["owner_role"] != "backup":
            continue
        cast = [order.options[vote] if order.options else vote for vote in order.votes]
        # Late votes revise neither of these, so only the first event speaks of their votes.
        final = ask["status"] in ("cancelled", "failed")
        for seen in evidence.history(ask)[: 1 if final else None]:
            votes = [response["answer"] for response in seen["responses"]]
            right = (cast[0], "crowd") if len(set(votes)) == 1 else _guess(order)
            by_owner = seen["latest"]["by"] == "owner"
            if votes != cast and (
                votes or (ask["status"] != "expired" and not (final or by_owner))
            ):
                yield f"{ask['id']} has the responses {votes}, and not {cast}"
            elif _verdict(seen) != right and not by_owner:
                yield f"{ask['id']} had the verdict {_verdict(seen)}, and not {right}"


def each_verdict_is_the_teams(evidence):
    for ask, order in evidence.settled():
        for seen in evidence.history(ask) if order.ballots else ():
            votes = Counter(response["answer"] for response in seen["responses"])
            leader, most = votes.most_common(1)[0] if votes else (None, 0)
            decides = most >= 2 and 2 * most > votes.total()
            # Until all have voted, a late vote that evens things out takes no answer away.
            may_stand = seen is ask and ask["status"] == "expired" and votes.total() < len(MEMBERS)
            if decides or not may_stand:
                right = (leader, "team") if decides else _guess(order)
                if _verdict(seen) != right:
                    yield f"{ask['id']} had the verdict {_verdict(seen)} on the votes {votes}"
            if ask["status"] != "expired" and (ask["status"] == "consensus") != (most == QUORUM):
                yield f"{ask['id']} is {ask['status']} on the votes {votes}"


def each_acknowledged_vote_is_counted(evidence):
    """A member's last vote that got a 200, or a later one whose fate they could not learn."""
    for ask, order in evidence.settled():
        for name, ballot in order.ballots.items():
            possible = [[]]
            for vote in ballot:
                answer = order.options[vote.answer] if order.options else vote.answer
                if vote.reply == 200:
                    possible.clear()
                if vote.reply != 409:
                    possible.append([(answer, vote.note)])
            counted = [(it["answer"], it["note"]) for it in ask["responses"] if it["voter"] == name]
            if counted not in possible:
                yield f"{ask['id']} has {counted} from {name}, who sent {ballot}"


def no_text_of_the_teams_reaches_the_service(evidence):
    for call in evidence.world.service.calls:
        if PRIVATE.encode() in call.body:
            yield f"the service was sent {call.body}"


def each_runoff_is_made_once(evidence):
    runoffs = defaultdict(list)
    for ask in evidence.asks:
        runoffs[ask["runoff_of"]].append(ask)
    for first, order in evidence.settled():
        made, statuses = runoffs[first["id"]], [status for status, _ in order.runoffs]
        once = len(made) == wants_runoff(first) and statuses.count(202) <= 1
        if not once or {it["id"] for it in made} != {ask_id for _, ask_id in order.runoffs}:
            yield f"{first['id']} has {len(made)} runoffs, and the replies were {order.runoffs}"
        suggested = {order.fallback, *(response["answer"] for response in first["responses"])}
        if any((set(it["options"]), it["voters"]) != (suggested, first["voters"]) for it in made):
            yield f"the runoff of {first['id']} has the wrong options or voters"


def the_owners_answer_counts_if_it_was_taken(evidence):
    """It counts for every ask that shares the question, and for no other."""
    for ask, _ in evidence.settled():
        reply = evidence.owners_replies[_question(ask)].get("resolve", "none")
        first = _verdict(evidence.history(ask)[0])
        theirs = (ask["status"], first, _verdict(ask)) == ("completed", OWNERS, OWNERS)
        if theirs != (first[1] == "owner") or (reply and theirs != (reply == 200)):
            yield f"{ask['id']} is {ask['status']} with {first}, and its owner's reply was {reply}"


def strangers_never_decide_for_the_owner(evidence):
    for ask, order in evidence.settled():
        verdicts = set(map(_verdict, evidence.history(ask)))
        if ask["owner_role"] != "backup" and verdicts - {OWNERS, _guess(order)}:
            yield f"{ask['id']} was decided by the crowd"
        if ask["owner_role"] == "only" and evidence.world.service.asked(ask["prompt"]):
            yield f"{ask['id']} was posted"


def a_correction_is_the_last_word(evidence):
    """It revises every ask that shares the question, once, and no other."""
    for ask, _ in evidence.settled():
        reply = evidence.owners_replies[_question(ask)].get("correct", "none")
        by = evidence.deciders(ask)
        stands = _verdict(ask) == OWNERS and by[-1:] == ["owner"] and by.count("owner") == 1
        corrected = "owner" in by[1:]
        if (corrected and not stands) or (reply and corrected != (reply == 200)):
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
    for ask, _ in evidence.settled():
        found = [(event["sequence"], event["type"]) for event in evidence.events[ask["id"]]]
        types = [f"ask.{ask['status']}", *["ask.revised"] * ask["latest"]["revision"]]
        if found != list(enumerate(types, 1)):
            yield f"{ask['id']} is {ask['status']}, with the events {found}"


def the_last_event_has_the_verdict_that_stands(evidence):
    """Late votes that change no verdict make no event, so the tally may have moved on."""
    for ask, _ in evidence.settled():
        for last in evidence.history(ask)[-2:-1]:
            moved_on = last["responses"] != ask["responses"] and _verdict(last) == _verdict(ask)
            if last["latest"] != ask["latest"] and not moved_on:
                yield f"{ask['id']} has {ask['latest']}, and its last event {last['latest']}"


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
    each_ask_ends_as_it_should,
    each_verdict_is_the_crowds,
    each_verdict_is_the_teams,
    each_acknowledged_vote_is_counted,
    no_text_of_the_teams_reaches_the_service,
    each_runoff_is_made_once,
    the_owners_answer_counts_if_it_was_taken,
    strangers_never_decide_for_the_owner,
    a_correction_is_the_last_word,
    each_deadline_is_kept,
    each_ask_has_one_settling_event,
    the_last_event_has_the_verdict_that_stands,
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


def wants_runoff(ask):
    return not ask["options"] and ask["status"] == "completed"


def _question(ask):
    """The same for asks that share one, posted or not."""
    return ask["reused_from"] or ask["id"]


def _verdict(ask):
    return ask["latest"]["answer"], ask["latest"]["by"]


def _guess(order):
    return order.fallback, "fallback" if order.fallback else "none"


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
