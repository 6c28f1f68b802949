"""`python -m tests.chaos`: exits 1 if a promise was broken. Everything runs on loopback."""

import argparse
import functools
import shutil
import sys
import tempfile
from collections import Counter

from tests.chaos import one_kill
from tests.chaos.checks import CHECKS, broken_promises, never_posted
from tests.chaos.run import Plan, run
from tests.chaos.world import WINDOW, running_world

say = functools.partial(print, flush=True)


def parse():
    parser = argparse.ArgumentParser(prog="python -m tests.chaos", description=__doc__)
    add = parser.add_argument
    add("--seed", type=int, default=Plan.seed, help="picks the asks and the faults")
    add("--asks", type=int, default=Plan.asks)
    add("--faults", type=int, default=Plan.faults)
    add("--seconds", type=float, default=Plan.span, help="the time that they are spread over")
    add("--embedded", action="store_true", help="`askrelay up` on SQLite, with no Redis")
    add("--no-sweeper", action="store_true", help="disable the sweeper, to see the checks fail")
    add("--one-kill", action="store_true", help=one_kill.__doc__)
    add("--submit-limit", help="ASKRELAY_SUBMIT_LIMIT; with 0, more submits are out at once")
    return parser.parse_args()


def figures(evidence):
    asks, world = evidence.asks, evidence.world
    statuses = Counter(ask["status"] for ask in asks).most_common()
    by_prompt = evidence.by_prompt().items()
    doubled = [group for prompt, group in by_prompt if len(world.service.asked(prompt)) > 1]
    deciders = [evidence.deciders(ask) for ask in asks]
    ballots = [ballot for order in world.orders for ballot in order.ballots.values()]
    return {
        "asks": f"{len(asks)}: " + ", ".join(f"{count} {status}" for status, count in statuses),
        "stranded": len(evidence.unsettled()),
        "events": len(evidence.feed),
        "webhooks taken": len(world.taken),
        "asks that shared a question": sum(bool(ask["reused_from"]) for ask in asks),
        "asks deleted": len(world.orders) - len(evidence.orders),
        "asks that waited for a slot": len(evidence.kept_waiting()) if evidence.world.window else 0,
        "asks never posted": sum(map(never_posted, asks)),
        "most ordinary ones undecided": evidence.most_undecided(),
        "messages to people": len(world.chat.received),
        "answers from the owner": sum(by[:1] == ["owner"] for by in deciders),
        "corrections": sum("owner" in by[1:] for by in deciders),
        "runoffs": sum(bool(ask["runoff_of"]) for ask in asks),
        "asks to the team": sum(ask["voters"] == "team" for ask in asks),
        "votes acknowledged": sum(vote.reply == 200 for ballot in ballots for vote in ballot),
        "questions": len(world.service.questions),
        "asks with uncertain_submits": sum(bool(ask["uncertain_submits"]) for ask in asks),
        "asks posted more than once": len(doubled),
        "of those, not declared": sum(
            not any(ask["uncertain_submits"] for ask in group) for group in doubled
        ),
    }


def report(evidence):
    """Print the figures and the checks, and say whether all passed."""
    broken = broken_promises(evidence)
    say()
    for name, figure in figures(evidence).items():
        say(f"{name:<28} {figure}")
    say()
    for name in (check.__name__ for check in CHECKS):
        found = broken.get(name)
        detail = f": {len(found)} times, as in: {found[0]}" if found else ""
        say(f"{'FAILED' if found else 'ok':<7}{name.replace('_', ' ')}{detail}")
    return not broken


def main():
    args, passed = parse(), False
    limit = {"ASKRELAY_SUBMIT_LIMIT": args.submit_limit} if args.submit_limit else {}
    # With no window, the one kill finds as many submits in flight as there can be.
    options = {"sweeper": not args.no_sweeper, "window": 0 if args.one_kill else WINDOW}
    with running_world(args.seed, embedded=args.embedded, **options, **limit) as world:
        try:
            if args.one_kill:
                evidence = one_kill.run(world, args.seed, say)
            else:
                evidence = run(world, Plan(args.seed, args.asks, args.faults, args.seconds), say)
            passed = report(evidence)
        finally:
            if not passed:
                kept = tempfile.mkdtemp(prefix="askrelay-chaos-")
                shutil.copytree(world.relay.folder, kept, dirs_exist_ok=True)
                say(f"\nThe relay's logs are in {kept}")
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
